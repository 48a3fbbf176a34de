"""What counts as the same word. Text and queries are folded here, so both databases search alike."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from enrichd.errors import InvalidInput

MAX_PHRASES = 32
MAX_QUERY_LENGTH = 2000

# The overlap holds a phrase that crosses a cut.
_PASSAGE_LENGTH = 4000
_OVERLAP = 300
_SNIPPET_LENGTH = 200

# Accents, Hebrew and Arabic vowel marks, the Arabic stretch and variation selectors.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
# Scripts that join words without spaces. Each character is a term, so a word is found as a phrase.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_PLAIN_LETTERS = {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "ħ": "h", "æ": "ae", "œ": "oe", "\u200b": " "}
_SPELT = "ø"  # A letter that no folded text holds.
_QUERY_PART = re.compile(r'["“”„«»]([^"“”„«»]*)["“”«»]|\S+')
_SPACE = re.compile(r"\s")


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        bare = unicodedata.normalize(
            "NFC", _IGNORED.sub("", unicodedata.normalize("NFD", chr(code).casefold()))
        )
        self[code] = folded = "".join(map(_folded_character, bare))
        return folded


def _folded_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in _PLAIN_LETTERS:
        return _PLAIN_LETTERS[character]
    # Emoji are words too. PostgreSQL would drop a word with no letter or digit, so it is spelt with some.
    if category in ("So", "No") or (category[0] == "M" and _UNSPACED.match(character)):
        return f" {_SPELT}{ord(character):x} "
    if category[0] in "LN" and _UNSPACED.match(character):
        return f" {character} "
    return character if category[0] in "LMN" else "" if category == "Cf" else " "


_FOLDING = _Folding()


def normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def fold(text: str) -> str:
    """Normalised text as terms with spaces between them."""
    return text.translate(_FOLDING)


def passages(text: str) -> Iterator[str]:
    """Overlapping pieces of normalised text, cut between words wherever there is a space."""
    start = 0
    while len(text) - start > _PASSAGE_LENGTH + _OVERLAP:
        end = _after_space(text, start + _PASSAGE_LENGTH)
        yield text[start:end]
        start = _after_space(text, end - _OVERLAP)
    yield text[start:]


def _after_space(text: str, position: int) -> int:
    space = _SPACE.search(text, position, position + _OVERLAP // 3)
    return space.end() if space else position


def phrases(query: str) -> list[str]:
    """The folded phrases that must all occur. Quotes join words; all other punctuation is text."""
    if len(query) > MAX_QUERY_LENGTH:
        raise InvalidInput(f"The query is longer than {MAX_QUERY_LENGTH} characters. Search for part of it.")
    folded = (" ".join(fold(part[0]).split()) for part in _QUERY_PART.finditer(normalised(query)))
    unique = [phrase for phrase in dict.fromkeys(folded) if phrase]
    if len(unique) > MAX_PHRASES:
        raise InvalidInput(
            f"The query has more than {MAX_PHRASES} words. Put it in quotes to find it as a phrase."
        )
    return unique


def occurrences(text: str, wanted: Sequence[str]) -> list[tuple[int, int]]:
    """The spans of the text, in code points, that fold to one of the phrases."""
    pattern = "|".join(
        " +".join(map(re.escape, phrase.split())) for phrase in sorted(wanted, key=len, reverse=True)
    )
    spans = [found.span() for found in re.finditer(f"(?<![^ ])(?:{pattern})(?![^ ])", fold(text))]
    if spans and not text.isascii():
        ends = list(itertools.accumulate(len(_FOLDING[ord(character)]) for character in text))
        spans = [
            (bisect.bisect_right(ends, start), bisect.bisect_left(ends, end) + 1) for start, end in spans
        ]
    return spans


def snippet(text: str, wanted: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """The part of a passage around its first match, and the spans of the matches in that part."""
    text = " ".join(text.split())
    spans = occurrences(text, wanted)
    first_start, first_end = spans[0] if spans else (0, 0)
    start = max(0, first_start - _SNIPPET_LENGTH // 3)
    if start:
        start = text.find(" ", start, first_start) + 1 or start
    end = max(start + _SNIPPET_LENGTH, first_end)
    if end < len(text):
        end = max(text.rfind(" ", first_end, end + 1), 0) or end
    lead = "…" if start else ""
    shift = len(lead) - start
    shown = [(low + shift, high + shift) for low, high in spans if high <= end]
    return lead + text[start:end] + ("…" if end < len(text) else ""), shown
