"""All that commands print goes through here, so that names and texts from files can only ever be text."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import click

# Controls, line separators, lone surrogates and the marks that reorder text. Joiners stay: scripts need them.
_ACTIVE = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_LINE = re.compile(rf"[\x00-\x1f{_ACTIVE}]")
_IN_TEXT = re.compile(rf"[\x00-\x08\x0b-\x1f{_ACTIVE}]")
_IN_JSON = re.compile(f"[{_ACTIVE}]")

Look = Literal["strong", "faint", "good", "bad", "notable"]
_LOOKS: dict[Look, dict[str, Any]] = {
    "strong": {"bold": True},
    "faint": {"dim": True},
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "notable": {"fg": "yellow", "bold": True},
}
_WIDEST_ALIGNED = 70  # One very long name must not push every row's next column off the screen.


class Styled(str):
    """Text that is already inert, and may hold our own colours."""


def inert(text: str, *, lines: bool = False) -> str:
    """Spells out whatever a terminal would obey, as in `\\x1b`. With `lines`, line breaks and tabs stay."""
    pattern = _IN_TEXT if lines else _IN_LINE
    return pattern.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def joined(*parts: object) -> Styled:
    return Styled("".join(part if isinstance(part, Styled) else inert(str(part)) for part in parts))


def style(text: object, look: Look) -> Styled:
    return joined(text) if os.environ.get("NO_COLOR") else Styled(click.style(joined(text), **_LOOKS[look]))


def say(*parts: object) -> None:
    """Prints a line of the result."""
    click.echo(_encodable(joined(*parts)))


def tell(*parts: object) -> None:
    """Prints a line about the result, on standard error, where no script reads it."""
    click.echo(joined(*parts), file=sys.stderr)  # Looked up each time, as a progress bar replaces it.


def say_lines(text: str, *, indent: str = "  ") -> None:
    for line in text.splitlines():
        say(indent, line.expandtabs(4))


def heading(title: str) -> None:
    say()
    say(style(title, "strong"))


def json_text(value: Any, *, indent: int = 0) -> str:
    import msgspec

    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    return _IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say_json(value: Any, *, indent: int = 2) -> None:
    click.echo(json_text(value, indent=indent).encode())  # JSON is UTF-8 in any locale.


class Table:
    """Columns in the manner of kubectl, one line a row. Rows may come in several lots, as pages arrive.

    A title that starts with `>` aligns its column to the right. Without titles there is no header.
    """

    def __init__(self, *titles: str, indent: str = "") -> None:
        self._header = (
            [[style(title.removeprefix(">").upper(), "faint") for title in titles]] if titles else []
        )
        self._right = {column for column, title in enumerate(titles) if title.startswith(">")}
        self._indent = indent
        self._widths: dict[int, int] = {}

    def add(self, rows: Iterable[Sequence[object]]) -> None:
        lines = [[joined("" if cell is None else cell) for cell in row] for row in rows]
        if not lines:
            return
        lines, self._header = self._header + lines, []
        for line in lines:
            for column, cell in enumerate(line):
                self._widths[column] = max(self._widths.get(column, 0), min(_width(cell), _WIDEST_ALIGNED))
        say(Styled("\n".join(self._indent + self._aligned(line) for line in lines)))

    def _aligned(self, line: list[Styled]) -> str:
        gaps = [" " * (self._widths[column] - _width(cell)) for column, cell in enumerate(line)]
        cells = (gaps[at] + cell if at in self._right else cell + gaps[at] for at, cell in enumerate(line))
        return "  ".join(cells).rstrip()


def _width(cell: str) -> int:
    text = click.unstyle(cell)
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
