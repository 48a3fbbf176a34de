"""Turns each kind of change into tasks for the workers that handle it."""

from collections.abc import Collection, Iterable
from typing import Any

from enrichd import caf
from enrichd.catalog.routing import Route
from enrichd.catalog.storage.rows import Row
from enrichd.catalog.storage.sql import to_json
from enrichd.catalog.views import view
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.wire import Lean
from enrichd.wire.elements import Element


class PipePayload(Lean):
    pipe: str
    task_id: str
    data: dict[str, Any]

    def envelope(self) -> bytes:
        return caf.task_message(self.pipe, self.task_id, self.data)


def triggers(route: Route, row: Row, present: Collection[str]) -> list[str]:
    """The tasks that an element owes a worker that it fits, given the properties that it has."""
    if route.handles.properties:
        return [tasks.PROPERTY + name for name in route.handles.properties if name in present]
    return [tasks.CONTENT] if route.wants_version(row) else []


def offer(tx: Transaction, row: Row, routes: Iterable[Route], cause: Cause) -> None:
    """Gives workers an element that is new to them, or has new content."""
    for route in routes:
        present: list[str] = []
        if route.handles.properties:
            present = tx.sql.column("SELECT name FROM properties WHERE oid = ?", row.oid)
        for trigger in triggers(route, row, present):
            tasks.want(tx, row.oid, route.worker, trigger, cause)


def created(tx: Transaction, row: Row, cause: Cause) -> None:
    tx.created.add(row.oid)
    tx.log("created", row, cause)
    for route in tx.roster.routes_for(row):
        for trigger in triggers(route, row, ()):
            tasks.want(tx, row.oid, route.worker, trigger, cause)


def property_changed(tx: Transaction, row: Row, name: str, cause: Cause) -> None:
    tx.log("property", row, cause, name)
    if name in tx.roster.watched:
        for route in tx.roster.routes_for(row):
            if name in route.handles.properties and route.worker != cause.writer:
                tasks.want(tx, row.oid, route.worker, tasks.PROPERTY + name, cause)


def deleted(tx: Transaction, row: Row, cause: Cause, *, erased: bool) -> None:
    shown = Row(row.oid, row.tstamp, row.root, row.kind, row.kind) if erased else row
    tx.log("erased" if erased else "deleted", shown, cause)
    for route in tx.roster.routes_for(row):
        if "deleted" in route.handles.actions:
            # The task hangs on the original, so that erasing that one later finds the name held here.
            tasks.add(
                tx,
                row.root,
                route.worker,
                f"{tasks.DELETED}{row.oid:016x}",
                cause,
                to_json(view(Element, shown, {})),
            )


def send(tx: Transaction, oid: int, sender: str, payload: PipePayload, cause: Cause) -> None:
    """Puts an element on a pipe. The same message from the same sender goes only once."""
    tasks.want(tx, oid, tx.roster.reader_of(payload.pipe), tasks.PIPE + sender, cause, to_json(payload))
