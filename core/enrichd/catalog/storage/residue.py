"""Clears the bytes that deleted rows leave in the database's own files."""

from collections.abc import Iterator

from enrichd.catalog.storage.database import Database

_PERSONAL_TABLES = "elements, contents, properties, mentions, passages, changes, tasks, scan_problems"


def clear(database: Database) -> Iterator[None]:
    if database.postgres:
        with database.unlocked() as sql:
            sql.run(f"VACUUM (INDEX_CLEANUP ON) {_PERSONAL_TABLES}")
        return
    while not _truncate_log(database):
        yield


def _truncate_log(database: Database) -> bool:
    """The write-ahead log holds earlier images of pages. A reader in the way makes this fail, not wait long."""
    with database.maintenance() as sql:
        sql.run("PRAGMA busy_timeout = 300")
        try:
            return not sql.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            sql.run("PRAGMA busy_timeout = 30000")
