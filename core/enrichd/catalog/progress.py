"""Moves batches on: ends their scans, deletes what went missing, completes them and scans again."""

from collections.abc import Callable

import msgspec

from enrichd.catalog.batches import (
    PRUNING,
    SCANNED,
    SCANNING,
    Batch,
    batches_where,
    drop_scan_tasks,
    start_scan,
    unknown_workers,
)
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.routing import Roster
from enrichd.catalog.storage.rows import TICKS_PER_SECOND, elements_by_oid, now
from enrichd.catalog.storage.sql import Sql, to_json
from enrichd.catalog.writes import custody, removal, tasks
from enrichd.catalog.writes.transaction import Cause, Transaction

_DELETED_AT_ONCE = 200

# A file behind a reported problem has the scan's number negated: it was not seen, and yet it is not missing.
_MISSING = "FROM sightings WHERE batch = ? AND abs(scan) != ?"

Step = Callable[[Transaction, Batch], None]


def advance(ledger: Ledger) -> bool:
    """Takes one step for each batch that can take one. Returns whether any could."""
    with ledger.read() as sql:
        roster = ledger.roster(sql)
        live = batches_where(sql, "state = 'running' OR next_scan <= ?", now())
        due = [batch.id for batch in live if _next_step(sql, roster, batch)]
    for key in due:
        with ledger.write() as tx:
            for batch in batches_where(tx.sql, "id = ?", key):
                if step := _next_step(tx.sql, tx.roster, batch):
                    step(tx, batch)
    return bool(due)


def _next_step(sql: Sql, roster: Roster, batch: Batch) -> Step | None:
    tallies = sql.rows("SELECT worker, pending + delayed, failed FROM tallies WHERE batch = ?", batch.id)
    if batch.phase == SCANNING:
        unfinished, failed = next((counts for worker, *counts in tallies if worker == batch.scanner), (0, 0))
        return None if unfinished else _fail if failed else _end_scan
    if batch.phase == PRUNING:
        return _delete_missing
    is_settled = not any(unfinished for _, unfinished, _ in tallies)
    roster_is_settled = not unknown_workers(roster) and not any(
        member.backfilling for member in roster.present
    )
    if batch.state == "running" and is_settled and roster_is_settled:
        return _complete
    if batch.next_scan and batch.next_scan <= now() and not batch.declared.suspend:
        return start_scan
    return None


def _fail(tx: Transaction, batch: Batch) -> None:
    error = tx.sql.value(
        "SELECT error FROM tasks WHERE oid = ? AND batch = ? ORDER BY id", tasks.NO_ELEMENT, batch.id
    )
    drop_scan_tasks(tx, batch)
    tx.sql.run(
        "UPDATE batches SET state = 'failed', error = ?, finished = ? WHERE id = ?",
        error,
        tx.tick(),
        batch.id,
    )
    _enter(tx, batch, SCANNED)


def _end_scan(tx: Transaction, batch: Batch) -> None:
    declared, notes = batch.declared, msgspec.json.decode(batch.notes)
    missing = tx.sql.value(f"SELECT count(*) {_MISSING}", batch.id, batch.scan)
    kinds = tx.sql.column("SELECT DISTINCT kind FROM scan_problems WHERE batch = ?", batch.id)
    is_empty = not batch.ingested and not batch.unchanged
    if is_empty and not kinds:
        notes.insert(0, f"The pattern {declared.batch_definition!r} matched no file.")
    deletes = missing and declared.on_missing == "Delete"
    if deletes and (is_empty or "failed" in kinds):
        notes.append(
            f"No missing file was deleted, because the scan {'found nothing' if is_empty else 'had errors'}."
        )
        deletes = False
    tx.sql.run("UPDATE batches SET missing = ?, notes = ? WHERE id = ?", missing, to_json(notes), batch.id)
    if deletes:
        tx.sql.run("UPDATE batches SET pruned = 0 WHERE id = ?", batch.id)
    _enter(tx, batch, PRUNING if deletes else SCANNED)


def _delete_missing(tx: Transaction, batch: Batch) -> None:
    """Each slice goes on from the last, or it would pass again over all the files that stay."""
    after = tx.sql.value("SELECT pruned FROM batches WHERE id = ?", batch.id)
    oids = tx.sql.column(
        f"SELECT oid {_MISSING} AND oid > ? ORDER BY oid LIMIT ?",
        batch.id,
        batch.scan,
        after,
        _DELETED_AT_ONCE,
    )
    tx.sql.run("UPDATE batches SET pruned = ? WHERE id = ?", max(oids, default=after), batch.id)
    removal.remove(tx, list(elements_by_oid(tx.sql, oids).values()), Cause("bulk", batch.id))
    if len(oids) < _DELETED_AT_ONCE:
        _enter(tx, batch, SCANNED)


def _enter(tx: Transaction, batch: Batch, phase: str) -> None:
    interval = batch.declared.interval_seconds
    next_scan = tx.tick() + int(interval * TICKS_PER_SECOND) if interval else None
    tx.sql.run("UPDATE batches SET phase = ?, next_scan = ? WHERE id = ?", phase, next_scan, batch.id)
    if not tx.sql.value("SELECT 1 FROM batches WHERE phase = ? LIMIT 1", SCANNING):
        custody.abandon(tx, custody.SCAN)


def _complete(tx: Transaction, batch: Batch) -> None:
    tx.sql.run("UPDATE batches SET state = 'complete', finished = ? WHERE id = ?", tx.tick(), batch.id)
