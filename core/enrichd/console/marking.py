"""Cuts a text where its marks begin and end, so that a template can print each piece as plain text."""

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from enrichd.wire.elements import Mention

Span = tuple[int, int]


class Run(NamedTuple):
    text: str
    highlighted: bool


class Piece(NamedTuple):
    runs: list[Run]
    mention: Mention | None


def runs(text: str, highlights: Sequence[Span], start: int = 0, end: int | None = None) -> list[Run]:
    """A part of the text, cut at the highlights, which are in order and count code points."""
    end = len(text) if end is None else end

    def cut() -> Iterator[Run]:
        position = start
        for index in range(bisect.bisect_right(highlights, start, key=lambda span: span[1]), len(highlights)):
            low, high = max(position, highlights[index][0]), min(end, highlights[index][1])
            if low >= end:
                break
            yield Run(text[position:low], False)
            yield Run(text[low:high], True)
            position = high
        yield Run(text[position:end], False)

    return [run for run in cut() if run.text]


def pieces(
    text: str, offset: int, mentions: Sequence[Mention], highlights: Sequence[Span]
) -> tuple[list[Piece], list[Mention]]:
    """Cuts a page that begins `offset` code points into its text. The mentions are in reading order.

    Links cannot overlap, so the mentions that an earlier one covers are returned apart.
    """
    cut, covered, position = [], [], 0
    for mention in mentions:
        start, end = max(0, mention.start - offset), min(len(text), mention.end - offset)
        if start < position or start >= end:
            covered.append(mention)
            continue
        cut.append(Piece(runs(text, highlights, position, start), None))
        cut.append(Piece(runs(text, highlights, start, end), mention))
        position = end
    cut.append(Piece(runs(text, highlights, position), None))
    return cut, covered
