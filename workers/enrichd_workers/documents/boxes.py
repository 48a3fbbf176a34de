"""Walks the boxes that MP4, QuickTime and HEIF files are made of (ISO/IEC 14496-12)."""

import io
import struct
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

_MOST_BOXES = 10_000  # On one level. Those that are looked for come among the first few.


def boxes(stream: BinaryIO, length: int | None = None) -> Iterator[tuple[bytes, int]]:
    """Yields the type and body length of each box in the next `length` bytes, with `stream` at the body."""
    start = stream.tell()
    end = stream.seek(0, io.SEEK_END)
    return islice(_walk(stream, start, end if length is None else min(end, start + length)), _MOST_BOXES)


def _walk(stream: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int]]:
    while start + 8 <= end:
        stream.seek(start)
        size, kind = struct.unpack(">I4s", stream.read(8))
        if size == 1:
            size = int.from_bytes(stream.read(8))
        following = min(end, start + size) if size else end
        if following < stream.tell():
            return
        yield kind, following - stream.tell()
        start = following
