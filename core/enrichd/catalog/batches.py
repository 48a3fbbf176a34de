"""The desk for batches: declaring them, starting their scans, and saying what they wait for."""

import builtins
from pathlib import PurePosixPath
from typing import Any

import msgspec

from enrichd import caf, names
from enrichd.catalog import workers
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.routing import Roster
from enrichd.catalog.storage.rows import as_hex, as_time, tasks_where
from enrichd.catalog.storage.sql import Sql, to_json
from enrichd.catalog.views import paged
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.errors import InvalidInput, NotFound
from enrichd.queue import pipe_channel
from enrichd.wire import Page
from enrichd.wire.control import (
    INPUT_FOLDER_VARIABLE,
    STANDING_SCANNER,
    BatchDeclaration,
    BatchRequest,
    BatchStatus,
    ScanProblem,
    WorkerDeclaration,
    scanner_name,
)
from enrichd.wire.tasks import ScanOrder

# A batch's phases. After the last, it runs on until the work that it caused has ended.
SCANNING, PRUNING, SCANNED = "scanning", "pruning", "scanned"

_SCAN_ATTEMPTS = 10  # A scan resumes where it was killed, so more attempts cost little.
_PROBLEMS_SHOWN = 20
_SUBMITTED_LISTED = 100
_LONGEST_INTERVAL = 10 * 365 * 86400


class Batch(msgspec.Struct):
    id: int
    name: str
    scanner: str
    declaration: str
    state: Any
    phase: str
    scan: int
    ingested: int
    unchanged: int
    missing: int
    notes: str
    error: str | None
    next_scan: int | None
    finished: int | None

    @property
    def declared(self) -> BatchDeclaration:
        return msgspec.json.decode(self.declaration, type=BatchDeclaration)


def batches_where(sql: Sql, condition: str, *values: Any) -> list[Batch]:
    return [
        Batch(*row)
        for row in sql.rows(
            f"SELECT {', '.join(Batch.__struct_fields__)} FROM batches WHERE {condition}", *values
        )
    ]


