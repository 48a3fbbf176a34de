"""The desk for looking into tasks and running them again."""

from collections import Counter

from enrichd.catalog import workers
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.routing import Member, Roster
from enrichd.catalog.selection import path_test
from enrichd.catalog.storage.rows import (
    Row,
    as_hex,
    as_time,
    elements_by_oid,
    parse_cursor,
    parse_tick,
    tasks_where,
)
from enrichd.catalog.views import paged
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.transaction import Cause
from enrichd.errors import InvalidInput
from enrichd.wire import Page
from enrichd.wire.control import Reprocess, Reprocessed, TaskState, TaskStatus

_SLICE = 4000
_FEW = 20  # So few tasks are someone's retry, which should not wait behind a bulk backlog.

# Each state is written out, as a partial index serves only a query that names its value.
_IN_STATE = {
    "pending": "t.id IN (SELECT id FROM tasks WHERE state = 'pending' "
    "UNION ALL SELECT id FROM tasks WHERE state = 'delayed')",
    "done": "t.state = 'done'",
    "skipped": "t.state = 'skipped'",
    "failed": "t.state = 'failed'",
}


class Tasks:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def list(
        self,
        *,
        state: TaskState | None = None,
        worker: str | None = None,
        oid: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[TaskStatus]:
        exact = {"t.worker = ?": worker, "t.oid = ?": parse_tick(oid, "oid") if oid else None}
        conditions = [condition for condition, value in exact.items() if value is not None]
        if state:
            conditions.append(
                "t.state IN ('pending', 'delayed')" if oid and state == "pending" else _IN_STATE[state]
            )
        with self._ledger.read() as sql:
            rows = sql.rows(
                "SELECT t.id, t.worker, t.oid, e.path, t.trigger, t.state, t.lane, t.attempts, t.error, "
                "t.traceback, t.run FROM tasks t LEFT JOIN elements e ON e.oid = t.oid "
                f"WHERE {' AND '.join([*conditions, 't.id > ?'])} "
                "ORDER BY t.id LIMIT ?",
                *(*(value for value in exact.values() if value is not None), parse_cursor(after), limit + 1),
            )
        statuses = [
            TaskStatus(
                as_hex(key),
                name,
                as_hex(element) if element else None,
                path,
                trigger,
                "pending" if stored == "delayed" else stored,
                lane,
                attempts,
                error,
                traceback,
                as_time(run),
            )
            for key, name, element, path, trigger, stored, lane, attempts, error, traceback, run in rows
        ]
        return paged(statuses, limit, lambda last: last.id)

    def reprocess(self, request: Reprocess) -> Reprocessed:
        if not (request.worker or request.task or request.path or request.failed or request.outdated):
            raise InvalidInput(
                "Say what to reprocess: a worker, a path, the failed tasks or the outdated ones."
            )
        on_path, counts = path_test(request.path), Counter[str]()
        only = parse_tick(request.task) if request.task else None
        cursor, last = (only - 1, only) if only is not None else (0, 2**62)
        with self._ledger.read() as sql:
            roster = self._ledger.roster(sql)
            versions = _eligible(roster, request)
            until = sql.value("SELECT clock FROM meta")
        ended = "t.state = 'failed'" if request.failed else "t.state IN ('done', 'skipped', 'failed')"
        while True:
            with self._ledger.read() as sql:
                rows = sql.rows(
                    "SELECT t.id, t.worker, t.version, e.path, t.oid, t.trigger "
                    "FROM tasks t LEFT JOIN elements e ON e.oid = t.oid "
                    f"WHERE {ended} AND t.id > ? AND t.id <= ? AND t.run <= ? AND t.worker IN ? "
                    "AND t.trigger != ? ORDER BY t.id LIMIT ?",
                    *(cursor, last, until, versions, tasks.SCAN, _SLICE),
                )
                asked = [
                    (key, worker, oid, trigger)
                    for key, worker, version, path, oid, trigger in rows
                    if on_path(path) and not (request.outdated and version == versions[worker])
                ]
                elements = elements_by_oid(sql, {oid for _, _, oid, _ in asked})
            chosen = {
                key: worker
                for key, worker, oid, trigger in asked
                if _still_handled(roster.members[worker], elements.get(oid), trigger)
            }
            counts.update(chosen.values())
            if chosen and not request.dry_run:
                with self._ledger.write() as tx:
                    for task in tasks_where(tx.sql, "id IN ? AND run <= ?", chosen, until):
                        tasks.again(tx, task, Cause("live" if counts.total() <= _FEW else "bulk"))
            if len(rows) < _SLICE:
                return Reprocessed(counts.total(), dict(counts), request.dry_run)
            cursor = rows[-1][0]

    def idle(self) -> bool:
        """Whether all work has ended: tasks, backfills, batches and erasures."""
        with self._ledger.read() as sql:
            return not any(
                member.backfilling for member in self._ledger.roster(sql).present
            ) and not sql.rows(
                "SELECT 1 FROM tallies WHERE batch = 0 AND pending + delayed > 0 "
                "UNION ALL SELECT 1 FROM batches WHERE state = 'running' "
                "UNION ALL SELECT 1 FROM erasures WHERE state = 'running'"
            )


def _still_handled(member: Member, row: Row | None, trigger: str) -> bool:
    """A worker's history stays when its `handles` narrow, and must not bring it what it has given up."""
    if trigger.startswith((tasks.DELETED, tasks.PIPE)):
        return True
    if member.route is None or row is None or not member.route.fits(row):
        return False
    watched = member.route.handles.properties
    return trigger in ([tasks.PROPERTY + name for name in watched] or [tasks.CONTENT])


def _eligible(roster: Roster, request: Reprocess) -> dict[str, str]:
    """The workers to consider, with their current versions. One with side effects must be asked for by name."""
    if request.worker:
        members = [workers.present(roster.members.get(request.worker), request.worker)]
    else:
        members = [member for member in roster.present if request.task or not member.side_effects]
    return {member.name: member.registration.version for member in members if member.registration}
