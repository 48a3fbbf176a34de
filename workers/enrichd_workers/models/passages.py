"""Cuts a text of any length into pieces that a model can take, between sentences where it can."""

import io
import re
from collections.abc import Iterator

from enrichd import Unprocessable, Work

# Best first: a paragraph's end, a sentence's, a line's, a word's.
_BREAKS = [
    re.compile(pattern) for pattern in (r"\n\s*\n", r"(?<=\w\w\w)[.!?…]+[\"'”»)]?\s+|[。！？]", r"\n", r"\s+")
]


def cut(text: str, longest: int) -> int:
    """Where the first piece of `text` ends."""
    if len(text) <= longest:
        return len(text)
    for pattern in _BREAKS:
        # A break in the first quarter would make needlessly many pieces.
        if ends := [match.end() for match in pattern.finditer(text, longest // 4, longest)]:
            return ends[-1]
    return longest


def passages(work: Work, longest: int) -> Iterator[str]:
    """Joined, the pieces are exactly `work.text()`, which is never held whole."""
    with io.TextIOWrapper(work.open(), encoding="utf-8", newline="") as stream:
        text = ""
        try:
            while text := text + stream.read(longest + 1 - len(text)):
                end = cut(text, longest)
                yield text[:end]
                text = text[end:]
        except UnicodeDecodeError as error:
            raise Unprocessable("The file is not UTF-8 text. Handle `origin: Derived`, which is.") from error
