"""Runs the Tesseract program on a picture, and keeps the lines that it is fairly sure of."""

import os
import subprocess
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean

from PIL import Image

from enrichd import EnrichdError

# With more threads it spends several times the CPU to finish no sooner.
_ONE_THREAD = {"OMP_THREAD_LIMIT": "1"}
_WORD_LEVEL = "5"


@dataclass(frozen=True)
class Line:
    paragraph: tuple[str, str]
    text: str
    confidence: float
    """From 0 to 100."""

    @property
    def letters(self) -> int:
        return sum(map(str.isalnum, self.text))


def installed_languages() -> list[str]:
    try:
        return _run(["--list-langs"]).splitlines()[1:]
    except FileNotFoundError as error:
        raise EnrichdError(
            "Tesseract is not installed. Install it with `apt-get install tesseract-ocr` or "
            "`brew install tesseract`."
        ) from error


def recognize(picture: Image.Image, scratch: Path, languages: list[str], *options: str) -> list[Line]:
    picture.save(file := scratch / "page", "TIFF")  # Uncompressed TIFF in a file is what it reads fastest.
    arguments = [str(file), "stdout", "-l", "+".join(languages), *options, "-c", "tessedit_create_tsv=1"]
    return lines_of(_run(arguments))


def lines_of(table: str) -> list[Line]:
    """Each row holds a level, page, block, paragraph, line, word, four of a box, a confidence and the text."""
    rows = (row.split("\t") for row in table.split("\n"))
    words = (row for row in rows if row[0] == _WORD_LEVEL and row[11].strip())
    lines = []
    for (block, paragraph, _), group in groupby(words, key=lambda row: row[2:5]):
        line = list(group)
        confidence = fmean([float(row[10]) for row in line], [len(row[11]) for row in line])
        lines.append(Line((block, paragraph), " ".join(row[11] for row in line), confidence))
    return lines


def _run(arguments: list[str]) -> str:
    done = subprocess.run(["tesseract", *arguments], capture_output=True, env={**os.environ, **_ONE_THREAD})
    if done.returncode:
        raise RuntimeError(f"Tesseract ended with status {done.returncode}. Check the worker's memory limit.")
    return done.stdout.decode(errors="replace")
