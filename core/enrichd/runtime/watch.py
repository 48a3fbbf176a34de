"""Follows a chunk of tasks through a child, and blames a crash or a hang on the one task that was running."""

import time
from collections.abc import Callable, Sequence

from enrichd.runtime import memory
from enrichd.runtime.calls import Calls
from enrichd.runtime.committer import Ended
from enrichd.runtime.intake import Held
from enrichd.runtime.messages import Call, Chunk, Finished
from enrichd.runtime.process import Child, Died
from enrichd.wire.tasks import Outcome

# When cheap tasks turn slow, the chunk is cut short, so live work never waits behind it.
BUDGET_SECONDS = 0.25
_LOOK_SECONDS = 0.1
_WEIGH_HELPERS_SECONDS = 0.5


class Watch:
    def __init__(
        self,
        child: Child,
        chunk: list[Held],
        on_ended: Callable[[Sequence[Ended], int], None],
        on_unstarted: Callable[[Sequence[Held]], None],
    ) -> None:
        self._child, self._left = child, chunk
        self._on_ended, self._on_unstarted = on_ended, on_unstarted
        self._dropped: tuple[Held, str] | None = None
        self._began = self._task_began = self._weighed = time.monotonic()
        self._deadline = self._began + BUDGET_SECONDS
        self.ran = 0

    @property
    def current(self) -> Held | None:
        return self._left[0] if self._left else None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def drop(self, held: Held, reason: str) -> None:
        """Stops a task, at no charge, if it is still running."""
        self._dropped = held, reason

    async def run(self, worker: str, calls: Calls, seconds_allowed: float, bytes_allowed: int) -> None:
        await self._child.send(
            Chunk(worker, [held.task for held in self._left], calls.content, self._deadline)
        )
        while True:
            try:
                report = await self._child.receive(_LOOK_SECONDS)
            except Died as death:
                self._collect()
                self._blame(self.current, f"The worker's process {death}")
                break
            self._collect()
            if isinstance(report, Finished):
                break
            if await self._stopped(seconds_allowed, bytes_allowed):
                break
            if isinstance(report, Call):
                await self._serve(report, worker, calls)
        self._child.clear_journal()
        self._on_unstarted(self._left)
        self._left = []

    async def _serve(self, call: Call, worker: str, calls: Calls) -> None:
        asked = time.monotonic()
        answer = await calls.answer(worker, call)
        waited = time.monotonic() - asked
        self._task_began += waited  # An absent catalog uses up no task's time.
        # This wait is paid once a chunk. Were it counted, a busy catalog would shrink chunks and grow busier.
        if call.method == "small_contents" and asked <= self._deadline:
            self._began += waited
            self._deadline += waited
        answer.deadline = self._deadline
        await self._child.send(answer)

    def _collect(self) -> None:
        now = time.monotonic()
        outcomes, size = self._child.new_outcomes()
        if outcomes:
            self._on_ended(list(zip(self._left, outcomes, strict=False)), size)
            self._left = self._left[len(outcomes) :]
            self.ran += len(outcomes)
            self._task_began = now
        if now > self._deadline and len(self._left) > 1:
            self._on_unstarted(self._left[1:])
            self._left = self._left[:1]

    async def _stopped(self, seconds_allowed: float, bytes_allowed: int) -> bool:
        if not (held := self.current):
            return False
        charged = True
        if self._dropped and self._dropped[0] is held:
            reason, charged = self._dropped[1], False
        elif not held.task.scan and time.monotonic() - self._task_began > seconds_allowed:
            reason = (
                f"The task passed its time limit of {seconds_allowed:g} s. "
                "Raise timeoutSeconds if it needs longer."
            )
        elif self._used_bytes() > bytes_allowed:
            reason = (
                f"The task used more than {bytes_allowed // memory.MEBIBYTE} MB of memory. "
                "Raise the worker's memory limit, or ENRICHD_TASK_MEMORY_MB, if it needs more."
            )
        else:
            return False
        await self._child.kill()
        self._collect()
        if self.current is held:  # Otherwise it ended just in time, and the next is not to blame.
            self._blame(held, reason, charged=charged)
        return True

    def _used_bytes(self) -> int:
        used, now = memory.used_bytes(self._child.pid), time.monotonic()
        if now - self._weighed < _WEIGH_HELPERS_SECONDS:
            return used
        self._weighed = now
        return used + memory.helpers_bytes(self._child.pid)

    def _blame(self, held: Held | None, reason: str, *, charged: bool = True) -> None:
        if held:
            seconds = max(0.0, time.monotonic() - self._task_began)
            outcome = Outcome(
                held.task.id, held.task.run, "retry" if charged else "postponed", seconds, error=reason
            )
            self._on_ended([(held, outcome)], 0)
            self._left = self._left[1:]
            self.ran += 1
