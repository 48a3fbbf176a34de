"""Elements and tasks as the tables hold them."""

import re
import time
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import msgspec

from enrichd.catalog.storage.sql import Sql
from enrichd.errors import InvalidInput, NotFound
from enrichd.wire.control import Lane
from enrichd.wire.elements import Kind

TICKS_PER_SECOND = 1_000_000
PERSON = 0  # The task number of what people write.

# How a file came by its type.
AWAITED, SETTLED, GIVEN = range(3)

_TICK = re.compile(r"[0-7][0-9a-f]{15}")


def now() -> int:
    return time.time_ns() // 1000


def as_hex(tick: int) -> str:
    return tick.to_bytes(8).hex()


def as_time(tick: int) -> datetime:
    return datetime.fromtimestamp(tick / TICKS_PER_SECOND, UTC)


def parse_tick(text: str, what: str = "id") -> int:
    if not _TICK.fullmatch(text):
        raise InvalidInput(f"That is not a valid {what}. It should be 16 hex digits, as the API gave them.")
    return int(text, 16)


def parse_cursor(after: str | None) -> int:
    return parse_tick(after, "cursor") if after else 0


class Row(msgspec.Struct, array_like=True, gc=False):
    oid: int
    tstamp: int
    root: int
    kind: Kind = "file"
    concept: str = "file"
    path: str | None = None
    mime_type: str | None = None
    typing: int = GIVEN
    size: int | None = None
    sha256: str | None = None
    ref: str | None = None
    source: str | None = None
    modified: int | None = None
    batch: int = 0
    parent: int | None = None
    parent_tstamp: int | None = None
    dtype: str | None = None
    ordinal: int = 0
    preview: int = 0
    maker: str | None = None
    makers: str = ""  # The workers in its lineage, each followed by a comma.
    task: int = PERSON
    title: str | None = None
    identity: str | None = None
    start_oid: int | None = None
    end_oid: int | None = None


class TaskRow(msgspec.Struct, array_like=True, gc=False):
    id: int
    oid: int
    worker: str
    trigger: str
    run: int
    caused: int
    state: str
    lane: Lane
    batch: int
    hops: int
    attempts: int
    wrote: int
    version: str | None
    payload: str | None


_SELECT_ELEMENTS = f"SELECT {', '.join(Row.__struct_fields__)} FROM elements WHERE "
_SELECT_TASKS = f"SELECT {', '.join(TaskRow.__struct_fields__)} FROM tasks WHERE "


def elements_where(sql: Sql, condition: str, *values: Any) -> list[Row]:
    return sql.records(Row, _SELECT_ELEMENTS + condition, *values)


def elements_by_oid(sql: Sql, oids: Collection[int]) -> dict[int, Row]:
    return {row.oid: row for row in elements_where(sql, "oid IN ?", list(oids))} if oids else {}


def element_named(sql: Sql, oid: str) -> Row:
    for row in elements_where(sql, "oid = ?", parse_tick(oid, "oid")):
        return row
    raise NotFound(f"There is no element {oid}. It may have been deleted; find its oid with a search.")


def element_at(sql: Sql, path: str) -> Row:
    for row in elements_where(sql, "path = ?", path):
        return row
    raise NotFound(f"There is no file at {path!r}. List its folder to see what is there.")


def descendants_of(sql: Sql, oids: Collection[int]) -> list[Row]:
    found: list[Row] = []
    while oids:
        level = elements_where(sql, "parent IN ?", list(oids))
        found += level
        oids = [row.oid for row in level]
    return found


def tasks_where(sql: Sql, condition: str, *values: Any) -> list[TaskRow]:
    return sql.records(TaskRow, _SELECT_TASKS + condition, *values)
