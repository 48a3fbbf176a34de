"""Accounts for every blob: reserved before its upload, adopted by a commit, or left for the sweep."""

import re
from collections.abc import Collection, Iterable

from enrichd.catalog.storage.rows import TICKS_PER_SECOND, Row, now
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.writes.transaction import Transaction
from enrichd.wire.tasks import Content

# The owner of a reservation is the element that it derives from, or one of these.
SCAN, UPLOAD = 0, -1
RESERVED_SECONDS = 24 * 3600

REF = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DISCARD = (
    "INSERT INTO loose_blobs (ref, owner, due) VALUES (?, 0, 0) ON CONFLICT (ref) DO UPDATE SET due = 0"
)


def keys_of(contents: Iterable[Content]) -> list[str]:
    return [content.key for content in contents if content.key and REF.fullmatch(content.key)]


def reserve(tx: Transaction, owner: int, count: int) -> list[str]:
    keys = [tx.new_ref() for _ in range(count)]
    for key in keys:
        tx.sql.later(
            "INSERT INTO loose_blobs (ref, owner, due) VALUES (?, ?, ?)",
            (key, owner, tx.clock + RESERVED_SECONDS * TICKS_PER_SECOND),
        )
    return keys


def still_reserved(sql: Sql, keys: list[str]) -> set[str]:
    return (
        set(sql.column("SELECT ref FROM loose_blobs WHERE ref IN ? AND due > ?", keys, now()))
        if keys
        else set()
    )


def adopt(tx: Transaction, row: Row, content: Content) -> None:
    """Makes `content` the row's. The caller has checked its reservation, and stores the row."""
    row.size, row.sha256, row.ref = content.size, content.sha256, content.key or tx.new_ref()
    if content.key:
        tx.sql.later("DELETE FROM loose_blobs WHERE ref = ?", (content.key,))
    else:
        tx.sql.later("INSERT INTO contents (oid, data) VALUES (?, ?)", (row.oid, content.data or b""))


def discard(tx: Transaction, rows: Collection[Row]) -> None:
    """Lets go of the rows' content, and of uploads that their running tasks have begun."""
    oids = [row.oid for row in rows]
    small = set(tx.sql.column("DELETE FROM contents WHERE oid IN ? RETURNING oid", oids))
    tx.sql.run("UPDATE loose_blobs SET due = 0 WHERE owner IN ?", oids)
    for row in rows:
        if row.ref and row.oid not in small:
            tx.sql.later(_DISCARD, (row.ref,))


def discard_unused(tx: Transaction, keys: list[str]) -> None:
    """Leaves to the sweep those of a request's uploads that no element adopted."""
    if keys:
        for key in set(keys) - set(tx.sql.column("SELECT ref FROM elements WHERE ref IN ?", keys)):
            tx.sql.later(_DISCARD, (key,))


def abandon(tx: Transaction, owner: int) -> None:
    """Ends the reservations of scans or uploads, when none of them can be under way."""
    tx.sql.run("UPDATE loose_blobs SET due = 0 WHERE owner = ? AND due > 0", owner)


def reserved_at(key: str) -> int:
    """The tick that `Transaction.new_ref` put at the front of a key."""
    digits = key.replace("-", "")
    return int(digits[:12] + digits[13:15], 16)
