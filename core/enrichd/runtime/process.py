"""A child process, as its supervisor holds it."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from enrichd.runtime.messages import (
    Chunk,
    Load,
    Loaded,
    LoadError,
    Order,
    Refused,
    Report,
    line,
)
from enrichd.runtime.workspace import remove
from enrichd.wire.control import Assignment
from enrichd.wire.tasks import Outcome

_LONGEST_LINE = 1024**3
_REPORTS: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)
_OUTCOMES = msgspec.json.Decoder(Outcome)


class Died(Exception):
    """The child has ended. The message says how."""


class Child:
    """Leads a process group of its own, so that whatever it starts ends with it."""

    def __init__(self, workspace: Path, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.loaded: dict[str, Loaded] = {}
        self.owner: str | None = None
        """The one worker that may use it, when it holds a model."""
        self.since = time.monotonic()
        """When it was last taken or given back."""
        self._folder = Path(tempfile.mkdtemp(dir=workspace))
        self._journal, self._read = _anonymous_file(self._folder), 0
        self._socket, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._ending: asyncio.Task[None] | None = None
        passed = (theirs.fileno(), self._journal, lifeline)
        with theirs:
            # -P keeps a file in the working folder from shadowing a library. -u shows each print at once.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "enrichd.runtime.child", *map(str, passed), self._folder],
                stdin=subprocess.DEVNULL,
                stdout=2,  # Standard output belongs to the command's own results.
                env={**os.environ, **environment},
                pass_fds=passed,
                start_new_session=True,
            )
        os.close(lifeline)
        self.pid = self._process.pid

    @property
    def alive(self) -> bool:
        return not self._ending and self._process.poll() is None

    async def load(self, assignment: Assignment) -> Loaded:
        """Waits for as long as it takes, since `prepare` may download a model."""
        await self.send(Load(assignment, [*map(str, sys.path), str(Path.cwd())]))
        try:
            while not (report := await self.receive(1)):
                pass
        except Died as death:
            raise LoadError("Crashed", f"While the worker was loading, its process {death}") from None
        if isinstance(report, Refused):
            raise LoadError(report.reason, report.message)
        assert isinstance(report, Loaded)
        self.loaded[assignment.name] = report
        return report

    async def send(self, order: Order) -> None:
        if isinstance(order, Chunk):
            self.clear_journal()
        _, writer = await self._connected()
        writer.write(line(order))

    async def receive(self, seconds: float) -> Report | None:
        """The next report, or None when `seconds` pass without one."""
        reader, _ = await self._connected()
        try:
            async with asyncio.timeout(seconds):
                return _REPORTS.decode(await reader.readuntil())
        except TimeoutError:
            if self.alive:  # A process that it forked could hold the socket open after its death.
                return None
        except (asyncio.IncompleteReadError, ConnectionError, msgspec.DecodeError):
            pass
        await self.kill()
        raise Died(_cause(self._process.returncode))

    def new_outcomes(self) -> tuple[list[Outcome], int]:
        """The outcomes that were written since the last call, and their size in bytes."""
        data = os.pread(self._journal, os.fstat(self._journal).st_size - self._read, self._read)
        whole = data.rfind(b"\n") + 1
        self._read += whole
        return _OUTCOMES.decode_lines(memoryview(data)[:whole]), whole

    def clear_journal(self) -> None:
        os.ftruncate(self._journal, 0)
        self._read = 0

    async def kill(self) -> None:
        """Ends the whole group and removes its files. The journal can be read until `close`."""
        self._ending = self._ending or asyncio.create_task(asyncio.to_thread(self._end))
        await asyncio.shield(self._ending)

    async def close(self) -> None:
        await self.kill()
        (self._streams[1] if self._streams else self._socket).close()
        os.close(self._journal)
        os.close(self._lifeline)

    def _end(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        with suppress(ChildProcessError):  # As a pod's first process, we inherit the group's orphans.
            while True:
                os.waitpid(-self.pid, 0)
        remove(self._folder)

    async def _connected(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not self._streams:
            self._streams = await asyncio.open_unix_connection(sock=self._socket, limit=_LONGEST_LINE)
        return self._streams


def _anonymous_file(folder: Path) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("journal")
    with tempfile.TemporaryFile(dir=folder) as file:
        return os.dup(file.fileno())


def _cause(code: int) -> str:
    if code == -signal.SIGKILL:
        return "was killed (SIGKILL). If memory ran out, raise the worker's memory limit."
    return f"crashed ({signal.strsignal(-code)})." if code < 0 else f"exited with code {code}."
