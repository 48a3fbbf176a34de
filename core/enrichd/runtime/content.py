"""Large content as a child reaches it: in the blob store itself, or through the catalog's HTTP API."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from enrichd.errors import Unavailable
from enrichd.runtime.messages import ContentSource
from enrichd.wire.tasks import Content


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
