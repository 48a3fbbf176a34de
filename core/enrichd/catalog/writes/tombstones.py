"""Keyed hashes of what was erased, which keep it from coming back and reveal nothing of it."""

import hashlib
from collections.abc import Iterable

from enrichd.catalog.storage.rows import Row
from enrichd.catalog.writes.transaction import Transaction

_EMPTY = hashlib.sha256().hexdigest()  # An empty file tells nothing, and must not bar all others.


def digest(tx: Transaction, mark: str) -> str:
    """`mark` is a content's SHA-256 or a source location."""
    return hashlib.blake2b(mark.encode(), key=tx.secret, digest_size=20).hexdigest()


def erased_among(tx: Transaction, marks: Iterable[str]) -> dict[str, int]:
    """The marks that have a tombstone, each with its erasure."""
    if not tx.sql.value("SELECT 1 FROM tombstones LIMIT 1"):
        return {}
    digests = {digest(tx, mark): mark for mark in marks}
    found = tx.sql.rows("SELECT digest, erasure FROM tombstones WHERE digest IN ?", digests)
    return {digests[key]: erasure for key, erasure in found}


def add(tx: Transaction, erasure: int, mark: str) -> None:
    tx.sql.later(
        "INSERT INTO tombstones (digest, erasure) VALUES (?, ?) ON CONFLICT DO NOTHING",
        (digest(tx, mark), erasure),
    )


def bury(tx: Transaction, erasure: int, rows: Iterable[Row]) -> None:
    for row in rows:
        for mark in (row.sha256, row.source):
            if mark and mark != _EMPTY:
                add(tx, erasure, mark)
