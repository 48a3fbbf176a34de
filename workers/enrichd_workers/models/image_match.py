"""Names a picture that resembles the user's reference pictures. It compares whole pictures, not faces."""

import unicodedata
from pathlib import Path

from PIL import Image
from pydantic import BaseModel, Field

from enrichd import Handles, InvalidInput, Unprocessable, Work, Worker
from enrichd_workers.images.loading import PICTURE_TYPES, load_picture, opened, upright
from enrichd_workers.models import cache
from enrichd_workers.models.network import LOADED_SIDE, PictureNetwork


class ImageMatch(Worker):
    handles = Handles(mime_types=PICTURE_TYPES)

    class Config(BaseModel):
        references: Path = Field(description="A folder of pictures: `NAME.jpg`, or several under `NAME/`.")
        dtype: str = Field(default="image-match", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")
        min_score: float = Field(default=0.7, gt=0, le=1, description="The least cosine similarity.")
        model: str = Field(
            default=cache.DEFAULTS["image-match"], description="A DINOv2's hub name or folder."
        )

    def prepare(self) -> None:
        references = _references(self.config.references.expanduser())
        self.network = PictureNetwork(cache.obtain(self.config.model, "dinov2"))

        import numpy as np

        self._names = list(references.values())
        self._vectors = np.stack([self.network(_reference_picture(file)) for file in references])

    def execute(self, work: Work) -> None:
        scores = self._vectors @ self.network(load_picture(work, LOADED_SIDE))
        # Only the nearest name is given: a search for a runner-up could lead to the wrong erasure.
        if (score := round(float(scores.max()), 3)) >= self.config.min_score:
            name = self._names[scores.argmax()]
            work.derive(self.config.dtype, name, properties={"score": score})


def _references(folder: Path) -> dict[Path, str]:
    """Each picture, with its name."""
    suffixes = {*Image.registered_extensions(), ".heic", ".heif"} - {".pdf"}
    names = {}
    for file in sorted([*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*")]):
        if file.suffix.lower() in suffixes and file.is_file():
            # macOS stores the accents of a file's name apart from their letters.
            names[file] = unicodedata.normalize(
                "NFC", file.stem if file.parent == folder else file.parent.name
            )
    if not names:
        raise InvalidInput(
            f"config.references: {folder.absolute()} holds no pictures. Put NAME.jpg or NAME/*.jpg in it."
        )
    return names


def _reference_picture(file: Path) -> Image.Image:
    try:
        with file.open("rb") as stream, opened(stream) as image:
            return upright(image, LOADED_SIDE)
    except Unprocessable as error:
        raise InvalidInput(f"config.references: {file.name}: {error}") from error
