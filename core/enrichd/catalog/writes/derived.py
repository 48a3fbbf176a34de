"""Makes an element's derived files equal to what its task returned."""

import mimetypes
from collections.abc import Sequence
from functools import lru_cache

from enrichd.catalog.storage.rows import GIVEN, Row, TaskRow, elements_where
from enrichd.catalog.writes import files, removal, tombstones
from enrichd.catalog.writes.properties import Edits
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.wire.tasks import DerivedFile

# Where the system's table has no answer, or one that differs between systems.
_EXTENSIONS = {
    "audio/mp4": "m4a",
    "audio/mpeg": "mp3",
    "audio/ogg": "ogg",
    "image/webp": "webp",
    "text/plain": "txt",
}

Made = tuple[TaskRow, Row, Sequence[DerivedFile], Cause]


def store(tx: Transaction, made: Sequence[Made], edits: Edits) -> None:
    erased = tombstones.erased_among(
        tx, (file.content.sha256 for _, _, outputs, _ in made for file in outputs)
    )
    children: dict[int, dict[tuple[str | None, int], Row]] = {source.oid: {} for _, source, _, _ in made}
    for child in elements_where(tx.sql, "parent IN ? AND maker = ?", children, made[0][0].worker):
        children[child.parent or 0][child.dtype, child.ordinal] = child
    paths = [
        files.derived_name(_stem(source, file), _extension(file))
        for _, source, outputs, _ in made
        for file in outputs
    ]
    taken = set(tx.sql.column("SELECT path FROM elements WHERE path IN ?", paths))
    unused_paths = iter(paths)
    for task, source, outputs, cause in made:
        existing = children[source.oid]
        if existing:
            wanted = {(file.dtype, file.index) for file in outputs if file.content.sha256 not in erased}
            dropped = [key for key, row in existing.items() if row.task == task.id and key not in wanted]
            removal.remove_made(tx, [existing.pop(key) for key in dropped], cause)
        for file in outputs:
            path = next(unused_paths)
            if file.content.sha256 in erased:
                continue
            if row := existing.get((file.dtype, file.index)):
                _update(tx, row, task, file, cause)
            else:
                if path in taken:
                    path = files.free_name(tx, _stem(source, file), _extension(file))
                taken.add(path)
                row = existing[file.dtype, file.index] = files.draft(tx, path, source, file.dtype)
                row.ordinal, row.preview, row.task = file.index, int(file.preview), task.id
                row.maker, row.makers = task.worker, f"{source.makers}{task.worker},"
                files.create(tx, row, file.content, file.mime_type, cause)
            if file.properties:
                edits.set(row.oid, file.properties, cause, task)


def _update(tx: Transaction, row: Row, task: TaskRow, file: DerivedFile, cause: Cause) -> None:
    given = row.mime_type if row.typing == GIVEN else None
    if (row.sha256, given, row.preview) != (file.content.sha256, file.mime_type, file.preview):
        if given != file.mime_type:  # The name's extension follows the type.
            stem = (row.path or "").rpartition(".")[0]
            if row.path != f"{stem}.{_extension(file)}":
                row.path = files.free_name(tx, stem, _extension(file))
        row.preview, row.task = int(file.preview), task.id
        files.replace(tx, row, file.content, file.mime_type, cause)
    elif row.task != task.id:
        row.task = task.id
        tx.sql.run("UPDATE elements SET task = ? WHERE oid = ?", task.id, row.oid)


def _stem(source: Row, file: DerivedFile) -> str:
    return f"{source.path}.{file.dtype}.{file.index}" if file.index else f"{source.path}.{file.dtype}"


def _extension(file: DerivedFile) -> str:
    if not file.extension:
        return _usual_extension(file.mime_type)
    given = file.extension.removeprefix(".").lower()
    return (
        given
        if given.isascii() and given.isalnum() and len(given) <= 12
        else _usual_extension(file.mime_type)
    )


@lru_cache(maxsize=256)
def _usual_extension(mime_type: str | None) -> str:
    return _EXTENSIONS.get(mime_type or "") or (mimetypes.guess_extension(mime_type or "") or ".bin")[1:]
