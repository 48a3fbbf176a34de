"""The part of `Work` through which a source worker, such as `glob-filter`, brings files in."""

from collections.abc import Sequence
from typing import Any, BinaryIO, Literal, cast

from enrichd.backend import Backend, content_of
from enrichd.names import storable
from enrichd.wire.control import ScanProblem
from enrichd.wire.scans import Copied, Found, ScanAnswer, ScanStep
from enrichd.wire.tasks import Content, ScanOrder

DATA_FOLDER_MARKER = "enrichd-data.tag"
"""A folder that holds a file of this name is enrichd's own, and is never scanned."""

_STEP_ITEMS = 1000
_STEP_BYTES = 8 * 1024 * 1024


class Scan:
    """One part of a batch's scan. Its reports are stored as it goes, and count once if it runs again."""

    def __init__(self, task_id: int, run: int, order: ScanOrder, backend: Backend) -> None:
        self.pattern = order.pattern
        self.part: Any = order.part
        """What an earlier task passed to `split`; None for the whole source."""
        self._backend = backend
        self._step = ScanStep(task_id, run)
        self._bytes = 0

    def wanted(self, files: Sequence[Found]) -> list[Found]:
        """Counts `files` (a few thousand at most) as seen, and returns those that are new or changed."""
        self._step.offered = list(files)
        return [files[position] for position in self.flush().wanted]

    def copy(self, stream: BinaryIO) -> Content:
        """Takes a copy of a seekable stream, for `ingest`. A copy that is not ingested is swept away."""
        try:
            return content_of(cast(BinaryIO, _Source(stream)), self._backend, None)
        except _ReadFailed as failure:
            raise failure.error from None

    def ingest(self, found: Found, content: Content) -> None:
        self._step.copied.append(Copied(found, content))
        self._bytes += content.size
        self._flush_if_full()

    def report(self, path: str, kind: Literal["skipped", "failed"], reason: str) -> None:
        """Counts a file, or a folder with a final slash, that was not taken. `onMissing` spares it."""
        self._step.problems.append(ScanProblem(storable(path), kind, storable(reason)))
        self._flush_if_full()

    def note(self, text: str) -> None:
        """Adds advice to the batch's status. It must name no file."""
        if (note := storable(text)) not in self._step.notes:
            self._step.notes.append(note)

    def split(self, parts: Sequence[Any], *, delay: float = 0) -> None:
        """Queues a further task for each JSON value in `parts`, for any replica, after `delay` seconds."""
        self._step.parts, self._step.delay = list(parts), delay
        self.flush()

    def flush(self) -> ScanAnswer:
        """Stores what was reported so far. The runtime calls it when the task ends."""
        step, self._step, self._bytes = self._step, ScanStep(self._step.id, self._step.run), 0
        return ScanAnswer() if step == self._step else self._backend.scan(step)

    def _flush_if_full(self) -> None:
        if len(self._step.copied) + len(self._step.problems) >= _STEP_ITEMS or self._bytes >= _STEP_BYTES:
            self.flush()


class _ReadFailed(Exception):
    def __init__(self, error: OSError) -> None:
        self.error = error


class _Source:
    """Hides a file's `OSError` from the upload, which would take it for a lost connection and wait for ever."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.seek = stream.seek

    def read(self, size: int = -1) -> bytes:
        try:
            return self._stream.read(size)
        except OSError as error:
            raise _ReadFailed(error) from None
