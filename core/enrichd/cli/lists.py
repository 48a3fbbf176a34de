"""Prints a list of any length as its pages arrive, so that memory stays flat."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import click

from enrichd.cli.connection import Command
from enrichd.cli.terminal import json_text, tell

if TYPE_CHECKING:
    from enrichd.client import Paged
    from enrichd.wire import Page

T = TypeVar("T")

_SCREENFULS = 100


def list_options(default: int | None = None) -> Callable[[Command], Command]:
    usual = default or f"{_SCREENFULS} on a terminal, else all"
    limit = click.option(
        "-n",
        "--limit",
        type=click.IntRange(min=0),
        default=default,
        metavar="N",
        help=f"Stop after N, or never with 0.  [default: {usual}]",
    )
    after = click.option("--after", metavar="CURSOR", help="Go on from the `next` of an earlier list.")
    return lambda command: limit(after(command))


def print_list(
    paged: Paged[T],
    show: Callable[[list[T]], None],
    *,
    empty: str,
    as_json: bool,
    limit: int | None,
    after: str | None,
) -> None:
    if limit is None and sys.stdout.isatty() and not as_json:
        limit = _SCREENFULS
    pages = paged.pages(after=after, limit=limit or None)
    if as_json:
        for piece in _json_pieces(pages):
            click.echo(piece.encode(), nl=False)
        return
    shown, cursor = 0, None
    for page in pages:
        show(page.items)
        shown, cursor = shown + len(page.items), page.next
    if not shown:
        tell(empty)
    elif cursor:
        tell(f"These are the first {shown:,}. Add --limit 0 for all, or --after {shlex.quote(cursor)}.")


def _json_pieces(pages: Iterable[Page[Any]]) -> Iterator[str]:
    opening, separator, cursor = '{"items": [', "\n  ", None
    for page in pages:
        if page.items:
            yield opening + separator + ",\n  ".join(map(json_text, page.items))
            opening, separator = "", ",\n  "
        cursor = page.next
    yield (opening or "\n") + f'], "next": {json_text(cursor)}}}\n'
