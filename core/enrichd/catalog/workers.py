"""The desk for declaring workers and reading their backlog."""

import builtins

from enrichd import names
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.routing import Member
from enrichd.catalog.storage.rows import TICKS_PER_SECOND, now
from enrichd.catalog.storage.sql import Sql, to_json
from enrichd.catalog.writes.transaction import Transaction
from enrichd.errors import Conflict, InvalidInput, NotFound
from enrichd.wire.control import WorkerDeclaration, WorkerStatus

MAX_ATTEMPTS = 1000


class Workers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def declare(self, name: str, declaration: WorkerDeclaration) -> WorkerStatus:
        names.check_token("worker name", name)
        with self._ledger.read() as sql:
            member = self._ledger.roster(sql).members.get(name)
        if member is None or member.removed or member.declaration != declaration:
            with self._ledger.write() as tx:
                declare(self._ledger, tx, name, declaration)
        return self.get(name)

    def remove(self, name: str) -> None:
        """Its pending tasks are skipped soon after. Its outputs and history stay."""
        with self._ledger.write() as tx:
            remove(self._ledger, tx, present(tx.roster.members.get(name), name).name)

    def get(self, name: str) -> WorkerStatus:
        with self._ledger.read() as sql:
            return self._statuses(sql, [present(self._ledger.roster(sql).members.get(name), name)])[0]

    def list(self) -> builtins.list[WorkerStatus]:
        with self._ledger.read() as sql:
            return self._statuses(sql, self._ledger.roster(sql).present)

    def _statuses(self, sql: Sql, members: builtins.list[Member]) -> builtins.list[WorkerStatus]:
        tallies = {
            worker: counts
            for worker, *counts in sql.rows(
                "SELECT worker, pending, delayed, done, skipped, failed, seconds FROM tallies WHERE batch = 0"
            )
        }
        held, statuses = self._ledger.held, []
        for member in members:
            pending, delayed, done, skipped, failed, seconds = tallies.get(member.name, (0, 0, 0, 0, 0, None))
            statuses.append(
                WorkerStatus(
                    name=member.name,
                    revision=member.declaration.revision,
                    registered_revision=member.registration.revision if member.registration else None,
                    ready=member.ready,
                    suspended=member.suspended,
                    problem=member.problem,
                    pipe=member.declaration.pipe,
                    side_effects=member.side_effects,
                    backfilling=member.backfilling,
                    backlog=pending + delayed,
                    delayed=delayed,
                    running=0
                    if not pending
                    else None
                    if held is None
                    else min(held.get(member.name, 0), pending),
                    done=done,
                    skipped=skipped,
                    failed=failed,
                    task_seconds=seconds,
                    oldest_seconds=_oldest_seconds(sql, member.name) if pending else 0,
                )
            )
        return statuses


def present(member: Member | None, name: str) -> Member:
    if member is None or member.removed:
        raise NotFound(f"There is no worker named {name!r}. Apply its DataWorker, or see `enrichd status`.")
    return member


def declare(ledger: Ledger, tx: Transaction, name: str, declaration: WorkerDeclaration) -> None:
    names.check_label("revision", declaration.revision)
    if not 1 <= declaration.max_attempts <= MAX_ATTEMPTS:
        raise InvalidInput(f"maxAttempts must be from 1 to {MAX_ATTEMPTS}.")
    if declaration.pipe is not None:
        names.check_token("pipe", declaration.pipe)
        for other in tx.roster.present:
            if other.name != name and other.declaration.pipe == declaration.pipe:
                raise Conflict(
                    f"The worker {other.name} already reads the pipe {declaration.pipe}, and a pipe has one reader. "
                    "Remove that worker, or use another pipe."
                )
    member = tx.roster.members.get(name)
    if member is None or member.removed:
        tx.sql.run("DELETE FROM workers WHERE name = ?", name)
        tx.sql.run(
            "INSERT INTO workers (name, declaration, since) VALUES (?, ?, ?)",
            name,
            to_json(declaration),
            tx.tick(),
        )
    else:
        tx.sql.run("UPDATE workers SET declaration = ? WHERE name = ?", to_json(declaration), name)
        if member.declaration.revision != declaration.revision:
            tx.sql.run("UPDATE workers SET problem = NULL WHERE name = ?", name)
            if member.ready:
                tx.sql.run("UPDATE workers SET since = ? WHERE name = ?", tx.tick(), name)
        elif member.ready and (member.declaration.backfill, member.declaration.pipe) != (
            declaration.backfill,
            declaration.pipe,
        ):
            start_backfill(tx, name)
    if member and member.restored:  # Only a person's own `suspend` takes over from a restore's.
        tx.sql.run("UPDATE workers SET restored = ? WHERE name = ?", int(not declaration.suspend), name)
    ledger.roster_changed(tx)


def start_backfill(tx: Transaction, name: str) -> None:
    tx.sql.run(
        "UPDATE workers SET backfill_at = 0, backfill_until = ?, backfill_since = coalesce(backfill_since, since) "
        "WHERE name = ?",
        *(tx.tick(), name),
    )


def remove(ledger: Ledger, tx: Transaction, name: str) -> None:
    tx.sql.run("UPDATE workers SET removed = 1, backfill_at = NULL WHERE name = ?", name)
    ledger.roster_changed(tx)


def _oldest_seconds(sql: Sql, worker: str) -> float:
    first = "SELECT min(run) FROM tasks WHERE worker = ? AND lane = ? AND state = 'pending'"
    runs = sql.row(f"SELECT ({first}), ({first})", worker, "live", worker, "bulk")
    return max(0, now() - min(filter(None, runs), default=now())) / TICKS_PER_SECOND
