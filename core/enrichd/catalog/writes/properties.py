"""Stores properties by writer, and tells of those whose plain view changed."""

from collections.abc import Mapping, Sequence
from typing import Any

from enrichd.catalog.storage.rows import PERSON, Row, TaskRow, elements_by_oid
from enrichd.catalog.storage.sql import EACH_KEY_ONCE, to_json
from enrichd.catalog.views import Written, plain_value
from enrichd.catalog.writes import index, notices, tasks
from enrichd.catalog.writes.transaction import Cause, Transaction

_UPSERT = EACH_KEY_ONCE + (
    "INSERT INTO properties (oid, name, task, writer, remote, written, value) VALUES (?, ?, ?, ?, ?, ?, ?) "
    "ON CONFLICT (oid, name, task) DO UPDATE SET written = excluded.written, value = excluded.value"
)
_DELETE = "DELETE FROM properties WHERE oid = ? AND name = ? AND task = ?"


class Edits:
    """Changes to properties, gathered so that they cost one query between them."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._edits: dict[tuple[int, str, int], tuple[str | None, bool, Cause]] = {}
        self._replaced: dict[int, tuple[int, Cause]] = {}
        self._latest: dict[tuple[int, str, str | None], int] = {}
        """When each worker last wrote a property of the element that it ran on."""

    def set(self, oid: int, values: Mapping[str, Any], cause: Cause, task: TaskRow | None = None) -> None:
        writer, remote = (task.id, task.oid != oid) if task else (PERSON, False)
        for name, value in values.items():
            self._edits[oid, name, writer] = to_json(value), remote, cause

    def unset(self, oid: int, name: str, cause: Cause) -> None:
        """Removes a person's value."""
        self._edits[oid, name, PERSON] = None, False, cause

    def replace(self, task: TaskRow, cause: Cause) -> None:
        """Removes whatever the task wrote before and does not set now."""
        if task.wrote:
            self._replaced[task.id] = task.oid, cause

    def apply(self, known: Mapping[int, Row]) -> None:
        """`known` holds rows that are already loaded; any others are fetched."""
        if not self._edits and not self._replaced:
            return
        tx = self._tx
        stored = self._stored()
        before: dict[tuple[int, str], tuple[list[Written], Cause]] = {}
        for (oid, name, task), (value, remote, cause) in self._edits.items():
            entries = stored.setdefault((oid, name), {})
            if oid in tx.removed:
                continue
            # A worker has a task for each property that it watches, and what it wrote last must show.
            if value == (entries[task][2] if task in entries else None) and (
                value is None or remote or entries[task][1] >= self._latest.get((oid, name, cause.writer), 0)
            ):
                continue
            before.setdefault((oid, name), (list(entries.values()), cause))
            if value is None:
                del entries[task]
                tx.sql.later(_DELETE, (oid, name, task))
            else:
                entries[task] = task, tx.tick(), value
                tx.sql.later(_UPSERT, (oid, name, task, cause.writer, int(remote), tx.clock, value))
        rows = {**known, **elements_by_oid(tx.sql, {oid for oid, _ in before} - known.keys())}
        for (oid, name), (old, cause) in before.items():
            self._tell(rows[oid], name, old, list(stored[oid, name].values()), cause)

    def _stored(self) -> dict[tuple[int, str], dict[int, Written]]:
        """What the affected elements hold now. Also adds an edit for each value that `replace` removes."""
        sql = self._tx.sql
        oids = {oid for oid, _, _ in self._edits} | {oid for oid, _ in self._replaced.values()}
        if self._replaced:
            oids.update(
                sql.column("SELECT oid FROM properties WHERE remote = 1 AND task IN ?", self._replaced)
            )
        stored: dict[tuple[int, str], dict[int, Written]] = {}
        for oid, name, task, at, value, writer, remote in sql.rows(
            "SELECT oid, name, task, written, value, writer, remote FROM properties WHERE oid IN ?", oids
        ):
            stored.setdefault((oid, name), {})[task] = task, at, value
            if not remote and at > self._latest.get((oid, name, writer), 0):
                self._latest[oid, name, writer] = at
            if task in self._replaced:
                self._edits.setdefault((oid, name, task), (None, False, self._replaced[task][1]))
        return stored

    def _tell(
        self, row: Row, name: str, old: Sequence[Written], new: Sequence[Written], cause: Cause
    ) -> None:
        if old:
            if new and to_json(plain_value(old)) == to_json(plain_value(new)):
                return
            if any('"' in value for _, _, value in old):
                index.remove(self._tx, [row.oid], tasks.PROPERTY + name)
        if any('"' in value for _, _, value in new):
            index.add(self._tx, row, tasks.PROPERTY + name, index.text_in(plain_value(new)))
        notices.property_changed(self._tx, row, name, cause)
