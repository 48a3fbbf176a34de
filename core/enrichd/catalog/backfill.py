"""Brings tasks in line with the roster, a slice at a time: for new revisions, removed workers and claimed pipes."""

from enrichd.catalog.ledger import Ledger
from enrichd.catalog.routing import Member
from enrichd.catalog.storage.rows import AWAITED, Row, TaskRow, elements_where, tasks_where
from enrichd.catalog.writes import files, notices, outcomes, tasks
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.queue import pipe_channel

SLICE = 4000
_REMOVED = "The worker was removed."
_NO_LONGER_HANDLED = "The worker no longer handles this element."


def backfill(ledger: Ledger, tx: Transaction, name: str) -> None:
    """Offers the worker the next slice of the elements that existed when it registered."""
    member = tx.roster.members.get(name)
    if member is None or not member.backfilling:
        return
    cursor, until, since = tx.sql.row(
        "SELECT backfill_at, backfill_until, backfill_since FROM workers WHERE name = ?", name
    )
    routed = (member.route and member.route.handles.kinds) or tx.sql.value(
        "SELECT 1 FROM tasks WHERE state = 'pending' AND worker = ? AND trigger = ? LIMIT 1",
        *(name, tasks.CONTENT),
    )
    rows = (
        elements_where(tx.sql, "oid > ? AND oid <= ? ORDER BY oid LIMIT ?", cursor, until, SLICE)
        if routed
        else []
    )
    if rows:
        _offer(tx, member, rows, since)
    if len(rows) == SLICE:
        tx.sql.run("UPDATE workers SET backfill_at = ? WHERE name = ?", rows[-1].oid, name)
        return
    if not member.side_effects:
        failed = tasks_where(
            tx.sql, "state = 'failed' AND worker = ? AND run <= ? LIMIT ?", name, until, SLICE
        )
        running = running_batches(tx)
        for task in failed:
            tasks.again(tx, task, Cause("bulk", task.batch if task.batch in running else 0))
        if len(failed) == SLICE:
            tx.sql.run("UPDATE workers SET backfill_at = ? WHERE name = ?", until, name)
            return
    tx.sql.run("UPDATE workers SET backfill_at = NULL, backfill_since = NULL WHERE name = ?", name)
    ledger.roster_changed(tx)


def running_batches(tx: Transaction) -> set[int]:
    return set(tx.sql.column("SELECT id FROM batches WHERE state = 'running'"))


def _offer(tx: Transaction, member: Member, rows: list[Row], since: int) -> None:
    assert member.registration
    route, span = member.route, (rows[0].oid, rows[-1].oid)
    policy = "Never" if member.side_effects else member.declaration.backfill
    known: dict[tuple[int, str], TaskRow] = {
        (task.oid, task.trigger): task
        for task in tasks_where(tx.sql, "oid BETWEEN ? AND ? AND worker = ?", *span, member.name)
    }
    written: dict[int, dict[str, int]] = {}
    if route and route.handles.properties:
        for oid, name, at in tx.sql.rows(
            "SELECT oid, name, max(written) FROM properties WHERE oid BETWEEN ? AND ? AND name IN ? GROUP BY oid, name",
            *(*span, route.handles.properties),
        ):
            written.setdefault(oid, {})[name] = at
    running, fitting = running_batches(tx), set()
    for row in rows:
        if row.typing == AWAITED and not files.has_typer(tx, row):  # The new revision gave that job up.
            files.classify(
                tx, row, row.mime_type, None, Cause("bulk", row.batch if row.batch in running else 0)
            )
        if route is None or route not in tx.roster.routes_for(row):
            continue
        fitting.add(row.oid)
        present = written.get(row.oid, {})
        for trigger in notices.triggers(route, row, present):
            task = known.get((row.oid, trigger))
            # What came between the declaration and the registration is new to the worker, whatever its policy.
            is_news = present.get(trigger.removeprefix(tasks.PROPERTY), row.tstamp) >= since
            if task is None or (task.state == "skipped" and task.version is None):
                due = is_news or policy != "Never"
            else:
                ended = task.state in ("done", "skipped")
                due = ended and policy == "Outdated" and task.version != member.registration.version
            if due:
                cause = Cause(
                    "live" if is_news and not row.batch else "bulk", row.batch if row.batch in running else 0
                )
                tasks.want(tx, row.oid, member.name, trigger, cause)
    for (oid, trigger), task in known.items():
        if (
            oid not in fitting
            and task.state in (*tasks.UNFINISHED, "failed")
            and trigger.startswith((tasks.CONTENT, tasks.PROPERTY))
        ):
            tasks.skip(tx, task, _NO_LONGER_HANDLED)


def _unfinished(tx: Transaction, worker: str) -> list[TaskRow]:
    return tasks_where(tx.sql, "state = 'pending' AND worker = ? LIMIT ?", worker, SLICE) or tasks_where(
        tx.sql, "state = 'delayed' AND worker = ? LIMIT ?", worker, SLICE
    )


def dismiss(ledger: Ledger, tx: Transaction, name: str) -> None:
    """Skips a slice of a removed worker's tasks, and forgets the worker once none is left."""
    member = tx.roster.members.get(name)
    if member is None or not member.removed:
        return
    unfinished = _unfinished(tx, name)
    tasks.drop(tx, [task for task in unfinished if task.trigger.startswith(tasks.DELETED)])
    for task in unfinished:
        if task.trigger == tasks.SCAN:  # A scan that is cut short must not pass for a whole one.
            tasks.halt(tx, task, "failed", _REMOVED)
        elif not tasks.is_passing(task):
            tasks.skip(tx, task, _REMOVED)
    outcomes.release_untyped(tx, member, unfinished)
    if not unfinished:
        tx.sql.run("DELETE FROM workers WHERE name = ?", name)
        ledger.roster_changed(tx)


def hand_over(tx: Transaction, pipe: str) -> None:
    """Gives a slice of a pipe's waiting messages to the worker that has come to read it."""
    reader = tx.roster.reader_of(pipe)
    if reader != pipe_channel(pipe):
        for task in _unfinished(tx, pipe_channel(pipe)):
            tasks.again(tx, task, worker=reader)
