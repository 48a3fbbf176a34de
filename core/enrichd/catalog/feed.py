"""The desk for the change feed. Changes commit in the order of their cursors, so a reader skips none."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from enrichd.catalog.ledger import Ledger
from enrichd.catalog.selection import path_test
from enrichd.catalog.storage.rows import TICKS_PER_SECOND, as_hex, now, parse_tick
from enrichd.errors import Gone
from enrichd.wire import Page
from enrichd.wire.elements import Change

RETENTION_DAYS = 7
RETENTION_CHANGES = 20_000_000
_SCANNED_AT_ONCE = 5000
_PRUNED_AT_ONCE = 20_000


@dataclass(frozen=True)
class Interest:
    path: str | None = None
    type: str | None = None
    dtype: str | None = None
    actions: Collection[str] = ()


class Feed:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def read(
        self, after: str | None = None, interest: Interest | None = None, *, limit: int = 1000
    ) -> Page[Change]:
        """Changes after a cursor, after `now`, or from the oldest kept. `next` is always set."""
        interest = interest or Interest()
        on_path = path_test(interest.path)

        def wanted(change: Change) -> bool:
            if interest.actions and change.action not in interest.actions:
                return False
            # An erasure has no path or type left to filter by, and every listener must hear of it.
            return change.action == "erased" or (
                on_path(change.path)
                and interest.dtype in (None, change.dtype)
                and (not interest.type or fnmatchcase(change.mime_type or "", interest.type.lower()))
            )

        with self._ledger.read() as sql:
            clock, pruned = sql.row("SELECT clock, pruned FROM meta")
            cursor = clock if after == "now" else parse_tick(after, "cursor") if after else pruned
            if not pruned <= cursor <= clock and (cursor or pruned):
                raise Gone(
                    f"The cursor has expired, or is from another catalog: the feed keeps {RETENTION_DAYS} days. "
                    "Take a new one with after=now, then catch up from GET /elements."
                )
            span = limit if interest == Interest() else _SCANNED_AT_ONCE
            changes: list[Change] = []
            while len(changes) < limit and cursor < clock:
                rows = sql.rows(
                    "SELECT id, action, oid, tstamp, kind, path, mime_type, dtype, property, writer FROM changes "
                    "WHERE id > ? ORDER BY id LIMIT ?",
                    *(cursor, span),
                )
                scanned = (
                    Change(as_hex(key), action, as_hex(oid), as_hex(tstamp), *rest)
                    for key, action, oid, tstamp, *rest in rows
                )
                changes += filter(wanted, scanned)
                cursor = rows[-1][0] if len(rows) == span else clock
        return Page(changes[:limit], changes[limit - 1].cursor if len(changes) > limit else as_hex(cursor))

    def prune(self) -> bool:
        """Removes some of the changes that are past retention. Returns whether there were any."""
        with self._ledger.read() as sql:
            surplus = sql.value("SELECT id FROM changes ORDER BY id DESC LIMIT 1 OFFSET ?", RETENTION_CHANGES)
            cutoff = max(now() - RETENTION_DAYS * 86400 * TICKS_PER_SECOND, surplus or 0)
        removed = False
        while True:
            with self._ledger.read() as sql:
                last = sql.value(
                    "SELECT max(id) FROM (SELECT id FROM changes WHERE id <= ? ORDER BY id LIMIT ?) old",
                    *(cutoff, _PRUNED_AT_ONCE),
                )
            if last is None:
                return removed
            with self._ledger.write() as tx:
                tx.sql.run("DELETE FROM changes WHERE id <= ?", last)
                tx.sql.run("UPDATE meta SET pruned = ?", last)
            removed = True
