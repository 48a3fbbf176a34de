"""Deletes blobs that no element names."""

from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.rows import TICKS_PER_SECOND, now
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.writes import custody

_AT_ONCE = 500
_CLOCK_SLACK = 600 * TICKS_PER_SECOND  # Another replica may still honour a reservation that has ended here.


def delete_garbage(ledger: Ledger) -> bool:
    """Deletes some blobs that were let go or whose reservation ran out. Returns whether there were any."""
    with ledger.read() as sql:
        keys = sql.column("SELECT ref FROM loose_blobs WHERE due < ? LIMIT ?", now() - _CLOCK_SLACK, _AT_ONCE)
    if keys:
        ledger.blobs.delete(keys)
        with ledger.write() as tx:
            tx.sql.run("DELETE FROM loose_blobs WHERE ref IN ?", keys)
    return bool(keys)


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
