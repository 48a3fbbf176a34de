"""The process in which user code runs: `python -m enrichd.runtime.child CONTROL JOURNAL LIFELINE FOLDER`."""

import errno
import fcntl
import gc
import os
import resource
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from enrichd.errors import RetryLater, Unavailable, Unprocessable, error_for
from enrichd.names import storable
from enrichd.runtime import loading, memory
from enrichd.runtime.child_backend import ChildBackend
from enrichd.runtime.messages import (
    Answer,
    Call,
    Chunk,
    Finished,
    Load,
    Loaded,
    LoadError,
    Order,
    Refused,
    Report,
    line,
)
from enrichd.wire.control import Assignment
from enrichd.wire.tasks import Outcome, Task
from enrichd.work import Work
from enrichd.worker import Worker

T = TypeVar("T")

_JOURNAL_BYTES = 4 * 1024 * 1024
_OUTAGE_DELAY_SECONDS = 2
_ERROR_LENGTH = 2000
_TRACEBACK_LENGTH = 16_000
_ROOMY_BYTES = 256 * memory.MEBIBYTE
_DISK_FULL = "The disk for temporary files is full. Free some space, and the task goes on."
_TOO_LARGE_FOR_DISK = "The task's own temporary files filled the disk. Give the worker more temporary space."


class Runner:
    def __init__(self, control: socket.socket, journal: int, folder: Path) -> None:
        self._control, self._journal, self._folder = control, journal, folder
        self._orders = control.makefile("rb")
        self._decoder: msgspec.json.Decoder[Order] = msgspec.json.Decoder(Order)
        self._deadline = 0.0
        self._calling = threading.Lock()
        self._workers: dict[str, Worker] = {}
        self._backend = ChildBackend(self._call, folder / "task")

    def serve(self) -> None:
        while True:
            self._send(self._obey(self._receive()))

    def _obey(self, order: Order) -> Report:
        if isinstance(order, Load):
            sys.path += [entry for entry in order.import_path if entry not in sys.path]
            return self._load(order.assignment)
        assert isinstance(order, Chunk)
        return self._run_chunk(order)

    def _load(self, assignment: Assignment) -> Loaded | Refused:
        began, before = time.process_time(), memory.used_bytes(os.getpid())
        _use_temporary_folder(self._folder / "prepared")
        try:
            with memory.rare_collections():
                worker, registration = loading.prepared(assignment)
        except LoadError as error:
            return Refused(error.reason, storable(str(error))[:_ERROR_LENGTH])
        finally:
            _use_temporary_folder(self._folder / "task")
        self._workers[assignment.name] = worker
        gc.freeze()  # What was just imported lives for ever, so no collection need visit it.
        return Loaded(
            registration,
            float(assignment.timeout_seconds or worker.timeout_seconds),
            time.process_time() - began,
            memory.used_bytes(os.getpid()) - before,
        )

    def _run_chunk(self, chunk: Chunk) -> Finished:
        worker, written = self._workers[chunk.worker], 0
        self._backend.begin_chunk(chunk.tasks, chunk.content)
        began, self._deadline = time.monotonic(), chunk.deadline
        for task in chunk.tasks:
            outcome = self._run(worker, task)
            self._backend.end_task()
            if outcome.error == _DISK_FULL and shutil.disk_usage(self._folder).free > _ROOMY_BYTES:
                # Waiting would make no more room.
                outcome.state, outcome.error = "retry", _TOO_LARGE_FOR_DISK
            outcome.seconds = round(time.monotonic() - began, 6)
            entry = line(outcome)
            while entry:
                count = os.pwrite(self._journal, entry, written)
                entry, written = entry[count:], written + count
            # The clock is read after the write, so past the deadline the supervisor knows what cannot start.
            if (began := time.monotonic()) > self._deadline or written > _JOURNAL_BYTES:
                break
        self._backend.end_chunk()
        return Finished()

    def _run(self, worker: Worker, task: Task) -> Outcome:
        try:
            if task.partial and task.element and not task.deleted:
                task.element.properties = self._backend.element(task.element.oid).properties
            if task.element and not worker.is_handled(task.element, task.property):
                return Outcome(task.id, task.run, "skipped")
            work = Work(task, self._backend)
            worker.execute(work)
            if work.scan:
                work.scan.flush()
        except BaseException as error:
            return _after(next(iter(self._backend.outages), error), task)
        return _after(self._backend.outages[0], task) if self._backend.outages else work.outcome

    def _call(self, method: str, argument: Any, answer: type[T]) -> T:
        with self._calling:  # User code may read and derive from several threads.
            self._send(Call(method, msgspec.Raw(msgspec.json.encode(argument))))
            reply = self._receive()
        assert isinstance(reply, Answer)
        self._deadline = reply.deadline
        if reply.error:
            raise error_for(reply.status, reply.error)
        return msgspec.convert(reply.value, answer)

    def _send(self, report: Report) -> None:
        self._control.sendall(line(report))

    def _receive(self) -> Order:
        return self._decoder.decode(self._orders.readline() or _end_group())


def _after(error: BaseException, task: Task) -> Outcome:
    outcome = Outcome(task.id, task.run, "retry", error=storable(loading.described(error))[:_ERROR_LENGTH])
    if isinstance(error, RetryLater):
        outcome.state, outcome.delay = "postponed", max(0.0, float(error.seconds))
        outcome.error = storable(str(error))[:_ERROR_LENGTH]
    elif isinstance(error, Unavailable):
        outcome.state, outcome.delay = "postponed", _OUTAGE_DELAY_SECONDS
    elif isinstance(error, OSError) and error.errno == errno.ENOSPC:
        outcome.state, outcome.delay, outcome.error = "postponed", _OUTAGE_DELAY_SECONDS, _DISK_FULL
    else:
        outcome.state = "failed" if isinstance(error, Unprocessable) else "retry"
        below_us = error.__traceback__ and error.__traceback__.tb_next
        trace = traceback.format_exception(type(error), error, below_us)
        outcome.traceback = storable("".join(trace))[-_TRACEBACK_LENGTH:]
    return outcome


def _use_temporary_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)


def _end_group(*_: object) -> bytes:
    os.killpg(0, signal.SIGKILL)
    return b""


def _die_with_supervisor(lifeline: int) -> None:
    """When the pipe's other end closes, the kernel signals our whole group, ffmpeg included."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, _end_group)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def main() -> None:
    control, journal, lifeline = descriptors = [int(argument) for argument in sys.argv[1:4]]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    _die_with_supervisor(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold content that no erasure finds.
    with suppress(OSError):  # Out of memory, the kernel then takes this process and spares the supervisor.
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(ConnectionError):
        Runner(socket.socket(fileno=control), journal, Path(sys.argv[4])).serve()


if __name__ == "__main__":
    main()
