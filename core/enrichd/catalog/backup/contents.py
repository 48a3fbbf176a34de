"""Lists, copies and checks blobs, several at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import NamedTuple

from enrichd.blobs import BlobStore
from enrichd.catalog.storage.sql import Sql
from enrichd.errors import NotFound

Progress = Callable[[int], None]
"""Is told each time that so many more bytes have been dealt with."""

_THREADS = 8
_AT_ONCE = 256


class Blob(NamedTuple):
    oid: int
    tstamp: int
    ref: str
    size: int
    sha256: str


def named(snapshot: Callable[[], AbstractContextManager[Sql]]) -> Iterator[list[Blob]]:
    """The blobs that elements name. Each page is read in a `snapshot()`."""
    after = 0
    while True:
        with snapshot() as sql:
            rows = sql.rows(
                "SELECT oid, tstamp, ref, size, sha256 FROM elements e WHERE oid > ? AND ref IS NOT NULL "
                "AND NOT EXISTS (SELECT 1 FROM contents c WHERE c.oid = e.oid) ORDER BY oid LIMIT ?",
                *(after, _AT_ONCE),
            )
        if not rows:
            return
        yield [Blob(*row) for row in rows]
        after = rows[-1][0]


def copy(source: BlobStore, target: BlobStore, blobs: Sequence[Blob], progress: Progress) -> dict[Blob, str]:
    """Copies those that the target lacks, durably. Returns what is wrong with each that could not be."""

    def fault(blob: Blob) -> str | None:
        if target.size(blob.ref) == blob.size:
            return None
        if target.write(blob.ref, source.read(blob.ref)).sha256 == blob.sha256:
            return None
        target.delete([blob.ref])
        return "altered"

    faults = _each(fault, blobs, progress)
    target.flush([blob.ref for blob in blobs])
    return faults


def check(store: BlobStore, blobs: Sequence[Blob], progress: Progress, *, hashes: bool) -> dict[Blob, str]:
    def fault(blob: Blob) -> str | None:
        if (size := store.size(blob.ref)) != blob.size:
            return "missing" if size is None else "of the wrong size"
        if not hashes:
            return None
        digest = hashlib.sha256()
        for chunk in store.read(blob.ref):
            digest.update(chunk)
        return None if digest.hexdigest() == blob.sha256 else "altered"

    return _each(fault, blobs, progress)


def _each(fault: Callable[[Blob], str | None], blobs: Sequence[Blob], progress: Progress) -> dict[Blob, str]:
    def found(blob: Blob) -> str | None:
        try:
            return fault(blob)
        except NotFound:
            return "missing"

    faults, pool = {}, ThreadPoolExecutor(_THREADS)
    try:
        for blob, wrong in zip(blobs, pool.map(found, blobs), strict=True):
            progress(blob.size)
            if wrong:
                faults[blob] = wrong
    finally:
        pool.shutdown(cancel_futures=True)
    return faults


def unwatched(_: int) -> None:
    """The `Progress` of someone who does not ask."""
