"""Large content as a child reaches it: in the blob store itself, or through the catalog's HTTP API."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from enrichd.errors import Unavailable
from enrichd.runtime.messages import ContentSource
from enrichd.wire.tasks import Content

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Blobs(Protocol):
    def read(self, key: str, start: int = 0, end: int | None = None) -> Iterator[bytes]: ...

    def write(self, key: str, chunks: Iterable[bytes]) -> Content: ...

    def local_path(self, key: str) -> Path | None: ...


def blobs_at(source: ContentSource) -> Blobs:
    """Each kind is imported on first use, as many workers never read large content."""
    if source.blobs:
        from enrichd.blobs import BlobStore

        return BlobStore(source.blobs)
    from enrichd.runtime.http_link import HttpBlobs

    return HttpBlobs(source.url or "", source.token)


class WatchedBlobs:
    """Tells of each outage, which the code that reads may take for a damaged file, or hide."""

    def __init__(self, blobs: Blobs, on_outage: Callable[[Unavailable], None]) -> None:
        self._blobs, self._on_outage = blobs, on_outage

    def read(self, key: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        with self._watched():
            yield from self._blobs.read(key, start, end)

    def write(self, key: str, chunks: Iterable[bytes]) -> Content:
        with self._watched():
            return self._blobs.write(key, chunks)

    def local_path(self, key: str) -> Path | None:
        return self._blobs.local_path(key)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self._on_outage(error)
            raise


class RangeReader(io.RawIOBase):
    """A seekable view of a remote blob, so that reading a film's header does not download the film."""

    def __init__(self, blobs: Blobs, key: str, size: int) -> None:
        self._blobs, self._key, self._size = blobs, key, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("Cannot seek before the start of the content.")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        data = self._next(len(view))
        view[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._next(self._size)

    def _next(self, count: int) -> bytes:
        end = min(self._position + count, self._size)
        data = b"".join(self._blobs.read(self._key, self._position, end)) if end > self._position else b""
        self._position += len(data)
        return data
