"""The tables that a backup holds, and reading them a page at a time on either database."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from enrichd.catalog.storage.sql import Sql


class Table(NamedTuple):
    key: tuple[str, ...]
    page: int = 1000
    """Rows read or written at once: fewer where a row can be large."""
    binary: tuple[str, ...] = ()


COPIED = {
    "meta": Table(("born",)),
    "elements": Table(("oid",)),
    "contents": Table(("oid",), 200, binary=("data",)),
    "properties": Table(("oid", "name", "task"), 100),
    "claims": Table(("oid", "task")),
    "mentions": Table(("id",)),
    "passages": Table(("id",), 200),
    "tasks": Table(("id",), 200),
    "tallies": Table(("batch", "worker")),
    "workers": Table(("name",)),
    "batches": Table(("id",)),
    "sightings": Table(("oid", "batch")),
    "scan_problems": Table(("batch", "digest")),
    "erasures": Table(("id",), 10),
    "tombstones": Table(("digest", "erasure")),
}
RECEIPTS = ("erasures", "tombstones")
# A restored catalog starts a new feed, and no upload to the old one can finish.
LEFT_BEHIND = ("changes", "loose_blobs")


def pages(sql: Sql, table: str, columns: Sequence[str]) -> Iterator[list[Any]]:
    """All rows, in the order of the table's key, which `columns` must include."""
    key, size, _ = COPIED[table]
    select, order = f"SELECT {', '.join(columns)} FROM {table}", f"ORDER BY {', '.join(key)} LIMIT {size}"
    after = f"({', '.join(key)}) > ({', '.join('?' * len(key))})"
    rows = sql.rows(f"{select} {order}")
    while rows:
        yield rows
        rows = sql.rows(f"{select} WHERE {after} {order}", *(rows[-1][columns.index(name)] for name in key))
