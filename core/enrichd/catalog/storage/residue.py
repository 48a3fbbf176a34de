"""Clears the bytes that deleted rows leave in the database's own files.

SQLite's `secure_delete` zeroes a row where it last stood. When a b-tree page is rebuilt, though, older copies
of its rows stay in the page's unallocated middle, and only VACUUM would remove those, stopping all writes for
as long as it takes to copy the database. So that middle is zeroed here, in place. No reader looks at it, and a
torn write changes nothing else.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

from enrichd.catalog.storage import schema
from enrichd.catalog.storage.database import Database
from enrichd.catalog.storage.sql import Sql, insert_into

_PERSONAL_TABLES = (
    "elements",
    "contents",
    "properties",
    "mentions",
    "passages",
    "changes",
    "tasks",
    "scan_problems",
)

# From SQLite's file format: the header's size for each type of b-tree page, and the log's own headers.
_PAGE_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
# Other pages start with a page number, which below this many pages cannot be taken for a type.
_UNAMBIGUOUS_PAGES = 2 << 24
_PAGES_AT_ONCE = 1024


def clear(database: Database) -> Iterator[None]:
    """Yields wherever other writers may take a turn."""
    if database.postgres:
        _vacuum(database)
        return
    with database.maintenance() as sql:
        usual_checkpoint, size = sql.value("PRAGMA wal_autocheckpoint"), sql.value("PRAGMA page_size")
        if sql.value("PRAGMA page_count") >= _UNAMBIGUOUS_PAGES // 2:
            _rebuild(sql)
            size = 0
        sql.run("PRAGMA wal_autocheckpoint = 0")
    try:
        yield from _empty_log(database, size)
        if size:
            # With no checkpoints the file stands still, while writes go on in the log.
            file = database.raw_file()
            for first in range(1, os.fstat(file).st_size // size, _PAGES_AT_ONCE):
                _zero_slack(file, size, first, _PAGES_AT_ONCE)
                yield
            os.fsync(file)
            yield from _empty_log(database, size)
            os.fsync(file)
    finally:
        with database.maintenance() as sql:
            sql.run(f"PRAGMA wal_autocheckpoint = {usual_checkpoint}")


def _vacuum(database: Database) -> None:
    """PostgreSQL's statistics hold sample values, such as paths and words, until they are gathered anew."""
    with database.unlocked() as sql:
        sql.run(f"VACUUM (INDEX_CLEANUP ON, ANALYZE) {', '.join(_PERSONAL_TABLES)}")
        emptied = [table for table in _PERSONAL_TABLES if not sql.rows(f"SELECT 1 FROM {table} LIMIT 1")]
        sampled = sql.column(
            "SELECT DISTINCT tablename FROM pg_stats WHERE schemaname = current_schema() "
            "AND tablename::text IN ? AND (most_common_vals IS NOT NULL OR histogram_bounds IS NOT NULL "
            "OR most_common_elems IS NOT NULL)",
            emptied,
        )
    for (
        table
    ) in sampled:  # ANALYZE leaves an empty table's alone, so it is shown a row that no one else sees.
        with database.write() as sql:
            columns = schema.columns(sql, table)
            row = sql.value(f"{insert_into(table, columns)} RETURNING ctid", *["0"] * len(columns))
            sql.run(f"ANALYZE {table}")
            sql.run(f"DELETE FROM {table} WHERE ctid = ?", row)


def _rebuild(sql: Sql) -> None:
    """VACUUM makes its copy of the database wherever temporary tables go, which is otherwise memory."""
    usual = sql.value("PRAGMA temp_store")
    sql.run("PRAGMA temp_store = FILE")
    try:
        sql.run("VACUUM")
    finally:
        sql.run(f"PRAGMA temp_store = {usual}")


def _empty_log(database: Database, size: int) -> Iterator[None]:
    """The log holds earlier images of pages, and its latest ones carry their slack back into the file."""
    log, pages = Path(f"{database.engine.url.database}-wal"), set[int]()
    while True:
        with database.maintenance() as sql:
            pages |= _logged_pages(log, size) if size else set()
            if _checkpoint(sql):
                for page in pages - {0}:
                    _zero_slack(database.raw_file(), size, page, 1)
                sql.run("PRAGMA shrink_memory")  # Cached pages would bring their slack back.
                return
        yield


def _checkpoint(sql: Sql) -> bool:
    """A long reader makes it fail soon, so that writers are not kept waiting behind both."""
    usual = sql.value("PRAGMA busy_timeout")
    sql.run("PRAGMA busy_timeout = 100")
    try:
        return not sql.value("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        sql.run(f"PRAGMA busy_timeout = {usual}")


def _logged_pages(log: Path, size: int) -> set[int]:
    """Counted from 0. Frames left from before the log's last restart only add needless pages."""
    with log.open("rb", buffering=0) as stream:
        frames = range(_LOG_HEADER_BYTES, log.stat().st_size, _FRAME_HEADER_BYTES + size)
        return {max(0, int.from_bytes(os.pread(stream.fileno(), 4, frame)) - 1) for frame in frames}


def _zero_slack(file: int, size: int, first: int, count: int) -> None:
    data = os.pread(file, count * size, first * size)
    for page in range(0, len(data), size):
        start, end = slack(data, page)
        if data.count(0, start, end) < end - start:
            os.pwrite(file, bytes(end - start), first * size + start)


def slack(data: bytes, page: int) -> tuple[int, int]:
    """Where the page at this offset has unallocated bytes: between its cell pointers and its cells."""
    header = _PAGE_HEADER_BYTES.get(data[page])
    if header is None:
        return page, page
    cells, content = struct.unpack_from(">HH", data, page + 3)
    start = page + header + 2 * cells
    return start, max(start, page + content)
