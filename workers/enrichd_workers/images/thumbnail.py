"""Makes a small, upright JPEG of a picture or of a PDF's first page. It carries no EXIF data, so no GPS."""

from PIL import Image
from pydantic import BaseModel, Field

from enrichd import Handles, Work, Worker
from enrichd_workers.documents.formats import PDF
from enrichd_workers.documents.reading import source_of
from enrichd_workers.images.loading import PICTURE_TYPES, as_jpeg, load_picture


class Thumbnail(Worker):
    handles = Handles(mime_types=[*PICTURE_TYPES, PDF])

    class Config(BaseModel):
        size: int = Field(default=256, ge=1, le=4096, description="The longest side, in pixels.")
        quality: int = Field(default=80, ge=1, le=100, description="The JPEG quality.")

    def execute(self, work: Work) -> None:
        picture = (_first_page if work.element.mime_type == PDF else load_picture)(work, self.config.size)
        work.derive(
            "thumbnail",
            as_jpeg(picture, self.config.quality),
            mime_type="image/jpeg",
            preview=True,
            properties={"width": picture.width, "height": picture.height},
        )


def _first_page(work: Work, longest: int) -> Image.Image:
    from enrichd_workers.documents import pdf

    with pdf.opened(source_of(work)) as document:
        return pdf.rendered(document[0], longest).convert("RGB")
