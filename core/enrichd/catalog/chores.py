"""The catalog's own work. Each chore does one short slice and says whether there was any."""

from enrichd.catalog import backfill, progress, sweep
from enrichd.catalog.feed import Feed
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.rows import TICKS_PER_SECOND, elements_by_oid, now, tasks_where
from enrichd.catalog.writes import index, outcomes, tasks
from enrichd.errors import NotFound
from enrichd.queue import pipe_channel
from enrichd.wire.control import STANDING_SCANNER

_TEXT_SLICE_BYTES = 512 * 1024
_TEXT_OVERLAP_BYTES = 1024
_DAY = 86400 * TICKS_PER_SECOND
_PLAN_LIFE, _SUBMITTED_BATCH_LIFE = 7 * _DAY, 30 * _DAY


def keep_tasks_moving(ledger: Ledger) -> bool:
    """Retries that are due, backfills, removed workers, claimed pipes and batches."""
    with ledger.read() as sql:
        members = ledger.roster(sql).members.values()
        busy = set(sql.column("SELECT worker FROM tallies WHERE batch = 0 AND pending + delayed > 0"))
        retry = sql.value("SELECT 1 FROM tasks WHERE state = 'delayed' AND due <= ? LIMIT 1", now())
    if retry:
        with ledger.write() as tx:
            for task in tasks_where(tx.sql, "state = 'delayed' AND due <= ? LIMIT ?", now(), backfill.SLICE):
                tasks.again(tx, task)
    worked = bool(retry)
    for member in members:
        pipe = member.declaration.pipe
        if member.removed or member.backfilling or (pipe and pipe_channel(pipe) in busy):
            worked = True
            with ledger.write() as tx:
                backfill.dismiss(ledger, tx, member.name)
                backfill.backfill(ledger, tx, member.name)
                if pipe:
                    backfill.hand_over(tx, pipe)
    return progress.advance(ledger) or worked


def index_long_text(ledger: Ledger) -> bool:
    """Indexes the next slice of a long text. Its task then goes to the back, so that texts take turns."""
    with ledger.read() as sql:
        waiting = tasks_where(
            sql, "state = 'pending' AND worker = ? ORDER BY lane, run LIMIT 1", tasks.INDEXER
        )
        if not waiting:
            return False
        row = elements_by_oid(sql, [waiting[0].oid])[waiting[0].oid]
    start = int(waiting[0].payload or 0)
    end = min(start + _TEXT_SLICE_BYTES, row.size or 0)
    try:
        data = b"".join(ledger.read_content(row.ref or "", start, end)) if end > start else b""
    except NotFound:
        data = None
    with ledger.write() as tx:
        for task in outcomes.fenced(tx.sql, tasks.INDEXER, {waiting[0].id: waiting[0].run}):
            if data is None:
                tasks.halt(tx, task, "failed", "The text's blob is missing. Run `enrichd verify`.")
            elif end == row.size:
                index.add(tx, row, index.TEXT, data.decode(errors="ignore"))
                tasks.finish(tx, [task], "done", None, wrote=False)
            else:
                index.add(tx, row, index.TEXT, data[: _word_start(data, len(data))].decode(errors="ignore"))
                task.payload = str(start + _word_start(data, len(data) - _TEXT_OVERLAP_BYTES))
                tasks.again(tx, task)
    return True


def _word_start(data: bytes, position: int) -> int:
    """The nearest start of a word before `position`, if there is one close by."""
    reach = position - _TEXT_OVERLAP_BYTES // 4
    return max(data.rfind(b" ", reach, position), data.rfind(b"\n", reach, position)) + 1 or position


def tidy(ledger: Ledger) -> bool:
    """Retention: old changes, lapsed plans, long-ended submitted batches, and blobs that nothing names."""
    Feed(ledger).prune()
    with ledger.write() as tx:
        tx.sql.run("DELETE FROM erasures WHERE state = 'planned' AND id < ?", now() - _PLAN_LIFE)
        ended = tx.sql.column(
            "DELETE FROM batches WHERE scanner = ? AND finished < ? RETURNING id",
            STANDING_SCANNER,
            now() - _SUBMITTED_BATCH_LIFE,
        )
        for table in ("sightings", "scan_problems"):
            tx.sql.run(f"DELETE FROM {table} WHERE batch IN ?", ended)
        tx.sql.run("DELETE FROM tallies WHERE batch != 0 AND batch NOT IN (SELECT id FROM batches)")
    sweep.delete_orphans(ledger)
    return False
