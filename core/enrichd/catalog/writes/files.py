"""Creates files, gives them new content, and settles their type and concept."""

import itertools
import mimetypes
from collections.abc import Collection

import msgspec

from enrichd.catalog.storage.rows import AWAITED, GIVEN, SETTLED, Row, elements_where
from enrichd.catalog.writes import custody, graph, index, notices, removal, tasks
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.names import MAX_PATH_BYTES
from enrichd.wire.tasks import Content

UNKNOWN_TYPE = "application/octet-stream"
_LONGEST_STEM_BYTES = MAX_PATH_BYTES - 200

_UPDATE = (
    f"UPDATE elements SET {', '.join(f'{name} = ?' for name in Row.__struct_fields__[1:])} WHERE oid = ?"
)


def guessed_type(path: str) -> str:
    if not mimetypes.inited:
        mimetypes.init()
    return mimetypes.types_map.get(path[path.rfind(".") :].lower(), UNKNOWN_TYPE)


def draft(tx: Transaction, path: str, parent: Row | None = None, dtype: str | None = None) -> Row:
    oid = tx.tick()
    if parent is None:
        return Row(oid, oid, oid, path=path)
    return Row(
        oid,
        oid,
        parent.root,
        path=path,
        parent=parent.oid,
        parent_tstamp=parent.tstamp,
        dtype=dtype,
        makers=parent.makers,
    )


def create(tx: Transaction, row: Row, content: Content, mime_type: str | None, cause: Cause) -> None:
    """Stores a drafted file, whose path must be free."""
    _fill(tx, row, content, mime_type, cause)
    tx.sql.later(graph.INSERT_ELEMENT, msgspec.structs.astuple(row))
    if not row.maker:
        index.add_path(tx, row)
    notices.created(tx, row, cause)


def replace(tx: Transaction, row: Row, content: Content, mime_type: str | None, cause: Cause) -> None:
    """New content drops what workers made from the old. What people attached stays."""
    earlier = removal.tasks_on(tx, [row.oid])
    removal.retract(tx, earlier, cause)
    custody.discard(tx, [row])
    index.remove(tx, [row.oid], index.TEXT)
    row.tstamp, row.concept = tx.tick(), "file"
    _fill(tx, row, content, mime_type, cause)
    tx.sql.run(_UPDATE, *msgspec.structs.astuple(row)[1:], row.oid)
    tx.log("updated", row, cause)
    routes = tx.roster.routes_for(row)
    notices.offer(tx, row, routes, cause)
    for task in earlier:  # A worker that takes only new files is still owed one that it has not had.
        is_owed = task.trigger == tasks.CONTENT and task.state in tasks.UNFINISHED
        if is_owed and any(route.worker == task.worker for route in routes):
            tasks.want(tx, row.oid, task.worker, tasks.CONTENT, cause)


def _fill(tx: Transaction, row: Row, content: Content, mime_type: str | None, cause: Cause) -> None:
    custody.adopt(tx, row, content)
    row.batch, row.mime_type = cause.batch, mime_type or guessed_type(row.path or "")
    # The maker of a derived file knows its type. For an original, a writer's type is only a hint.
    row.typing = GIVEN if mime_type and row.parent else AWAITED
    if row.typing == AWAITED and not has_typer(tx, row):
        row.typing = SETTLED
    if index.is_searchable_text(row):
        index.add_text(tx, row, None if content.key else content.data or b"", cause)


def has_typer(tx: Transaction, row: Row) -> bool:
    return any(
        route.settles_type and route.wants_version(row) and not route.handles.properties
        for route in tx.roster.routes_for(row)
    )


def classify(tx: Transaction, row: Row, mime_type: str | None, concept: str | None, cause: Cause) -> None:
    """Sets a type, which ends the wait for one, or a concept, and routes the element to its new workers."""
    old = msgspec.structs.replace(row)
    row.concept = concept or row.concept
    if mime_type:
        row.mime_type, row.typing = mime_type, max(row.typing, SETTLED)
    if row == old:
        return
    tx.sql.later(
        "UPDATE elements SET mime_type = ?, typing = ?, concept = ? WHERE oid = ?",
        (row.mime_type, row.typing, row.concept, row.oid),
    )
    retyped = row.mime_type != old.mime_type
    if retyped or row.concept != old.concept:
        tx.log("classified", row, cause)
    before, after = tx.roster.routes_for(old), tx.roster.routes_for(row)
    if retyped and old.typing != AWAITED:
        # Workers ran on a wrong guess. Those with side effects cannot take anything back, and do not repeat.
        before = [r for r in before if not r.handles.mime_types or r.side_effects or r.worker == cause.writer]
        misled = {route.worker for route in tx.roster.routes_for(old) if route not in before}
        removal.retract(
            tx, [task for task in removal.tasks_on(tx, [row.oid]) if task.worker in misled], cause
        )
    if index.is_searchable_text(row) and not index.is_searchable_text(old):
        index.add_text(tx, row, None, cause)
    elif index.is_searchable_text(old) and not index.is_searchable_text(row):
        index.remove(tx, [row.oid], index.TEXT)
        tasks.drop(tx, [task for task in removal.tasks_on(tx, [row.oid]) if task.worker == tasks.INDEXER])
    notices.offer(tx, row, (r for r in after if r not in before and r.worker != cause.writer), cause)


def derived_name(stem: str, extension: str, number: int = 1) -> str:
    """A derived file's name. It takes a later number when that one is in use."""
    if len(stem) > _LONGEST_STEM_BYTES // 4:
        stem = stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    return f"{stem}.{extension}" if number == 1 else f"{stem}-{number}.{extension}"


def free_name(tx: Transaction, stem: str, extension: str, claimed: Collection[str] = ()) -> str:
    names = (derived_name(stem, extension, number) for number in itertools.count(1))
    return next(
        name for name in names if name not in claimed and not elements_where(tx.sql, "path = ?", name)
    )


def make_way(tx: Transaction, path: str, cause: Cause, claimed: Collection[str] = ()) -> None:
    """Renames the worker's file at `path`, because a real file always wins."""
    for row in elements_where(tx.sql, "path = ?", path):
        stem, _, extension = path.rpartition(".")
        row.path = free_name(tx, stem, extension, claimed)
        tx.sql.run("UPDATE elements SET path = ? WHERE oid = ?", row.path, row.oid)
        tx.log("updated", row, cause)
