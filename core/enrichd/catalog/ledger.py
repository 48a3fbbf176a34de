"""What every desk of the catalog works through: snapshots, write transactions and word of commits."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from enrichd.blobs import BlobStore
from enrichd.catalog.routing import Member, Roster
from enrichd.catalog.storage.database import Database
from enrichd.catalog.storage.schema import check_not_overtaken
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.writes import removal, tasks
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.wire.control import Problem, WorkerDeclaration
from enrichd.wire.tasks import Registration


class Commits:
    """Lets coroutines on any loop wait for a commit from any thread."""

    def __init__(self) -> None:
        self.count = 0
        self._lock = threading.Lock()
        self._waiting: set[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = set()

    def announce(self) -> None:
        with self._lock:
            self.count += 1
            waiting, self._waiting = self._waiting, set()
        for loop, event in waiting:
            with suppress(RuntimeError):  # Its loop has closed.
                loop.call_soon_threadsafe(event.set)

    async def after(self, seen: int, seconds: float) -> None:
        """Returns once `count` has passed `seen`, or after `seconds`."""
        waiter = asyncio.get_running_loop(), asyncio.Event()
        with self._lock:
            if self.count != seen:
                return
            self._waiting.add(waiter)
        timer = waiter[0].call_later(seconds, waiter[1].set)
        try:
            await waiter[1].wait()
        finally:
            timer.cancel()
            with self._lock:
                self._waiting.discard(waiter)


class Ledger:
    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self.database = database
        self.blobs = blobs
        self.commits = Commits()
        self.read = database.read
        self.leading = False
        self.held: dict[str, int] | None = None
        """How many tasks each worker's replicas hold, while this replica's dispatcher knows."""
        self.read_pipes: set[str] = set()
        """The channels of the pipes that an outside client is reading."""
        self._roster = Roster(-1, ())

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.database.write() as sql:
            # On PostgreSQL this row's lock is what orders the writes of all replicas.
            lock = " FOR UPDATE" if sql.postgres else ""
            clock, roster, secret = sql.row(f"SELECT clock, roster, secret FROM meta{lock}")
            tx = Transaction(sql, clock, self.roster(sql, roster), bytes.fromhex(secret))
            yield tx
            removal.remove_unreferenced(tx, Cause("bulk"))
            tasks.queue_wanted(tx)
            tasks.store_tallies(tx)
            sql.run("UPDATE meta SET clock = ?", tx.tick())
        self.commits.announce()

    def small_contents(self, refs: list[str]) -> dict[str, bytes]:
        """Those of the contents that live in SQL."""
        with self.read() as sql:
            return dict(
                sql.rows(
                    "SELECT e.ref, c.data FROM elements e JOIN contents c ON c.oid = e.oid WHERE e.ref IN ?",
                    refs,
                )
            )

    def read_content(self, ref: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        small = self.small_contents([ref])
        return iter([small[ref][start:end]]) if small else self.blobs.read(ref, start, end)

    def roster(self, sql: Sql, version: int | None = None) -> Roster:
        version = sql.value("SELECT roster FROM meta") if version is None else version
        roster = self._roster
        if roster.version != version:
            check_not_overtaken(sql)
            rows = sql.rows(
                "SELECT name, declaration, registration, problem, removed, backfill_at, restored FROM workers"
            )
            roster = self._roster = Roster(version, (_member(*row) for row in sorted(rows)))
        return roster

    def roster_changed(self, tx: Transaction) -> None:
        """Call it after each change to the workers table."""
        version = tx.tick()
        tx.sql.run("UPDATE meta SET roster = ?", version)
        tx.roster = self.roster(tx.sql, version)


def _member(
    name: str,
    declaration: str,
    registration: str | None,
    problem: str | None,
    removed: int,
    backfill_at: int | None,
    restored: int,
) -> Member:
    return Member(
        name,
        msgspec.json.decode(declaration, type=WorkerDeclaration),
        msgspec.json.decode(registration, type=Registration) if registration else None,
        msgspec.json.decode(problem, type=Problem) if problem else None,
        bool(removed),
        backfill_at is not None,
        bool(restored),
    )