class Batches:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def declare(self, name: str, declaration: BatchDeclaration) -> BatchStatus:
        """Declares the batch and its scanner. It scans when it is new, and when what it would do has changed."""
        scanner = names.check_token("batch name", scanner_name(names.check_token("batch name", name)))
        _check(declaration)
        with self._ledger.write() as tx:
            own = WorkerDeclaration(
                declaration.revision, max_attempts=_SCAN_ATTEMPTS, suspend=declaration.suspend
            )
            member = tx.roster.members.get(scanner)
            if member is None or member.removed or member.declaration != own:
                workers.declare(self._ledger, tx, scanner, own)
            batch = next(iter(batches_where(tx.sql, "name = ?", name)), None)
            if batch is None:
                _create(tx, tx.tick(), name, scanner, declaration)
            elif batch.declared != declaration:
                _amend(tx, batch, declaration)
        return self.get(name)

    def submit(self, request: BatchRequest, input_folder: str | None) -> BatchStatus:
        """Starts a CAF batch on the standing scanner."""
        caf.check_batch(request)
        if not input_folder:
            raise InvalidInput(
                f"No input folder is set, so there is nothing to scan. Start enrichd with {INPUT_FOLDER_VARIABLE}, "
                "or apply a GlobBatch."
            )
        folder = PurePosixPath(input_folder)
        declaration = BatchDeclaration(
            **msgspec.structs.asdict(request),
            source=str(folder),
            into=f"/{folder.name}",
            revision=STANDING_SCANNER,
        )
        with self._ledger.write() as tx:
            key = tx.tick()
            _create(tx, key, as_hex(key), STANDING_SCANNER, declaration)
        return self.get(as_hex(key))

    def remove(self, name: str) -> None:
        """Stops its scan and forgets it. Its files stay, and the work that they caused goes on."""
        with self._ledger.write() as tx:
            batch = _named(tx.sql, name)
            drop_scan_tasks(tx, batch)
            for table in ("sightings", "scan_problems"):
                tx.sql.run(f"DELETE FROM {table} WHERE batch = ?", batch.id)
            tx.sql.run("DELETE FROM batches WHERE id = ?", batch.id)
            if batch.scanner != STANDING_SCANNER:
                workers.remove(self._ledger, tx, batch.scanner)

    def get(self, name: str) -> BatchStatus:
        with self._ledger.read() as sql:
            return self._status(sql, _named(sql, name))

    def list(self, *, submitted: bool = True) -> builtins.list[BatchStatus]:
        """The declared batches, and the submitted ones that are running or among the latest."""
        with self._ledger.read() as sql:
            listed = batches_where(sql, "scanner != ? ORDER BY id", STANDING_SCANNER)
            if submitted:
                latest = "SELECT id FROM batches WHERE scanner = ? ORDER BY id DESC LIMIT ?"
                listed += batches_where(
                    sql,
                    f"scanner = ? AND (state = 'running' OR id IN ({latest})) ORDER BY id",
                    *(STANDING_SCANNER, STANDING_SCANNER, _SUBMITTED_LISTED),
                )
            return [self._status(sql, batch) for batch in listed]

    def ended_tasks(self) -> dict[str, int]:
        """How many of the tasks that each running batch caused have ended."""
        with self._ledger.read() as sql:
            rows = sql.rows(
                "SELECT b.name, sum(t.done + t.skipped + t.failed) FROM batches b "
                "JOIN tallies t ON t.batch = b.id WHERE b.state = 'running' GROUP BY b.name"
            )
        return {name: int(ended) for name, ended in rows}

    def problems(self, name: str, after: str | None = None, limit: int = 100) -> Page[ScanProblem]:
        with self._ledger.read() as sql:
            rows = paged(
                _problems(sql, _named(sql, name), after or "", limit + 1), limit, lambda last: str(last[0])
            )
        return Page([ScanProblem(*row[1:]) for row in rows.items], rows.next)

    def _status(self, sql: Sql, batch: Batch) -> BatchStatus:
        tallies = sql.rows("SELECT worker, pending + delayed, failed FROM tallies WHERE batch = ?", batch.id)
        problems = sql.rows(
            "SELECT kind, count(*), sum(matched) FROM scan_problems WHERE batch = ? GROUP BY kind", batch.id
        )
        refused = {kind: count for kind, count, _ in problems}
        busy = [worker for worker, unfinished, _ in tallies if unfinished]
        declared = batch.declared
        return BatchStatus(
            id=batch.name,
            state=batch.state,
            scanning=batch.phase == SCANNING,
            matched=batch.ingested + batch.unchanged + sum(int(matched) for _, _, matched in problems),
            ingested=batch.ingested,
            unchanged=batch.unchanged,
            missing=batch.missing,
            skipped=refused.get("skipped", 0),
            failed=refused.get("failed", 0) + sum(failed for _, _, failed in tallies),
            pending=sum(unfinished for _, unfinished, _ in tallies),
            waiting_for=self._obstacles(self._ledger.roster(sql), busy) if batch.state == "running" else [],
            error=batch.error,
            notes=msgspec.json.decode(batch.notes),
            problems=[ScanProblem(*row[1:]) for row in _problems(sql, batch, "", _PROBLEMS_SHOWN)],
            into=declared.into,
            rescan=declared.rescan,
            started_at=as_time(batch.scan),
            finished_at=as_time(batch.finished) if batch.finished else None,
        )

    def _obstacles(self, roster: Roster, busy: builtins.list[str]) -> builtins.list[str]:
        """What will not end by working alone."""
        obstacles = []
        for worker in dict.fromkeys([*busy, *unknown_workers(roster)]):
            member = roster.members.get(worker)
            if worker.startswith(pipe_channel("")):
                if worker not in self._ledger.read_pipes:
                    obstacles.append(f"pipe {worker.removeprefix(pipe_channel(''))} has no reader")
            elif member and member.suspended:
                obstacles.append(f"worker {worker} is suspended")
            elif worker != tasks.INDEXER and (member is None or not member.ready):
                cause = f" ({member.problem.reason})" if member and member.problem else ""
                obstacles.append(f"worker {worker} is not yet registered{cause}")
        return obstacles


