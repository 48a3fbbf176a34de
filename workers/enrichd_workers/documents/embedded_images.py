"""Takes the pictures out of documents, so that the image workers see them too."""

import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from enrichd import Handles, Unprocessable, Work, Worker
from enrichd_workers.documents import formats, packages
from enrichd_workers.documents.formats import DOC, PDF, PPT, RTF
from enrichd_workers.documents.reading import Source, source_of
from enrichd_workers.images.loading import MAX_DECODED_PIXELS, opened

MAX_PICTURE_BYTES = 128 * 1024 * 1024

_PREVIEWS = ("docProps/", "Thumbnails/")  # Pictures of the document, and not in it.
_WHOLE_PAGE = 0.85

Pictures = Iterator[tuple[bytes, dict[str, Any]]]


class EmbeddedImages(Worker):
    handles = Handles(mime_types=[PDF, RTF, DOC, PPT, *formats.PACKAGE_TYPES])

    class Config(BaseModel):
        min_size: int = Field(default=16, ge=1, description="Pictures with a shorter side are left out.")
        max_images: int = Field(default=2000, ge=1, description="The most pictures taken from one document.")
        whole_pages: bool = Field(default=False, description="Also take scans that fill a page of a PDF.")

    def execute(self, work: Work) -> None:
        seen: set[tuple[int, int]] = set()
        for content, properties in self._pictures(work):
            digest = _fingerprint(content)
            if digest in seen or not (mime_type := self._type_if_wanted(content)):
                continue
            if len(seen) == self.config.max_images:
                work.set("embeddedImagesTruncated", True)
                return
            seen.add(digest)
            work.derive("embedded-image", content, mime_type=mime_type, properties=properties)

    def _pictures(self, work: Work) -> Pictures:
        source, mime_type = source_of(work), formats.canonical(work.element.mime_type or "")
        if mime_type == PDF:
            return self._from_pdf(source)
        if mime_type == RTF:
            from enrichd_workers.documents import office

            return ((content, {}) for content in office.pictures_in(source, RTF))
        if mime_type in (DOC, PPT):
            from enrichd_workers.documents import compound

            return ((content, {}) for content in compound.pictures_in(source))
        return _from_package(source)

    def _from_pdf(self, source: Source) -> Pictures:
        from enrichd_workers.documents import pdf

        seen: set[tuple[int, int]] = set()  # A logo on every page is decoded once.
        with pdf.opened(source) as document:
            for number, page in enumerate(pdf.pages(document), start=1):
                for picture, share in pdf.pictures_on(page):
                    width, height = picture.get_px_size()
                    if min(width, height) < self.config.min_size or width * height > MAX_DECODED_PIXELS:
                        continue
                    if share >= _WHOLE_PAGE and not self.config.whole_pages:
                        continue
                    stored = bytes(picture.get_data())
                    if (digest := _fingerprint(stored)) not in seen:
                        seen.add(digest)
                        yield pdf.as_file(picture, stored), {"page": number}

    def _type_if_wanted(self, content: bytes) -> str | None:
        """None for drawings, specks and whatever else is not a picture that can be read."""
        with suppress(Unprocessable), opened(io.BytesIO(content)) as image:
            if min(image.size) >= self.config.min_size:
                return "image/jpeg" if image.format == "MPO" else image.get_format_mimetype()
        return None


def _fingerprint(content: bytes) -> tuple[int, int]:
    return len(content), zlib.crc32(content)


def _from_package(source: Source) -> Pictures:
    with packages.opened(source) as package:
        for member in package.infolist():
            name = member.filename
            is_picture = (formats.by_name(name) or "").startswith("image/") and not name.startswith(_PREVIEWS)
            if is_picture and member.file_size <= MAX_PICTURE_BYTES:
                with package.open(member) as stream:  # With a length, as the stated size may be a lie.
                    yield stream.read(member.file_size), {"fileName": name.rpartition("/")[2]}
