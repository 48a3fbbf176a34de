"""The pictures of a file whose text only OCR can read: a photo, each page of a TIFF, a PDF's scanned pages."""

from collections.abc import Iterator
from itertools import islice

from PIL import Image, ImageSequence

from enrichd import Unprocessable, Work
from enrichd_workers.documents.formats import PDF
from enrichd_workers.documents.reading import source_of
from enrichd_workers.images.loading import PICTURE_TYPES, opened, upright

SCAN_TYPES = [*PICTURE_TYPES, PDF]

# A scan often carries a little real text: a stamp, a page number, the scanner's name.
_STAMP_CHARACTERS = 200
_SCAN_SHARE = 0.5


def pages_to_read(work: Work, *, longest: int, most: int, grey: bool) -> Iterator[Image.Image]:
    """Upright pictures with no side above `longest`. A file with more than `most` is refused at once."""
    if work.element.mime_type == PDF:
        yield from _scanned_pages(work, longest, most, grey)
        return
    with work.open() as stream, opened(stream) as image:
        # The further frames of other formats are animation, depth maps or layers.
        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        _check_count(count, most)
        for frame in islice(ImageSequence.Iterator(image), count) if count > 1 else [image]:
            yield upright(frame, longest, grey=grey)


def _scanned_pages(work: Work, longest: int, most: int, grey: bool) -> Iterator[Image.Image]:
    from enrichd_workers.documents import pdf

    with pdf.opened(source_of(work)) as document:
        scanned = []
        for number, page in enumerate(pdf.pages(document)):
            characters = len("".join(pdf.text_of(page).split()))
            if characters == 0:  # Letters may also be drawn as shapes, so only a bare page is passed over.
                wanted = next(page.get_objects(), None) is not None
            else:
                shares = (share for _, share in pdf.pictures_on(page))
                wanted = characters < _STAMP_CHARACTERS and sum(shares) >= _SCAN_SHARE
            if wanted:
                scanned.append(number)
                _check_count(len(scanned), most)
        for page in pdf.pages(document, scanned):
            yield pdf.rendered(page, longest, grey=grey)


def _check_count(count: int, most: int) -> None:
    if count > most:
        raise Unprocessable(
            f"The file has more than {most:,} scanned pages. Raise config.maxPages, or split it."
        )
