"""Keeps the search index in step with elements."""

from collections.abc import Collection, Iterator
from typing import Any

from enrichd.catalog import terms
from enrichd.catalog.storage import fulltext
from enrichd.catalog.storage.rows import AWAITED, Row
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.names import storable

TEXT, PATH, TITLE, ENTITIES = "text", "path", "title", "entities"


def add(tx: Transaction, row: Row, field: str, text: str) -> None:
    for passage in terms.passages(terms.normalised(storable(text))):
        folded = terms.fold(passage)
        if folded and not folded.isspace():
            fulltext.add(tx.sql, tx.tick(), row.oid, row.root, field, folded, passage)


def add_path(tx: Transaction, row: Row) -> None:
    path = terms.normalised(row.path or "")
    folder, _, name = path.rpartition("/")
    folded = terms.fold(folder) + fulltext.NAME_MARK + terms.fold(name)
    fulltext.add(tx.sql, tx.tick(), row.oid, row.root, PATH, folded, path)


def is_searchable_text(row: Row) -> bool:
    return row.parent is not None and row.mime_type == "text/plain" and row.typing != AWAITED


def add_text(tx: Transaction, row: Row, data: bytes | None, cause: Cause) -> None:
    """Indexes a derived text now if its bytes are at hand, and otherwise in slices that stall no writer."""
    if data is None:
        tasks.want(
            tx, row.oid, tasks.INDEXER, tasks.CONTENT, Cause("bulk", cause.batch, 0, cause.writer), "0"
        )
    else:
        add(tx, row, TEXT, data.decode(errors="replace"))


def remove(tx: Transaction, oids: Collection[int], field: str | None = None) -> None:
    if field is None:
        fulltext.remove(tx.sql, "oid IN ?", list(oids))
    else:
        fulltext.remove(tx.sql, "oid IN ? AND field = ?", list(oids), field)


def text_in(value: Any) -> str:
    """The strings in a property's value."""
    return value if isinstance(value, str) else ", ".join(_strings(value))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