def unknown_workers(roster: Roster) -> list[str]:
    """Workers that may want any batch's files, but have not yet said what they handle."""
    return [
        member.name
        for member in roster.present
        if member.registration is None
        and not member.declaration.pipe
        and not member.name.startswith((scanner_name(""), STANDING_SCANNER))
    ]


def start_scan(tx: Transaction, batch: Batch) -> None:
    drop_scan_tasks(tx, batch)
    tx.sql.run("DELETE FROM scan_problems WHERE batch = ?", batch.id)
    tx.sql.run(
        "UPDATE batches SET state = 'running', phase = ?, scan = ?, ingested = 0, unchanged = 0, missing = 0, "
        "notes = '[]', error = NULL, next_scan = NULL, finished = NULL WHERE id = ?",
        *(SCANNING, tx.tick(), batch.id),
    )
    add_scan_task(tx, batch, None)


def add_scan_task(tx: Transaction, batch: Batch, part: Any, delay: float = 0) -> None:
    order = to_json(ScanOrder(batch.declared.batch_definition, part))
    tasks.add(tx, tasks.NO_ELEMENT, batch.scanner, tasks.SCAN, Cause("bulk", batch.id), order, delay)


def drop_scan_tasks(tx: Transaction, batch: Batch) -> None:
    tasks.drop(tx, tasks_where(tx.sql, "oid = ? AND batch = ?", tasks.NO_ELEMENT, batch.id))


def _create(tx: Transaction, key: int, name: str, scanner: str, declaration: BatchDeclaration) -> None:
    tx.sql.run(
        "INSERT INTO batches (id, name, scanner, declaration, state, phase, scan, ingested, unchanged, missing, notes) "
        "VALUES (?, ?, ?, ?, 'running', ?, 0, 0, 0, 0, '[]')",
        *(key, name, scanner, to_json(declaration), SCANNING),
    )
    start_scan(tx, _named(tx.sql, name))


def _amend(tx: Transaction, batch: Batch, new: BatchDeclaration) -> None:
    old, batch.declaration = batch.declared, to_json(new)
    tx.sql.run("UPDATE batches SET declaration = ? WHERE id = ?", batch.declaration, batch.id)
    if (old.source, old.into, old.batch_definition) != (new.source, new.into, new.batch_definition):
        # Files outside the new selection are not missing, and `onMissing` must not delete them.
        tx.sql.run("DELETE FROM sightings WHERE batch = ?", batch.id)
    elif old.target_pipe != new.target_pipe:  # The new pipe has had nothing.
        tx.sql.run("UPDATE sightings SET tstamp = 0 WHERE batch = ?", batch.id)
    harmless: dict[str, Any] = {"suspend": new.suspend} | (
        {} if batch.state == "failed" else {"revision": new.revision}
    )
    if msgspec.structs.replace(old, **harmless) != new:
        start_scan(tx, batch)


def _check(declaration: BatchDeclaration) -> None:
    caf.check_batch(declaration)
    names.check_label("source", declaration.source, longest=4096)
    if declaration.into != "/":
        names.check_path(declaration.into)
    if declaration.interval_seconds is not None and not 0 < declaration.interval_seconds <= _LONGEST_INTERVAL:
        raise InvalidInput("The interval must be above zero and under ten years.")


def _named(sql: Sql, name: str) -> Batch:
    for batch in batches_where(sql, "name = ?", name):
        return batch
    raise NotFound(f"There is no batch {name!r}. `enrichd status` lists the batches.")


def _problems(sql: Sql, batch: Batch, after: str, limit: int) -> list[Any]:
    return sql.rows(
        "SELECT digest, path, kind, reason FROM scan_problems WHERE batch = ? AND digest > ? ORDER BY digest LIMIT ?",
        *(batch.id, after, limit),
    )
