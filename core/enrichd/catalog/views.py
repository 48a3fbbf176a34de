"""Rows as the API and the workers see them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

import msgspec

from enrichd.catalog.storage.rows import PERSON, Row, as_hex
from enrichd.catalog.storage.sql import Sql
from enrichd.wire import Page
from enrichd.wire.elements import Derivation, Element

E = TypeVar("E", bound=Element)
T = TypeVar("T")

Written = tuple[int, int, str]  # A task, when it wrote, and the value's JSON.


def plain_value(written: Collection[Written]) -> Any:
    """A person's value beats a worker's, a later one beats an earlier one, and lists are joined."""
    if len(written) == 1:
        return msgspec.json.decode(next(iter(written))[2])
    ranked = sorted(written, key=lambda entry: (entry[0] != PERSON, -entry[1]))
    values = [msgspec.json.decode(value) for _, _, value in ranked]
    if not all(isinstance(value, list) for value in values):
        return values[0]
    by_task = sorted(zip(ranked, values, strict=True))
    return list({msgspec.json.encode(item): item for _, value in by_task for item in value}.values())


def plain_properties(sql: Sql, oids: Iterable[int]) -> dict[int, dict[str, Any]]:
    return _plain(
        sql.rows("SELECT oid, name, task, written, value FROM properties WHERE oid IN ?", list(oids))
    )


def short_properties(
    sql: Sql, oids: Iterable[int], longest: int
) -> tuple[dict[int, dict[str, Any]], set[int]]:
    """As `plain_properties`, but the elements with a longer value are only listed, and it is never loaded."""
    rows = sql.rows(
        "SELECT oid, name, task, written, CASE WHEN length(value) <= ? THEN value END "
        "FROM properties WHERE oid IN ?",
        *(longest, list(oids)),
    )
    long = {row[0] for row in rows if row[4] is None}
    return _plain([row for row in rows if row[0] not in long] if long else rows), long


def _plain(rows: Iterable[Any]) -> dict[int, dict[str, Any]]:
    written: dict[tuple[int, str], list[Written]] = {}
    for oid, name, task, at, value in rows:
        written.setdefault((oid, name), []).append((task, at, value))
    plain: dict[int, dict[str, Any]] = {}
    for (oid, name), entries in written.items():
        plain.setdefault(oid, {})[name] = plain_value(entries)
    return plain


def view(kind: type[E], row: Row, properties: dict[str, Any]) -> E:
    derived = row.parent and Derivation(as_hex(row.parent), as_hex(row.parent_tstamp or 0), row.dtype or "")
    return kind(
        as_hex(row.oid),
        as_hex(row.tstamp),
        row.kind,
        row.concept,
        row.path,
        row.mime_type,
        row.size,
        row.sha256,
        derived or None,
        properties,
        row.ref,
        as_hex(row.root) if row.parent else None,
        row.title,
        (as_hex(row.start_oid), as_hex(row.end_oid)) if row.start_oid and row.end_oid else None,
    )


def views(sql: Sql, kind: type[E], rows: Sequence[Row]) -> list[E]:
    properties = plain_properties(sql, (row.oid for row in rows))
    return [view(kind, row, properties.get(row.oid, {})) for row in rows]


def thumbnails(sql: Sql, oids: Iterable[int]) -> dict[int, str]:
    """The ref of each element's smallest thumbnail or poster."""
    return dict(
        sql.rows(
            "SELECT parent, ref FROM elements WHERE parent IN ? AND dtype IN ('thumbnail', 'poster') "
            "ORDER BY size DESC",
            list(oids),
        )
    )


def paged(items: list[T], limit: int, cursor: Callable[[T], str | None]) -> Page[T]:
    """A page from a query that asked for one item more than `limit`."""
    return Page(items[:limit], cursor(items[limit - 1]) if len(items) > limit else None)
