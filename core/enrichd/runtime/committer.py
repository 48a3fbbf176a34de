"""Sends one worker's outcomes to the catalog while its next tasks run, and then acks them."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from enrichd.errors import EnrichdError
from enrichd.logs import without_data
from enrichd.runtime.intake import MOST_TASKS, Held, Intake
from enrichd.wire.tasks import Outcome

log = logging.getLogger(__name__)

COMMIT_BYTES = 8 * 1024 * 1024
_LINGER_SECONDS = 0.4
_QUICK_SECONDS = 0.1
Ended = tuple[Held, Outcome]


class Committer:
    """One commit is open at a time. What ends meanwhile joins the next, so load makes commits larger."""

    def __init__(self, intake: Intake, commit: Callable[[list[Outcome]], Awaitable[None]]) -> None:
        self._intake, self._commit = intake, commit
        self._waiting: deque[tuple[Sequence[Ended], int]] = deque()
        self._arrived = asyncio.Event()
        self.has_room = asyncio.Event()
        self.has_room.set()
        self.busy = False
        self._urgent = False

    def add(self, ended: Sequence[Ended], size: int = 0) -> None:
        if ended:
            for held, outcome in ended:
                outcome.started = held.started
                if held.live or held.started or outcome.seconds > _QUICK_SECONDS:
                    self._urgent = True
            self._waiting.append((ended, size))
            self._arrived.set()
            self.busy = True
            self._measure()

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            await self._linger()
            self._arrived.clear()
            while self._waiting:
                await self._store(self._next_commit())
            self.busy = False

    async def _linger(self) -> None:
        """While a bulk backlog lasts, quick tasks gather for a moment: a commit costs as much as several of them."""
        end = time.monotonic() + _LINGER_SECONDS
        while self._intake.has_backlog and self.has_room.is_set() and not self._urgent:
            if time.monotonic() >= end:
                break
            self._arrived.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS / 10):
                    await self._arrived.wait()
        self._urgent = False

    def _next_commit(self) -> list[Ended]:
        first, size = self._waiting.popleft()
        commit = list(first)
        while self._waiting and len(commit) < MOST_TASKS and size + self._waiting[0][1] <= COMMIT_BYTES:
            more, added = self._waiting.popleft()
            commit += more
            size += added
        self._measure()
        return commit

    def _measure(self) -> None:
        tasks = sum(len(ended) for ended, _ in self._waiting)
        if tasks < MOST_TASKS and sum(size for _, size in self._waiting) < COMMIT_BYTES:
            self.has_room.set()
        else:
            self.has_room.clear()

    async def _store(self, ended: list[Ended], *, last_resort: bool = False) -> None:
        """A refused commit is halved until the outcome at fault is alone, and only that task fails."""
        try:
            await self._commit([outcome for _, outcome in ended])
        except Exception as error:
            held, outcome = ended[0]
            if half := len(ended) // 2:
                await self._store(ended[:half])
                await self._store(ended[half:])
            elif not last_resort:
                await self._store([(held, _refused(outcome, error))], last_resort=True)
            else:
                log.error("The catalog refuses any outcome of task %d (%s).", outcome.id, without_data(error))
                await asyncio.sleep(1)
                await self._intake.hand_back([held])
        else:
            await self._intake.ack(held for held, _ in ended)


def _refused(outcome: Outcome, error: Exception) -> Outcome:
    final = isinstance(error, EnrichdError) and error.status < 500
    return Outcome(
        outcome.id,
        outcome.run,
        "failed" if final else "retry",
        outcome.seconds,
        outcome.started,
        f"The catalog could not store the outputs. {error}",
    )
