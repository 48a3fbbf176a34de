"""The store of large content: a folder or an S3 bucket, behind obstore."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from enrichd.errors import NotFound, Unavailable
from enrichd.wire.tasks import Content

CHUNK_BYTES = 1024 * 1024
_PART_BYTES = 8 * CHUNK_BYTES  # S3 allows 10,000 parts, so a blob may reach 80 GB.


class BlobStore:
    """A blob is written once, under a key that the catalog reserved, and never changed."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.folder = None if "://" in location else Path(location)
        self._store = LocalStore(self.folder, mkdir=True) if self.folder else from_url(location)

    def write(self, key: str, chunks: Iterable[bytes]) -> Content:
        """Stores a stream in bounded memory. In a folder it is durable only after `flush`."""
        digest, size = hashlib.sha256(), 0
        with _store_errors():
            writer = obstore.open_writer(self._store, _name(key), buffer_size=_PART_BYTES, max_concurrency=2)
        for chunk in chunks:
            digest.update(chunk)
            size += len(chunk)
            with _store_errors():
                writer.write(chunk)
        with _store_errors():
            writer.close()
        return Content(size, digest.hexdigest(), key=key)

    def read(self, key: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Streams the bytes from `start` up to `end`. A missing blob raises `NotFound` at once."""
        with _store_errors():
            if end is None:
                result = obstore.get(
                    self._store, _name(key), options={"range": {"offset": start}} if start else None
                )
            else:
                result = obstore.get(self._store, _name(key), options={"range": (start, end)})

        def chunks() -> Iterator[bytes]:
            with _store_errors():
                yield from map(bytes, result.stream(CHUNK_BYTES))

        return chunks()

    def local_path(self, key: str) -> Path | None:
        return self.folder / _name(key) if self.folder else None

    def flush(self, keys: Sequence[str]) -> None:
        """Makes blobs survive a power cut. obstore does not, and S3 needs nothing."""
        if not self.folder or not keys:
            return
        files = [self.folder / _name(key) for key in keys]
        # Syncs that wait together share one journal commit.
        with _store_errors(), ThreadPoolExecutor(8) as pool:
            list(pool.map(_sync, [*files, *{file.parent for file in files}, self.folder]))

    def delete(self, keys: Sequence[str]) -> None:
        with _store_errors():
            if not self.folder:
                obstore.delete(self._store, [_name(key) for key in keys])
                return
            for key in keys:
                file = self.folder / _name(key)
                if not file.exists():  # An upload that was cut short leaves `<key>#<number>`.
                    for partial in file.parent.glob(f"{key}#*"):
                        partial.unlink(missing_ok=True)
                file.unlink(missing_ok=True)
            for shard in {(self.folder / _name(key)).parent for key in keys}:
                _sync(shard)

    def keys(self) -> Iterator[list[str]]:
        """Every key in the store, a page at a time."""
        with _store_errors():
            for page in obstore.list(self._store, chunk_size=1000):
                yield [entry["path"].rpartition("/")[2] for entry in page]


def _name(key: str) -> str:
    return f"{key[-2:]}/{key}"  # A key ends in random digits, which spread blobs over 256 folders.


def _sync(path: Path) -> None:
    with suppress(FileNotFoundError):  # Deleted meanwhile; the catalog notices by its reservation.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise NotFound("The content is not in the blob store. It was replaced or deleted.") from error
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(
            f"The blob store failed: {cause}. Check its space and that it is reachable."
        ) from error
