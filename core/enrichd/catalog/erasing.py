"""Carries out a confirmed erasure in short steps. After a crash it starts over, and each step allows that."""

from collections.abc import Iterator

import msgspec

from enrichd.catalog import erasures, scans, sweep
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.planning import Plan
from enrichd.catalog.storage import residue, segments
from enrichd.catalog.storage.rows import Row, descendants_of, elements_by_oid, tasks_where
from enrichd.catalog.storage.sql import to_json
from enrichd.catalog.writes import removal, tasks, tombstones
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.wire.elements import Element

_ELEMENTS_AT_ONCE = 100
_CHANGES_AT_ONCE = 100_000
_CAUSE = Cause("bulk")


def running(ledger: Ledger) -> list[int]:
    with ledger.read() as sql:
        return sql.column("SELECT id FROM erasures WHERE state = 'running' ORDER BY id")


def remove_rows(ledger: Ledger, key: int) -> Iterator[None]:
    """Removes the plan's elements and every row that names them. It yields between transactions."""
    with ledger.read() as sql:
        plan = erasures.load(sql, key)[1]
    files = [item.oid for item in (*plan.originals, *plan.copies)]
    _find_earlier(ledger, key, plan, files)
    # Entities go first, while they are still referred to, so that they are erased and not merely dropped.
    oids = [item.oid for item in plan.entities] + files + plan.earlier
    for start in range(0, len(oids), _ELEMENTS_AT_ONCE):
        with ledger.write() as tx:
            _remove(tx, key, oids[start : start + _ELEMENTS_AT_ONCE])
        yield
    yield from _clear_feed(ledger, oids)


def clear_traces(ledger: Ledger) -> Iterator[None]:
    """Removes what deleted rows leave behind: their blobs, their terms in the index, and their bytes."""
    while sweep.delete_garbage(ledger):
        yield
    if not ledger.database.postgres:
        yield from segments.rewrite(ledger.database)
    yield from residue.clear(ledger.database)


def finish(ledger: Ledger, keys: list[int]) -> None:
    with ledger.write() as tx:
        tx.sql.run("UPDATE erasures SET state = 'done', finished = ? WHERE id IN ?", tx.tick(), keys)


def _find_earlier(ledger: Ledger, key: int, plan: Plan, files: list[int]) -> None:
    with ledger.read() as sql:
        paths = [row.path for row in elements_by_oid(sql, files).values()]
        earlier = sql.column(
            "SELECT DISTINCT root FROM changes c WHERE action = 'deleted' AND oid = root AND path IN ?", paths
        )
    if set(earlier) - set(plan.earlier):
        plan.earlier = sorted({*plan.earlier, *earlier})
        with ledger.write() as tx:
            tx.sql.run("UPDATE erasures SET plan = ? WHERE id = ?", to_json(plan), key)


def _remove(tx: Transaction, key: int, oids: list[int]) -> None:
    rows = list(elements_by_oid(tx.sql, oids).values())
    tombstones.bury(tx, key, rows)
    going = [*rows, *descendants_of(tx.sql, oids)]
    written_on = tx.sql.column(
        "SELECT oid FROM properties WHERE remote = 1 AND task IN (SELECT id FROM tasks WHERE oid IN ?)",
        [row.oid for row in going],
    )
    removal.remove(tx, rows, _CAUSE, erased=True)
    removal.remove_unreferenced(tx, _CAUSE, erased=True)
    # A queued message holds its element's properties, and a new run gets it scrubbed.
    for task in tasks_where(tx.sql, "oid IN ?", set(written_on) - tx.removed):
        if task.state == "pending":
            tasks.again(tx, task)
    # Only news of deletions is left, and it must lose its names.
    for task in tasks_where(tx.sql, "oid IN ?", oids):
        if task.worker not in tx.roster.members:
            tasks.drop(tx, [task])
            continue
        told = msgspec.json.decode(task.payload or "", type=Element)
        task.payload = to_json(Element(told.oid, told.tstamp, told.kind, told.kind))
        tasks.again(tx, task, _CAUSE)
    _forget_problems(tx, [row for row in going if row.path and not row.maker])


def _forget_problems(tx: Transaction, rows: list[Row]) -> None:
    """A scan's problem may name an erased file as its subject, or as the owner of a path."""
    tx.sql.run(
        "DELETE FROM scan_problems WHERE digest IN ? OR reason IN ?",
        [tombstones.digest(tx, row.source) for row in rows if row.source],
        [scans.clash(row.path or "", row.source) for row in rows],
    )


def _clear_feed(ledger: Ledger, roots: list[int]) -> Iterator[None]:
    cursor = min(roots, default=None)
    while cursor is not None:
        with ledger.read() as sql:
            last = sql.value(
                "SELECT id FROM changes WHERE id > ? ORDER BY id LIMIT 1 OFFSET ?", cursor, _CHANGES_AT_ONCE
            )
            doomed = sql.column(
                "SELECT id FROM changes WHERE id > ? AND id <= ? AND root IN ? AND action != 'erased'",
                *(cursor, last or 2**62, roots),
            )
        if doomed:
            with ledger.write() as tx:
                tx.sql.run("DELETE FROM changes WHERE id IN ?", doomed)
        cursor = last
        yield
