"""Cuts work into parts: tasks small enough for replicas to share, and to repeat after a crash."""

from typing import Any

import msgspec

from enrichd import Found, Scan

PART_FILES = 2000
PART_CONTENT_BYTES = 256 * 1024 * 1024
_PART_JSON_BYTES = 64 * 1024


class Parts:
    """Gathers entries, and queues each full part as `{"entries": {key: value}, **marks}`."""

    def __init__(self, scan: Scan, **marks: Any) -> None:
        self._scan = scan
        self._marks = marks
        self._entries: dict[str, Any] = {}
        self._json_bytes = self._content_bytes = 0
        self._delay = 0.0

    def add(self, key: str, value: Any = None, *, size: int = 0, delay: float = 0) -> None:
        """`size` is that of the content to copy. A part waits for the longest `delay` of its entries."""
        self._entries[key] = value
        self._json_bytes += len(msgspec.json.encode((key, value)))
        self._content_bytes += size
        self._delay = max(self._delay, delay)
        if (
            len(self._entries) >= PART_FILES
            or self._json_bytes >= _PART_JSON_BYTES
            or self._content_bytes >= PART_CONTENT_BYTES
        ):
            self.flush()

    def flush(self) -> None:
        if self._entries:
            self._scan.split([{"entries": self._entries, **self._marks}], delay=self._delay)
        self._entries, self._json_bytes, self._content_bytes, self._delay = {}, 0, 0, 0


class Allowance:
    """The content that one task copies before it leaves the rest to others. The first file always fits."""

    def __init__(self) -> None:
        self._left = PART_CONTENT_BYTES

    def divide(self, files: list[Found]) -> tuple[list[Found], list[Found]]:
        """Returns the files to copy now, and those to hand on."""
        for position, found in enumerate(files):
            if self._left <= 0:
                return files[:position], files[position:]
            self._left -= found.size
        return files, []
