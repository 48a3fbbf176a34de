"""Pending tasks and changes, as the messages that go out."""

import math
from typing import Any

import msgspec

from enrichd.catalog.storage.rows import Row, as_hex
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.views import short_properties, view
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.notices import PipePayload
from enrichd.queue import Queued
from enrichd.wire.elements import Announcement, Element
from enrichd.wire.tasks import Run, ScanOrder, Task

_LARGEST_WITH_PROPERTIES = 8 * 1024  # Keeps a full window's memory small.
_SELECT = (
    "SELECT t.id, t.run, t.caused, t.trigger, t.attempts, t.payload, "
    f"{', '.join(f'e.{column}' for column in Row.__struct_fields__)} "
    "FROM tasks t LEFT JOIN elements e ON e.oid = t.oid "
    "WHERE t.state = 'pending' AND t.worker = ? AND t.lane = ? AND t.run > ? AND t.run <= ? ORDER BY t.run LIMIT ?"
)
_encode = msgspec.json.Encoder().encode


def pending(
    sql: Sql, worker: str, lane: str, after: int, until: int, count: int, size: float = math.inf
) -> tuple[list[bytes], int]:
    """The messages for a range of runs, up to a count or a size in bytes, and the last run among them."""
    rows = sql.rows(_SELECT, worker, lane, after, until, count)
    if not rows:
        return [], after
    properties, long = short_properties(sql, (row[6] for row in rows if row[6]), _LARGEST_WITH_PROPERTIES)
    batch = []
    for row in rows:
        batch.append(message := _message(row, properties, long))
        after, size = row[1], size - len(message)
        if size <= 0:
            break
    return batch, after


def _message(row: tuple[Any, ...], properties: dict[int, dict[str, Any]], long: set[int]) -> bytes:
    key, run, caused, trigger, attempts, payload, oid = row[:7]
    task = Task(key, run, as_hex(caused), attempts=attempts)
    if trigger == tasks.SCAN:
        task.scan = msgspec.json.decode(payload, type=ScanOrder)
    elif trigger.startswith(tasks.DELETED):
        task.element, task.deleted = msgspec.json.decode(payload, type=Element), True
    else:
        task.element = view(Element, Row(*row[6:]), properties.get(oid) or {})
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


def run_of(queued: Queued) -> Run:
    """Which run a queued message stands for. One that this catalog did not write stands for none."""
    try:
        if queued.message_id:
            return Run(*map(int, queued.message_id.split(".")[:2]))
        return msgspec.json.decode(queued.data, type=Run)
    except (ValueError, TypeError):
        return Run(0, 0)


def announcements(sql: Sql, after: int, limit: int) -> tuple[list[tuple[str, bytes]], int]:
    """The live feed's messages, which hold ids and types but no names, and the last one's cursor."""
    rows = sql.rows(
        "SELECT id, action, oid, tstamp, kind, mime_type FROM changes WHERE id > ? ORDER BY id LIMIT ?",
        after,
        limit,
    )
    return [
        (
            f"changes.{action}",
            _encode(Announcement(f"{key:016x}", action, f"{oid:016x}", f"{tstamp:016x}", kind, mime_type)),
        )
        for key, action, oid, tstamp, kind, mime_type in rows
    ], (rows[-1][0] if rows else after)
