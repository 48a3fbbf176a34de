"""Deletes blobs that no element names."""

import time

from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.rows import TICKS_PER_SECOND, now
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.writes import custody

_AT_ONCE = 500
_CLOCK_SLACK = 600 * TICKS_PER_SECOND  # Another replica may still honour a reservation that has ended here.
_UPLOAD_TIME = 3600 * TICKS_PER_SECOND
_BACKUP_POLL_SECONDS = 0.25


def delete_garbage(ledger: Ledger) -> bool:
    """Deletes some blobs that were let go or whose reservation ran out. Returns whether there were any."""
    with ledger.read() as sql:
        keys = sql.column("SELECT ref FROM loose_blobs WHERE due < ? LIMIT ?", now() - _CLOCK_SLACK, _AT_ONCE)
    if not keys:
        return False
    # A backup that begins after this check has a snapshot that names none of the keys.
    if ledger.database.is_backing_up():
        time.sleep(_BACKUP_POLL_SECONDS)
        return True
    ledger.blobs.delete(keys)
    recent = [key for key in keys if custody.reserved_at(key) > now() - _UPLOAD_TIME]
    with ledger.write() as tx:
        # A task that lost its element may still be uploading, so its keys stay for another look.
        awaited = tx.sql.column(
            "UPDATE loose_blobs SET due = ? WHERE ref IN ? AND owner > 0 RETURNING ref", now(), recent
        )
        tx.sql.run("DELETE FROM loose_blobs WHERE ref IN ?", set(keys) - set(awaited))
    return True


def hasten_second_looks(ledger: Ledger) -> None:
    """Makes the keys that await another look due now."""
    with ledger.write() as tx:
        tx.sql.run("UPDATE loose_blobs SET due = 0 WHERE due > 0 AND due <= ? AND owner > 0", now())


def unaccounted(sql: Sql, keys: list[str]) -> list[str]:
    """Of keys that were listed before this snapshot, those that the catalog knows nothing of."""
    known = sql.column(
        "SELECT ref FROM elements WHERE ref IN ? UNION ALL SELECT ref FROM loose_blobs WHERE ref IN ?",
        keys,
        keys,
    )
    return sorted({key for key in keys if custody.REF.fullmatch(key)} - set(known))


def delete_orphans(ledger: Ledger) -> int:
    """Lists the whole store, for blobs that a worker finished uploading after their reservation was swept.

    Only keys from this catalog's lifetime count, so a new database never empties an older one's store.
    """
    deleted = 0
    for keys in ledger.blobs.keys():  # noqa: SIM118
        with ledger.read() as sql:
            born = sql.value("SELECT born FROM meta")
            orphans = [key for key in unaccounted(sql, keys) if custody.reserved_at(key) >= born]
        if orphans:
            ledger.blobs.delete(orphans)
            deleted += len(orphans)
    return deleted
