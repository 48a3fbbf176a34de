"""Removes elements, and takes back what tasks wrote."""

from collections.abc import Sequence

from enrichd.catalog.storage.rows import PERSON, Row, TaskRow, descendants_of, elements_where, tasks_where
from enrichd.catalog.writes import custody, graph, index, notices, tasks
from enrichd.catalog.writes.properties import Edits
from enrichd.catalog.writes.transaction import Cause, Transaction

# A relationship that only an entity's own tasks made is no reason to keep that entity.
_NOT_ITS_OWN = (
    "(EXISTS (SELECT 1 FROM claims c WHERE c.oid = r.oid AND c.claimant != elements.oid) "
    f"OR EXISTS (SELECT 1 FROM properties p WHERE p.oid = r.oid AND p.task = {PERSON}))"
)


def remove(tx: Transaction, tops: Sequence[Row], cause: Cause, *, erased: bool = False) -> None:
    """Removes elements with all their descendants and relationships."""
    _delete(tx, [*tops, *descendants_of(tx.sql, [row.oid for row in tops])], cause, erased)


def remove_made(tx: Transaction, tops: Sequence[Row], cause: Cause) -> None:
    """Removes files that workers made. What people attached beneath them moves up to the surviving source."""
    doomed, level = list(tops), {row.oid: row for row in tops}
    while level:
        children, below = elements_where(tx.sql, "parent IN ?", level), {}
        for child in children:
            top = level[child.parent or 0]
            if child.maker:
                doomed.append(child)
                below[child.oid] = top
            else:
                tx.sql.later(
                    "UPDATE elements SET parent = ?, parent_tstamp = ? WHERE oid = ?",
                    (top.parent, top.parent_tstamp, child.oid),
                )
        level = below
    _delete(tx, doomed, cause, erased=False)


def retract(tx: Transaction, dropped: Sequence[TaskRow], cause: Cause) -> None:
    """Removes tasks together with their outputs."""
    tasks.drop(tx, dropped)
    wrote = [task for task in dropped if task.wrote]
    if not wrote:
        return
    ids, oids = [task.id for task in wrote], {task.oid for task in wrote} - tx.removed
    if oids:
        remove_made(tx, elements_where(tx.sql, "parent IN ? AND task IN ?", oids, ids), cause)
        graph.drop_mentions(tx, oids, ids)
    tx.unreferenced.update(tx.sql.column("DELETE FROM claims WHERE task IN ? RETURNING oid", ids))
    edits = Edits(tx)
    for task in wrote:
        edits.replace(task, cause)
    edits.apply({})


def tasks_on(tx: Transaction, oids: list[int]) -> list[TaskRow]:
    """The elements' tasks, less those that tell of earlier deletions and must still be delivered."""
    return [
        task for task in tasks_where(tx.sql, "oid IN ?", oids) if not task.trigger.startswith(tasks.DELETED)
    ]


def _delete(tx: Transaction, rows: Sequence[Row], cause: Cause, erased: bool) -> None:
    doomed = {row.oid: row for row in rows if row.oid not in tx.removed}
    if not doomed:
        return
    for end in ("start_oid", "end_oid"):
        doomed |= {row.oid: row for row in elements_where(tx.sql, f"{end} IN ?", doomed)}
    oids = list(doomed)
    tx.removed.update(oids)
    tx.unreferenced.update(end for row in doomed.values() for end in (row.start_oid, row.end_oid) if end)
    graph.drop_mentions(tx, oids)
    graph.unresolve(tx, [row.oid for row in doomed.values() if row.kind == "entity"])
    custody.discard(tx, doomed.values())
    index.remove(tx, oids)
    for table in ("elements", "properties", "claims", "sightings"):
        tx.sql.run(f"DELETE FROM {table} WHERE oid IN ?", oids)
    retract(tx, tasks_on(tx, oids), cause)
    for row in doomed.values():
        notices.deleted(tx, row, cause, erased=erased)


def remove_unreferenced(tx: Transaction, cause: Cause, *, erased: bool = False) -> None:
    """Removes entities and relationships that nothing names any more and that no person has written on."""
    while candidates := tx.unreferenced - tx.removed:
        tx.unreferenced = set()
        orphans = elements_where(
            tx.sql,
            "oid IN ? AND kind != 'file' "
            "AND NOT EXISTS (SELECT 1 FROM claims c WHERE c.oid = elements.oid) "
            "AND NOT EXISTS (SELECT 1 FROM mentions m WHERE m.entity = elements.oid) "
            f"AND NOT EXISTS (SELECT 1 FROM elements r WHERE r.start_oid = elements.oid AND {_NOT_ITS_OWN}) "
            f"AND NOT EXISTS (SELECT 1 FROM elements r WHERE r.end_oid = elements.oid AND {_NOT_ITS_OWN}) "
            f"AND NOT EXISTS (SELECT 1 FROM properties p WHERE p.oid = elements.oid AND p.task = {PERSON})",
            candidates,
        )
        _delete(tx, orphans, cause, erased)
