"""Reads the text in pictures and scanned pages with Tesseract."""

import re
from itertools import groupby
from pathlib import Path

from PIL import Image
from pydantic import BaseModel, Field

from enrichd import Handles, InvalidInput, Work, Worker
from enrichd_workers.documents.reading import derive_text
from enrichd_workers.images.pages import SCAN_TYPES, pages_to_read
from enrichd_workers.images.tesseract import Line, installed_languages, recognize

_LONGEST = 5000  # An A3 page at 300 dpi.
_SURE = 70
_GLOBAL, _LOCAL = 0, 2  # Otsu's method and Sauvola's.
# Tesseract spaces the characters of scripts that use no spaces.
_UNSPACED = "[\u3001-\u30ff\u3400-\u9fff\uff00-\uffef]"
_FALSE_SPACE = re.compile(f"(?<={_UNSPACED}) (?={_UNSPACED})")


class ImageOcr(Worker):
    handles = Handles(mime_types=SCAN_TYPES)
    timeout_seconds = 3600

    class Config(BaseModel):
        languages: list[str] = Field(default=["eng"], min_length=1, description="Tesseract's names for them.")
        min_confidence: float = Field(default=50, ge=0, le=100, description="Less certain lines are dropped.")
        max_pages: int = Field(default=1000, ge=1, description="A file with more scanned pages is refused.")

    def prepare(self) -> None:
        installed = installed_languages()
        for language in self.config.languages:
            if language not in installed:
                raise InvalidInput(
                    f"Tesseract has no language {language!r}; it has {', '.join(installed)}. Name one of those "
                    "in config.languages, or install its package, such as tesseract-ocr-spa for `spa`."
                )

    def execute(self, work: Work) -> None:
        pages = pages_to_read(work, longest=_LONGEST, most=self.config.max_pages, grey=True)
        derive_text(
            work, "ocr", (text + "\n\n" for page in pages if (text := self._read(page, work.scratch())))
        )

    def _read(self, page: Image.Image, scratch: Path) -> str:
        # One threshold for the whole page reads faint print best, but blacks out whatever lies in shadow.
        threshold = ["-c", f"thresholding_method={_LOCAL if _is_unevenly_lit(page) else _GLOBAL}"]
        lines = recognize(page, scratch, self.config.languages, *threshold)
        if 2 * _sure_letters(lines) < sum(line.letters for line in lines):
            # Mostly gibberish: the page may be upside down. Tesseract manages a quarter turn by itself.
            turned = recognize(page.rotate(180), scratch, self.config.languages, *threshold)
            lines = max(lines, turned, key=_sure_letters)
        # In a photo without text, Tesseract finds stray marks that it has little faith in.
        kept = [line for line in lines if line.confidence >= self.config.min_confidence and line.letters]
        if _sure_letters(kept) < 2:
            return ""
        paragraphs = groupby(kept, key=lambda line: line.paragraph)
        text = "\n\n".join("\n".join(line.text for line in paragraph) for _, paragraph in paragraphs)
        return _FALSE_SPACE.sub("", text)


def _is_unevenly_lit(page: Image.Image) -> bool:
    """Compares the paper, which is the brightest thing around, in different parts of the page."""
    coarse = page.resize((64, 64), Image.Resampling.NEAREST)
    paper = [
        max(coarse.crop((x, y, x + 8, y + 8)).tobytes()) for x in range(0, 64, 8) for y in range(0, 64, 8)
    ]
    return min(paper) < 0.7 * max(paper)


def _sure_letters(lines: list[Line]) -> int:
    return sum(line.letters for line in lines if line.confidence >= _SURE)
