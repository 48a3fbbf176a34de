"""The desk that workers talk to. It is the catalog's own `CatalogLink`."""

from collections import Counter

from pydantic import ValidationError

from enrichd.catalog import backfill, scans, workers
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.routing import Member, Route
from enrichd.catalog.storage.rows import element_named, parse_tick
from enrichd.catalog.storage.sql import to_json
from enrichd.catalog.views import views
from enrichd.catalog.writes import custody, outcomes, tasks
from enrichd.catalog.writes.transaction import Transaction
from enrichd.errors import Conflict, Gone, InvalidInput
from enrichd.wire.control import Problem
from enrichd.wire.elements import Element
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import Commit, Pulse, Registration, Reservation, Run, Standing

MAX_RESERVED_KEYS = 10_000
MAX_SMALL_CONTENTS = 2048
_TIMES_REMEMBERED = 20  # A task's measured time fades after about this many later ones.


class WorkDesk:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.outcomes: Counter[tuple[str, str]] = Counter()
        """Runs that this process has stored, by worker and by the state in which they left their task."""

    def register(self, worker: str, registration: Registration) -> Standing:
        try:
            Route(worker, registration)
        except ValidationError as error:
            raise InvalidInput(f"`handles` is not valid: {error.errors()[0]['msg']}") from None
        with self._ledger.write() as tx:
            member = workers.present(tx.roster.members.get(worker), worker)
            if registration.revision == member.declaration.revision:
                if registration != member.registration or member.problem:
                    tx.sql.run(
                        "UPDATE workers SET registration = ?, problem = NULL WHERE name = ?",
                        to_json(registration),
                        worker,
                    )
                    if registration != member.registration:
                        workers.start_backfill(tx, worker)
                    self._ledger.roster_changed(tx)
                    backfill.backfill(self._ledger, tx, worker)
            elif member.registration is None or registration.revision != member.registration.revision:
                raise Conflict(
                    f"The worker {worker} is declared at revision {member.declaration.revision}, and this is another. "
                    "Run the declared one."
                )
            return _standing(tx.roster.members[worker], registration.revision)

    def report(self, worker: str, problem: Problem) -> None:
        with self._ledger.write() as tx:
            member = workers.present(tx.roster.members.get(worker), worker)
            if problem.revision == member.declaration.revision and problem != member.problem:
                tx.sql.run("UPDATE workers SET problem = ? WHERE name = ?", to_json(problem), worker)
                self._ledger.roster_changed(tx)

    def pulse(self, worker: str, pulse: Pulse) -> Standing:
        with self._ledger.read() as sql:
            standing = _standing(self._ledger.roster(sql).members.get(worker), pulse.revision)
            if pulse.running:
                runs = {run.id: run.run for run in pulse.running}
                standing.stale = list(runs.keys() - {task.id for task in outcomes.fenced(sql, worker, runs)})
            return standing

    def start(self, worker: str, run: Run) -> bool:
        with self._ledger.write() as tx:
            member = tx.roster.members.get(worker)
            current = outcomes.fenced(tx.sql, worker, {run.id: run.run})
            if member is None or not current:
                return False
            (task,) = current
            if task.attempts < member.declaration.max_attempts:
                tx.sql.run("UPDATE tasks SET attempts = attempts + 1 WHERE id = ?", task.id)
                return True
            reason = (
                f"The worker died or was killed each of the {task.attempts} times that it ran this task. "
                "The file may need more memory than the worker has."
            )
            tasks.halt(tx, task, "failed", reason)
            outcomes.release_untyped(tx, member, current)
        self.outcomes[worker, "failed"] += 1
        return False

    def commit(self, worker: str, commit: Commit) -> Standing:
        uploads = custody.keys_of(file.content for outcome in commit.outcomes for file in outcome.derived)
        self._ledger.blobs.flush(uploads)
        timed = [outcome.seconds for outcome in commit.outcomes if outcome.seconds]
        with self._ledger.write() as tx:
            member = tx.roster.members.get(worker)
            states = outcomes.store(tx, member, commit, uploads) if member else []
            custody.discard_unused(tx, uploads)
            if states and timed:
                _remember_time(tx, worker, timed)
        # A task that was handed back unstarted is no retry.
        unstarted = sum(each.state == "postponed" and not each.seconds for each in commit.outcomes)
        for state, count in (Counter(states) - Counter(delayed=unstarted)).items():
            self.outcomes[worker, "retried" if state == "delayed" else state] += count
        return _standing(member, commit.revision)

    def scan(self, worker: str, step: ScanStep) -> ScanAnswer:
        uploads = custody.keys_of(copied.content for copied in step.copied)
        self._ledger.blobs.flush(uploads)
        with self._ledger.write() as tx:
            current = outcomes.fenced(tx.sql, worker, {step.id: step.run})
            is_scan = bool(current) and current[0].trigger == tasks.SCAN
            answer = scans.store(tx, current[0], step, uploads) if is_scan else None
            custody.discard_unused(tx, uploads)
        if answer is None:
            raise Gone("This scan was replaced or removed. Drop its task.")
        return answer

    def element(self, oid: str) -> Element:
        with self._ledger.read() as sql:
            return views(sql, Element, [element_named(sql, oid)])[0]

    def small_contents(self, refs: list[str]) -> dict[str, bytes]:
        if len(refs) > MAX_SMALL_CONTENTS:
            raise InvalidInput(f"Ask for at most {MAX_SMALL_CONTENTS} contents at a time.")
        return self._ledger.small_contents([ref for ref in refs if "\0" not in ref])

    def reserve(self, reservation: Reservation) -> list[str]:
        if not 1 <= reservation.count <= MAX_RESERVED_KEYS:
            raise InvalidInput(f"Reserve from 1 to {MAX_RESERVED_KEYS} keys at a time.")
        owner = parse_tick(reservation.oid, "oid") if reservation.oid else custody.SCAN
        with self._ledger.write() as tx:
            if reservation.oid:
                element_named(tx.sql, reservation.oid)  # Nothing is uploaded for what is already gone.
            return custody.reserve(tx, owner, reservation.count)


def _standing(member: Member | None, revision: str) -> Standing:
    if member is None or member.registration is None:
        return Standing(active=False)
    return Standing(active=member.takes_work and member.registration.revision == revision)


def _remember_time(tx: Transaction, worker: str, seconds: list[float]) -> None:
    mean = min(max(sum(seconds) / len(seconds), 0), 1e6)
    weight = min(1, len(seconds) / _TIMES_REMEMBERED + 0.2)
    tx.sql.run(
        "UPDATE tallies SET seconds = coalesce(seconds * ? + ?, ?) WHERE batch = 0 AND worker = ?",
        *(1.0 - weight, mean * weight, float(mean), worker),
    )
