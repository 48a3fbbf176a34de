"""What stands behind a `Work` in a child process."""

import io
import os
import tempfile
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeVar

from enrichd.errors import NotFound, Unavailable
from enrichd.ranges import RangeReader
from enrichd.runtime.content import Blobs, WatchedBlobs, blobs_at
from enrichd.runtime.messages import ContentSource
from enrichd.runtime.workspace import remove
from enrichd.wire.elements import Element
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import SMALL_CONTENT_BYTES, Content, Reservation, Task

T = TypeVar("T")

_BLOCK_BYTES = 1024 * 1024
_PREFETCH_BYTES = 4 * _BLOCK_BYTES
_MOST_KEYS = 64


class Caller(Protocol):
    def __call__(self, method: str, argument: Any, answer: type[T]) -> T: ...


class ChildBackend:
    """Serves one task at a time. All of a task's files, those in TMPDIR too, are in one folder."""

    def __init__(self, call: Caller, folder: Path) -> None:
        self._call, self._folder = call, folder
        self.outages: list[Unavailable] = []
        """How the blob store has failed this task, whatever the worker made of that."""
        self._source = ContentSource()
        self._tasks: Sequence[Task] = ()
        self._position = 0
        self._small: dict[str, bytes | None] = {}
        self._copies: dict[str, Path] = {}
        self._scratch: Path | None = None
        self._keys: list[str] = []
        self._keys_used = 0

    def begin_chunk(self, tasks: Sequence[Task], source: ContentSource) -> None:
        self._tasks, self._position, self._source = tasks, 0, source

    def end_task(self) -> None:
        self.outages.clear()
        self._position += 1
        self._copies, self._scratch, self._keys, self._keys_used = {}, None, [], 0
        # An emptied folder is dated 1970 until something is put in it, which is cheaper to check than a listing.
        if self._folder.stat().st_mtime_ns:
            for entry in self._folder.iterdir():
                remove(entry)
            os.utime(self._folder, ns=(0, 0))

    def end_chunk(self) -> None:
        self._tasks, self._small = (), {}

    def element(self, oid: str) -> Element:
        return self._call("element", oid, Element)

    def open(self, element: Element) -> BinaryIO:
        key, size = element.ref or "", element.size or 0
        if (data := self._small_content(key, size)) is not None:
            return io.BytesIO(data)
        if file := self._copies.get(key) or self._stored_file(key):
            return file.open("rb")
        if size <= _BLOCK_BYTES:
            return io.BytesIO(b"".join(self._blobs.read(key)))
        ranges = RangeReader(lambda start, end: b"".join(self._blobs.read(key, start, end)), size)
        return io.BufferedReader(ranges, _BLOCK_BYTES)

    def local_path(self, element: Element) -> Path:
        key = element.ref or ""
        if key not in self._copies:
            data = self._small_content(key, element.size or 0)
            if data is not None or not (file := self._stored_file(key)):
                file = self._folder / f"enrichd-content-{len(self._copies)}"
                with file.open("wb") as copy:
                    copy.writelines(self._blobs.read(key) if data is None else [data])
            if file.stat().st_mode & 0o222:
                file.chmod(0o444)
            self._copies[key] = file
        return self._copies[key]

    def scratch(self) -> Path:
        self._scratch = self._scratch or Path(tempfile.mkdtemp(dir=self._folder))
        return self._scratch

    def upload(self, stream: BinaryIO, derived_from: str | None) -> Content:
        if not self._keys:  # A task that has uploaded many, as a scan does, will upload more.
            count = min(_MOST_KEYS, max(1, self._keys_used))
            self._keys = self._call("reserve", Reservation(derived_from, count), list[str])[::-1]
        self._keys_used += 1
        return self._blobs.write(self._keys.pop(), iter(partial(stream.read, _BLOCK_BYTES), b""))

    def scan(self, step: ScanStep) -> ScanAnswer:
        return self._call("scan", step, ScanAnswer)

    @cached_property
    def _blobs(self) -> Blobs:
        return WatchedBlobs(blobs_at(self._source), self.outages.append)

    def _stored_file(self, key: str) -> Path | None:
        if (file := self._blobs.local_path(key)) and not file.exists():
            raise NotFound("The content is not in the blob store. It was replaced or deleted.")
        return file

    def _small_content(self, key: str, size: int) -> bytes | None:
        """When one task reads its content the rest of the chunk will too, so all are fetched at once."""
        if size > SMALL_CONTENT_BYTES:
            return None
        if key not in self._small:
            keys, total = [key], size
            for task in self._tasks[self._position + 1 :]:
                element = task.element
                if element and element.ref and (element.size or 0) <= SMALL_CONTENT_BYTES:
                    if (total := total + (element.size or 0)) > _PREFETCH_BYTES:
                        break
                    keys.append(element.ref)
            found = self._call("small_contents", keys, dict[str, bytes])
            self._small = {each: found.get(each) for each in keys}
        return self._small[key]
