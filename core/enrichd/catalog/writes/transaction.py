"""The state of one write transaction."""

import os
from collections import Counter
from collections.abc import Iterator

import msgspec

from enrichd.catalog.routing import Roster
from enrichd.catalog.storage.rows import Row, now
from enrichd.catalog.storage.sql import Sql
from enrichd.wire.control import Lane
from enrichd.wire.elements import Action


class Cause(msgspec.Struct, frozen=True, gc=False):
    """What follow-on tasks inherit from the change that sets them off."""

    lane: Lane = "live"
    batch: int = 0
    hops: int = 0
    writer: str | None = None


BY_A_PERSON = Cause()


def _noise() -> Iterator[str]:
    """16 random hex digits at a time, for one system call in many."""
    count = 8
    while True:
        yield from os.urandom(8 * count).hex(" ", 8).split()
        count = 256


class Transaction:
    """Gives out ticks, and gathers the work that is done once, just before the commit."""

    def __init__(self, sql: Sql, clock: int, roster: Roster, secret: bytes) -> None:
        self.sql = sql
        self.roster = roster
        self.secret = secret
        self.clock = max(clock, now())
        self._noise = _noise()
        self.created: set[int] = set()
        self.removed: set[int] = set()
        self.wanted: dict[tuple[int, str, str], tuple[Cause, str | None]] = {}
        """The tasks to queue, by element, worker and trigger, with their payloads."""
        self.tally: Counter[tuple[int, str, str]] = Counter()
        """Changes to the number of tasks, by batch, worker and state."""
        self.unreferenced: set[int] = set()
        """Entities and relationships that lost a reference, and may have none left."""

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def new_ref(self) -> str:
        """A version 8 UUID: time first, to keep its index in order, and then too random to guess."""
        time, noise = f"{self.tick():014x}", next(self._noise)
        return f"{time[:8]}-{time[8:12]}-8{time[12:]}{noise[0]}-8{noise[1:4]}-{noise[4:]}"

    def log(self, action: Action, row: Row, cause: Cause, property: str | None = None) -> None:
        """Adds a change to the feed."""
        self.clock += 1
        self.sql.later(
            "INSERT INTO changes (id, action, oid, tstamp, root, kind, path, mime_type, dtype, property, writer) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                self.clock,
                action,
                row.oid,
                row.tstamp,
                row.root,
                row.kind,
                row.path,
                row.mime_type,
                row.dtype,
                property,
                cause.writer,
            ),
        )
