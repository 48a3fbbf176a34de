"""The store of large content: a folder or an S3 bucket, behind obstore."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from enrichd.errors import InvalidInput, NotFound, Unavailable
from enrichd.wire.tasks import Content

CHUNK_BYTES = 1024 * 1024
_PART_BYTES = 8 * CHUNK_BYTES  # S3 allows 10,000 parts, so a blob may reach 80 GB.
_CLIENT_OPTIONS = ("allow_http", "proxy_url", "proxy_excludes", "connect_timeout", "read_timeout")


class Store:
    """Named streams of bytes, in a folder or under an S3 prefix."""

    def __init__(self, location: str, *, called: str = "The blob store") -> None:
        self.location = location
        self.folder = None if "://" in location else Path(location).absolute()
        self._called = called
        if not self.folder and not location.startswith("s3://"):
            raise InvalidInput(f"{called} must be a folder, or a URL such as s3://bucket/prefix.")
        with self._errors():
            self._store = LocalStore(self.folder, mkdir=True) if self.folder else _bucket(location)

    def name_of(self, key: str) -> str:
        return key

    def write(self, key: str, chunks: Iterable[bytes]) -> Content:
        """Stores a stream in bounded memory, whole or not at all. In a folder it is durable only after `flush`."""
        digest, size = hashlib.sha256(), 0
        with self._errors():
            writer = obstore.open_writer(
                self._store, self.name_of(key), buffer_size=_PART_BYTES, max_concurrency=2
            )
        try:
            for chunk in chunks:
                digest.update(chunk)
                size += len(chunk)
                with self._errors():
                    writer.write(chunk)
            with self._errors():
                writer.close()
        except BaseException:
            # On a full disk, the partial file holds the space that everything else needs.
            del writer  # The error's traceback would keep it, and so the file, open.
            self._remove_partial([key])
            raise
        return Content(size, digest.hexdigest(), key=key)

    def write_durably(self, key: str, data: bytes) -> None:
        """Replaces a small file so that even a power cut leaves the old one or the new one."""
        if not self.folder:
            self.write(key, [data])
            return
        self.write(f"{key}.new", [data])
        self.flush([f"{key}.new"])
        with self._errors():
            (self.folder / self.name_of(f"{key}.new")).replace(self.folder / self.name_of(key))
        self.flush([key])

    def read(self, key: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Streams the bytes from `start` up to `end`. A missing blob raises `NotFound` at once."""
        name = self.name_of(key)
        with self._errors(may_be_missing=True):
            if end is not None:
                result = obstore.get(self._store, name, options={"range": (start, end)})
            else:
                result = obstore.get(
                    self._store, name, options={"range": {"offset": start}} if start else None
                )

        def chunks() -> Iterator[bytes]:
            with self._errors(may_be_missing=True):
                yield from map(bytes, result.stream(CHUNK_BYTES))

        return chunks()

    def size(self, key: str) -> int | None:
        """None for what is not there."""
        with suppress(NotFound), self._errors(may_be_missing=True):
            return obstore.head(self._store, self.name_of(key))["size"]
        return None

    def local_path(self, key: str) -> Path | None:
        return self.folder / self.name_of(key) if self.folder else None

    def flush(self, keys: Sequence[str]) -> None:
        """Makes blobs survive a power cut. obstore does not, and S3 needs nothing."""
        if not self.folder or not keys:
            return
        files = [self.folder / self.name_of(key) for key in keys]
        # Syncs that wait together share one journal commit.
        with self._errors(), ThreadPoolExecutor(8) as pool:
            list(pool.map(_sync, [*files, *{self.folder, *(file.parent for file in files)}]))

    def delete(self, keys: Sequence[str]) -> None:
        if not keys:
            return
        with self._errors():
            if not self.folder:
                obstore.delete(self._store, [self.name_of(key) for key in keys])
                return
            files = {key: self.folder / self.name_of(key) for key in keys}
            self._remove_partial([key for key, file in files.items() if not file.exists()])
            for file in files.values():
                file.unlink(missing_ok=True)
            for shard in {file.parent for file in files.values()}:
                _sync(shard)

    def names(self, under: str | None = None) -> Iterator[list[str]]:
        """Everything that is stored, a page at a time."""
        with self._errors():
            for page in obstore.list(self._store, under, chunk_size=1000):
                yield [entry["path"] for entry in page]

    def _remove_partial(self, keys: Sequence[str]) -> None:
        """A write to a folder that was cut short leaves `<name>#<number>`."""
        files = {file for key in keys if (file := self.local_path(key))}
        for shard in {file.parent for file in files}:
            for partial in shard.glob("*#*"):
                if shard / partial.name.rpartition("#")[0] in files:
                    partial.unlink(missing_ok=True)

    @contextmanager
    def _errors(self, *, may_be_missing: bool = False) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            if "NoSuchBucket" in str(error):
                raise Unavailable(f"{self._called} has no bucket at {self.location}. Create it.") from error
            if may_be_missing and isinstance(error, FileNotFoundError):
                raise NotFound("The content is not in the blob store. It was replaced or deleted.") from error
            cause = str(error).partition("\n")[0].rstrip(".")
            raise Unavailable(
                f"{self._called} failed: {cause}. Check its space, its credentials and that it is reachable."
            ) from error


class BlobStore(Store):
    """A blob is written once, under a key that the catalog reserved, and never changed."""

    def name_of(self, key: str) -> str:
        return f"{key[-2:]}/{key}"  # A key ends in random digits, which spread blobs over 256 folders.

    def keys(self) -> Iterator[list[str]]:
        """Every key in the store, a page at a time. What others keep under the same prefix is passed over."""
        for names in self.names():
            yield [name[3:] for name in names if name == self.name_of(name[3:]) and "/" not in name[3:]]


def _bucket(url: str) -> S3Store:
    # A large blob takes as long as it takes, and only silence is a fault.
    options: Any = {"timeout": "1day", "read_timeout": "60s"}
    # Once it is given any option, obstore reads none from the environment.
    options |= {name: value for name in _CLIENT_OPTIONS if (value := os.environ.get(f"AWS_{name.upper()}"))}
    return S3Store.from_url(
        url,
        client_options=options,
        # An outage must show long before a task's time is up, or the task would be charged for it.
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)},
    )


def _sync(path: Path) -> None:
    with suppress(FileNotFoundError):  # Deleted meanwhile; the catalog notices by its reservation.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
