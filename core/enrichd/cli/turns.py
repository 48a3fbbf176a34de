"""Keeps two commands of one shell pipeline from waiting for each other, at the data folder and at their pipe."""

import io
import os
import select
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import IO, TYPE_CHECKING, BinaryIO, cast

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_LOOK_SECONDS = 0.1


@contextmanager
def whole_input() -> Iterator[BinaryIO]:
    """Standard input, read to its end first: the command that writes it may need the data folder."""
    with tempfile.TemporaryFile() as copy:  # It has no name, so not even a kill leaves it behind.
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.seek(0)
        yield cast(BinaryIO, copy)


@contextmanager
def yielding_output(awaited: Callable[[], bool]) -> Iterator[None]:
    """Once the pipe is full and its reader is `awaited`, the rest of the output is held until the block ends."""
    if not _is_piped():
        yield
        return
    sys.stdout.flush()
    with tempfile.TemporaryFile() as held:
        pipe = io.BufferedWriter(_Overflow(sys.stdout.fileno(), held, awaited))
        with io.TextIOWrapper(pipe, sys.stdout.encoding, sys.stdout.errors) as text, redirect_stdout(text):
            yield
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout.buffer)
        sys.stdout.flush()


def _is_piped() -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    except io.UnsupportedOperation:
        return False


class _Overflow(io.RawIOBase):
    def __init__(self, pipe: int, held: IO[bytes], awaited: Callable[[], bool]) -> None:
        self._pipe, self._held, self._awaited = pipe, held, awaited
        self._holding = False

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        while not self._holding:
            if select.select([], [self._pipe], [], _LOOK_SECONDS)[1]:
                return os.write(self._pipe, memoryview(data)[: select.PIPE_BUF])  # More could block.
            self._holding = self._awaited()
        return self._held.write(data)
