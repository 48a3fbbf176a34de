"""Pending tasks and changes, as the messages that go out."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec

from enrichd.catalog.storage.rows import Row, as_hex, elements_by_oid
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.views import short_properties, view
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.notices import PipePayload
from enrichd.queue import News, Queued
from enrichd.wire.elements import Action, Announcement, Element, Kind
from enrichd.wire.tasks import Run, ScanOrder, Task


class _Pending(msgspec.Struct, array_like=True, gc=False):
    id: int
    run: int
    caused: int
    trigger: str
    attempts: int
    payload: str | None
    oid: int


class _Logged(msgspec.Struct, array_like=True, gc=False):
    id: int
    action: Action
    oid: int
    tstamp: int
    kind: Kind
    mime_type: str | None

    @property
    def channel(self) -> str:
        return f"changes.{self.action}"

    def encode(self) -> bytes:
        cursor, oid, tstamp = as_hex(self.id), as_hex(self.oid), as_hex(self.tstamp)
        return _encode(Announcement(cursor, self.action, oid, tstamp, self.kind, self.mime_type))


_LARGEST_WITH_PROPERTIES = 8 * 1024  # Keeps a full window's memory small.
_SELECT = (
    f"SELECT {', '.join(_Pending.__struct_fields__)} FROM tasks "
    "WHERE state = 'pending' AND worker = ? AND lane = ? AND run > ? AND run <= ? ORDER BY run LIMIT ?"
)
_RUNS: msgspec.json.Decoder[Run | list[Run]] = msgspec.json.Decoder(Run | list[Run])
_encode = msgspec.json.Encoder().encode


def pending(
    sql: Sql, worker: str, lane: str, after: int, until: int, count: int, size: float = math.inf
) -> tuple[list[bytes], int]:
    """The messages for a range of runs, up to a count or a size in bytes, and the last run among them."""
    queued = sql.records(_Pending, _SELECT, worker, lane, after, until, count)
    if not queued:
        return [], after
    rows = elements_by_oid(sql, [task.oid for task in queued])
    properties, long = short_properties(sql, rows, _LARGEST_WITH_PROPERTIES)
    batch = []
    for task in queued:
        batch.append(message := _message(task, rows, properties, long))
        after, size = task.run, size - len(message)
        if size <= 0:
            break
    return batch, after


def _message(
    queued: _Pending, rows: dict[int, Row], properties: dict[int, dict[str, Any]], long: set[int]
) -> bytes:
    oid, trigger, payload = queued.oid, queued.trigger, queued.payload or ""
    task = Task(queued.id, queued.run, as_hex(queued.caused), attempts=queued.attempts)
    if trigger == tasks.SCAN:
        task.scan = msgspec.json.decode(payload, type=ScanOrder)
    elif trigger.startswith(tasks.DELETED):
        task.element, task.deleted = msgspec.json.decode(payload, type=Element), True
    else:
        task.element = view(Element, rows[oid], properties.get(oid) or {})
        task.partial = oid in long
        if trigger.startswith(tasks.PROPERTY):
            task.property = trigger.removeprefix(tasks.PROPERTY)
        elif payload:
            task.message = msgspec.json.decode(payload, type=PipePayload).data
    message = _encode(task)
    if len(message) > _LARGEST_WITH_PROPERTIES and task.element and task.element.properties:
        task.element.properties, task.partial = {}, True
        return _encode(task)
    return message


def runs_of(queued: Queued) -> list[Run]:
    """Which runs a queued message stands for. One that this catalog did not write stands for no real one."""
    try:
        if queued.message_id:
            return [Run(*map(int, queued.message_id.split(".")[:2]))]
        runs = _RUNS.decode(queued.data) or Run(0, 0)
    except (ValueError, TypeError):
        return [Run(0, 0)]
    return runs if isinstance(runs, list) else [runs]


def announcements(sql: Sql, after: int, limit: int) -> tuple[Sequence[News], int]:
    """The live feed's messages, which hold ids and types but no names, and the last one's cursor."""
    columns = ", ".join(_Logged.__struct_fields__)
    rows = sql.records(
        _Logged, f"SELECT {columns} FROM changes WHERE id > ? ORDER BY id LIMIT ?", after, limit
    )
    return rows, (rows[-1].id if rows else after)
