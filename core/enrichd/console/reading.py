"""One page of a derived text, with its mentions and the words that were searched for."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from enrichd.catalog import Catalog, terms
from enrichd.console import marking
from enrichd.wire.elements import Element, Mention

PAGE_LENGTH = 12_000
_MOST_MENTIONS = 500
_LEAD = 200  # What is shown before the place that a link points to.
_CONTEXT = 90
# Finding a code point means decoding all before it, which a list of excerpts or a search must not do for long.
_NEAR_THE_START = 500_000


@dataclass(frozen=True)
class TextPage:
    text: Element
    start: int
    end: int
    more: bool
    pieces: list[marking.Piece]
    covered: list[Mention]

    @property
    def previous(self) -> int:
        return max(0, self.start - PAGE_LENGTH)


def is_text(element: Element) -> bool:
    """Only derived text is known to be UTF-8."""
    return element.derived is not None and element.mime_type == "text/plain"


def text_page(catalog: Catalog, text: Element, start: int | None, query: str) -> TextPage:
    """Without `start`, the first page, or the one on which the query first occurs."""
    phrases = terms.phrases(query)
    if start is None:
        start = _first_match(catalog, text, phrases)
    content = _read(catalog, text, start, start + PAGE_LENGTH + 1)
    length = len(content)
    if length > PAGE_LENGTH:
        breaks = (content.rfind(space, PAGE_LENGTH * 3 // 4, PAGE_LENGTH) + 1 for space in "\n ")
        length = next(filter(None, breaks), PAGE_LENGTH)
    mentions = catalog.graph.mentions_between(text.oid, start, start + length, limit=_MOST_MENTIONS + 1)
    if len(mentions) > _MOST_MENTIONS:  # The page ends early, and the next one has the rest.
        length = max(1, mentions.pop().start - start)
    shown = content[:length]
    highlights = terms.occurrences(shown, phrases) if phrases else []
    return TextPage(
        text,
        start,
        start + length,
        length < len(content),
        *marking.pieces(shown, start, mentions, highlights),
    )


def start_for(position: int) -> int:
    """Where a page should begin that has to show `position`."""
    return 0 if position < PAGE_LENGTH // 2 else position - _LEAD


def excerpt(catalog: Catalog, text: Element, mention: Mention) -> list[marking.Run]:
    """A mention among the words around it."""
    if not is_text(text) or mention.end > _NEAR_THE_START:
        return [marking.Run(mention.title, True)]
    start, end = max(0, mention.start - _CONTEXT), min(mention.end, mention.start + _LEAD)
    around = _read(catalog, text, start, end + _CONTEXT)
    lead, tail = "…" * bool(start), "…" * (len(around) == end + _CONTEXT - start)
    shift = len(lead) - start
    return marking.runs(lead + around + tail, [(mention.start + shift, end + shift)])


def _first_match(catalog: Catalog, text: Element, phrases: Sequence[str]) -> int:
    head = _read(catalog, text, 0, _NEAR_THE_START) if phrases and (text.size or 0) > PAGE_LENGTH else ""
    for start in range(0, len(head), PAGE_LENGTH):
        if found := terms.occurrences(head[start : start + PAGE_LENGTH + _LEAD], phrases):
            return start_for(start + found[0][0])
    return 0


def _read(catalog: Catalog, text: Element, start: int, end: int) -> str:
    """A span in code points. Memory holds one chunk at a time, however far in the span lies."""
    most_bytes = min(4 * end, text.size or 0)
    parts, position = [], 0
    for chunk in codecs.iterdecode(catalog.files.read(text.ref or "", 0, most_bytes), "utf-8", "replace"):
        parts.append(chunk[max(0, start - position) : end - position])
        if (position := position + len(chunk)) >= end:
            break
    return "".join(parts)
