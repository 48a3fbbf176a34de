"""Reads PDFs with PDFium: their text, their pages as pictures, and the pictures on their pages."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import pypdfium2 as pdfium
from pypdfium2 import raw

from enrichd_workers.documents.reading import Document, Source, damaged, encrypted

if TYPE_CHECKING:
    from PIL import Image

_POINTS_PER_INCH = 72


@contextmanager
def opened(source: Source) -> Iterator[pdfium.PdfDocument]:
    """A fault in the file, here or inside the block, becomes `Unprocessable`."""
    try:
        with closing(pdfium.PdfDocument(source)) as pdf:
            yield pdf
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise (encrypted if locked else damaged)("PDF") from error


def pages(pdf: pdfium.PdfDocument, numbers: list[int] | None = None) -> Iterator[pdfium.PdfPage]:
    """Each page is closed before the next is opened, so that memory stays flat."""
    for number in range(len(pdf)) if numbers is None else numbers:
        with closing(pdf[number]) as page:
            yield page


def read_pdf(source: Source) -> Document:
    """The title, author and page count are set once the text is being read."""

    def text() -> Iterator[str]:
        with opened(source) as pdf:
            document.page_count = len(pdf)
            document.title, document.author = (_information(pdf, key) for key in ("Title", "Author"))
            for number, page in enumerate(pages(pdf)):
                yield ("\n\n" if number else "") + text_of(page)

    document = Document(text())
    return document


def text_of(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        return str(layer.get_text_range())


def rendered(page: pdfium.PdfPage, longest: int, *, dpi: int = 300, grey: bool = False) -> "Image.Image":
    """Draws a page at `dpi`, or smaller when a side would be longer than `longest` pixels."""
    # PDFium rounds sizes up, so the scale stays a hair below the exact one.
    scale = min(dpi / _POINTS_PER_INCH, (longest - 0.01) / max(*page.get_size(), 1))
    picture: Image.Image = page.render(scale=scale, grayscale=grey).to_pil()
    return picture


def pictures_on(page: pdfium.PdfPage) -> Iterator[tuple[pdfium.PdfImage, float]]:
    """Each picture, with the share of the page that it covers."""
    width, height = page.get_size()
    for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
        area, holder = 1.0, picture
        while holder is not None:  # A picture is a unit square, scaled by its matrix and by its forms'.
            matrix = holder.get_matrix()
            area, holder = area * abs(matrix.a * matrix.d - matrix.b * matrix.c), holder.container
        yield picture, area / max(width * height, 1)


def as_file(picture: pdfium.PdfImage, stored: bytes) -> bytes:
    """A JPEG as it is `stored`, anything else as a PNG; no bytes for a picture that cannot be decoded."""
    if stored.startswith(b"\xff\xd8\xff"):
        return stored
    try:
        picture.get_bitmap().to_pil().save(file := io.BytesIO(), "PNG", compress_level=1)
    except pdfium.PdfiumError:
        return b""
    return file.getvalue()


def _information(pdf: pdfium.PdfDocument, key: str) -> str | None:
    try:
        return str(pdf.get_metadata_value(key))
    except UnicodeDecodeError:
        return None
