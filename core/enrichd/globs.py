"""The glob dialect of Java's `PathMatcher`, matched in linear time.

It departs from Java in one point: `**` also crosses line breaks, so that no file is silently passed over.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import re2

from enrichd.errors import InvalidInput

MAX_PATTERN_LENGTH = 4096

_SURROGATE = re.compile("[\ud800-\udfff]")
_SLASH, _DOT, _LAST = ord("/"), ord("."), 0x10FFFF

Ranges = tuple[tuple[int, int], ...]
_ANY: Ranges = ((0, _LAST),)
_ANY_BUT_SLASH: Ranges = ((0, _SLASH - 1), (_SLASH + 1, _LAST))


class _Token(NamedTuple):
    """`one` or a `run` of the code points in `ranges`, or a group's punctuation."""

    kind: Literal["one", "run", "{", ",", "}"]
    text: str
    ranges: Ranges = ()


class Glob:
    """A pattern for whole paths. Bad syntax raises `InvalidInput`, which names the cause and its position."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._tokens = list(_parse(pattern))

    def __repr__(self) -> str:
        return f"Glob({self.pattern!r})"

    def matches(self, path: str) -> bool:
        return bool(self._whole.Match(_encoded(path)))

    def may_match_under(self, folder: str) -> bool:
        """False when no path below `folder` can match, so that a scan need not enter it."""
        return bool(self._beginnings.Match(_encoded(folder + "/")))

    @property
    def prefix(self) -> str:
        """The literal text with which every match starts."""
        literals = takewhile(lambda token: token.kind == "one" and token.text[0] not in "?[", self._tokens)
        return "".join(token.text[-1] for token in literals)

    def can_match_relative_path(self) -> bool:
        """False when every match would hold an empty, `.` or `..` segment, as `/a`, `a/` and `../a` do."""
        segments = {""}  # What the current segment may be so far: "", ".", ".." or a proper "name".
        before: set[str] = set()
        after: set[str] = set()
        for token in self._tokens:
            if token.kind == "{":
                before, after = segments, set()
            elif token.kind == ",":
                segments, after = before, after | segments
            elif token.kind == "}":
                segments = after | segments
            elif token.kind == "one":
                segments = _advanced(segments, token.ranges)
            elif segments:
                segments = segments | {"name"} | ({""} if token.ranges == _ANY else set())
        return "name" in segments

    def with_optional_folders(self) -> "Glob | None":
        """This pattern with each `**/` segment as `{,**/}`, which is how other dialects read it."""
        texts = [token.text for token in self._tokens]
        grouped, previous = False, "/"
        for index, token in enumerate(self._tokens[:-1]):
            grouped = token.kind == "{" or (grouped and token.kind != "}")
            if token.ranges == _ANY and previous == texts[index + 1] == "/" and not grouped:
                texts[index : index + 2] = "{,**/}", ""
            previous = token.text
        pattern = "".join(texts)
        return Glob(pattern) if pattern != self.pattern and len(pattern) <= MAX_PATTERN_LENGTH else None

    @cached_property
    def _whole(self) -> Any:
        return _compiled(self._tokens, "{}")

    @cached_property
    def _beginnings(self) -> Any:
        return _compiled(self._tokens, r"(?:{}|\z)")  # Once the text has ended, the rest is let off.


def _parse(pattern: str) -> Iterator[_Token]:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise InvalidInput(f"The glob is longer than {MAX_PATTERN_LENGTH} characters. Shorten it.")
    if stray := re.search("[\0\ud800-\udfff]", pattern):
        raise _invalid(pattern, stray.start(), "no name holds this character. Write '?' for a stray byte")
    at, group = 0, None
    while at < len(pattern):
        character = pattern[at]
        if character == "*":
            end = at + 1
            while pattern.startswith("*", end):
                end += 1
            token = _Token("run", pattern[at:end], _ANY if end > at + 1 else _ANY_BUT_SLASH)
        elif character == "?":
            token = _Token("one", "?", _ANY_BUT_SLASH)
        elif character == "[":
            token = _parse_set(pattern, at)
        elif character == "{":
            if group is not None:
                raise _invalid(pattern, at, "groups cannot be nested. List every alternative in one group")
            token, group = _Token("{", "{"), at
        elif character == "," and group is not None:
            token = _Token(",", ",")
        elif character == "}" and group is not None:
            token, group = _Token("}", "}"), None
        else:
            text = pattern[at : at + 2] if character == "\\" else character
            if text == "\\":
                raise _invalid(pattern, at, "'\\' has nothing to escape. Write '\\\\' for a backslash")
            token = _Token("one", text, ((ord(text[-1]), ord(text[-1])),))
        yield token
        at += len(token.text)
    if group is not None:
        raise _invalid(pattern, group, "'{' is never closed. Add '}', or write '\\{' for the character")


def _parse_set(pattern: str, start: int) -> _Token:
    negated = pattern.startswith("!", start + 1)
    first, end = start + 1 + negated, pattern.find("]", start)
    if end < 0:
        raise _invalid(pattern, start, "'[' is never closed. Add ']', or write '\\[' for the character")
    if end == first:
        raise _invalid(pattern, start, "the set is empty. Write '\\[' for the character")
    members: list[tuple[int, int]] = []
    at, may_start_range = first, False
    while at < end:
        code = ord(pattern[at])
        if code == _SLASH:
            raise _invalid(pattern, at, "a set cannot hold '/'. Use a group, such as '{/,-}'")
        if pattern[at] != "-" or at in (first, end - 1):
            members.append((code, code))
            at, may_start_range = at + 1, pattern[at] != "-"
            continue
        if not may_start_range:
            raise _invalid(pattern, at, "the range has no start. Put a literal '-' first or last in the set")
        low, high = members.pop()[0], ord(pattern[at + 1])
        if high < low:
            raise _invalid(pattern, at, "the range runs backwards. Swap its ends")
        if low > 0xFFFF:
            raise _invalid(pattern, at, "a range cannot start above U+FFFF. List its characters")
        members.append((low, high))
        at, may_start_range = at + 2, False
    excluded = members if negated else _complement(members)
    return _Token("one", pattern[start : end + 1], _complement([*excluded, (_SLASH, _SLASH)]))


def _invalid(pattern: str, index: int, cause: str) -> InvalidInput:
    return InvalidInput(f"The glob {pattern!r} is not valid at character {index + 1}: {cause}.")


def _complement(ranges: Iterable[tuple[int, int]]) -> Ranges:
    gaps, start = [], 0
    for low, high in [*sorted(ranges), (_LAST + 1, _LAST + 1)]:
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return tuple(gaps)


def _advanced(segments: set[str], ranges: Ranges) -> set[str]:
    """What the current segment may be after one more character out of `ranges`."""
    if ranges == ((_SLASH, _SLASH),):
        return {""} if "name" in segments else set()
    if ranges == ((_DOT, _DOT),):
        return {segment + "." if segment in ("", ".") else "name" for segment in segments}
    return {"name"} if segments and ranges else set()


def _compiled(tokens: list[_Token], one: str) -> Any:
    def regex(token: _Token) -> str:
        members = "".join(rf"\x{{{low:x}}}-\x{{{high:x}}}" for low, high in token.ranges)
        if token.kind == "one":
            return one.format(f"[{members}]" if members else r"[^\x00-\x{10ffff}]")
        return {"run": f"[{members}]*", "{": "(?:", ",": "|", "}": ")"}[token.kind]

    # A set of one expression answers in a single call, where `fullmatch` also builds a match in Python.
    matcher = re2.Set.FullMatchSet()
    matcher.Add("".join(map(regex, tokens)))
    matcher.Compile()
    return matcher


def _encoded(path: str) -> bytes:
    try:
        return path.encode()
    except UnicodeEncodeError:  # As in Java, a byte that is not UTF-8 counts as one character.
        return _SURROGATE.sub("\ufffd", path).encode()
