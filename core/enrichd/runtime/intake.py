"""The tasks that one worker has taken from the queue, and which of them it runs next."""

import asyncio
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from enrichd.errors import Unavailable
from enrichd.queue import Consumer, Delivery, work_channel
from enrichd.wire.tasks import Task

log = logging.getLogger(__name__)

CHUNK_SECONDS = 0.1
MOST_TASKS = 1024
_SPARE_SECONDS = 1.0
_REMEMBERED = 8 * MOST_TASKS
_SHORTEST_WAIT, _LONGEST_WAIT = 0.005, 0.25
_TASKS: msgspec.json.Decoder[Task | list[Task]] = msgspec.json.Decoder(Task | list[Task])


@dataclass(slots=True, eq=False)
class Parcel:
    """A message, which is answered when the last of its tasks is released."""

    delivery: Delivery
    size: int
    held: int
    moved: float
    """When it arrived, or when one of its tasks last ended."""
    returned: bool = False


@dataclass(slots=True, eq=False)
class Held:
    task: Task
    parcel: Parcel
    live: bool
    since: float
    suspect: bool
    """Whether it may have killed a runtime that held it before."""
    started: bool = False
    """Whether the catalog has recorded this attempt."""


def next_count(count: int, ran: int, seconds: float) -> int:
    """How many tasks make up the next chunk, after `ran` took `seconds`. It grows fourfold at most."""
    fitting = int(CHUNK_SECONDS * ran / max(seconds, 1e-6))
    return max(1, min(fitting, max(count, 4 * ran), MOST_TASKS))


class Intake:
    """A task is held from its pull until its ack or hand-back. It is spare while it waits to be run."""

    def __init__(self, consumer: Consumer, worker: str, *, side_effects: bool) -> None:
        self._consumer, self._worker, self._side_effects = consumer, worker, side_effects
        self._channels = [work_channel(worker, "live"), work_channel(worker, "bulk")]
        self._spare: dict[bool, deque[Held]] = {True: deque(), False: deque()}
        self._held: dict[tuple[int, int], Held] = {}
        self._shared: dict[int, int] = {}
        """The delivery count of each run that was handed back unstarted. If it returns, it is no suspect."""
        self._count = 1
        self._bundle_size = 1
        self._wait = _SHORTEST_WAIT
        self.has_backlog = False
        """Whether the last pull of bulk work got all that it asked for."""
        self.suspect_running = False
        """Suspects run one at a time, or one that kills the runtime would have the others charged too."""

    @property
    def has_live(self) -> bool:
        return self._first(True) is not None

    async def fill(self) -> bool:
        """Whether there is a task to `take`. It idles for a moment when there is none."""
        try:
            if await self._fill_lane(True) or await self._fill_lane(False):
                self._wait = _SHORTEST_WAIT
                return True
            if max(map(len, self._spare.values())) >= MOST_TASKS:  # All are suspects, and one is running.
                await asyncio.sleep(_SHORTEST_WAIT)
                return False
            # Only live work is sure to end the wait, so it starts short: bulk work comes in waves.
            self._hold(await self._consumer.wait(self._channels, self._wait), live=True)
            self._wait = min(self._wait * 2, _LONGEST_WAIT)
        except Unavailable:
            await asyncio.sleep(_LONGEST_WAIT)
        return self._first(True) is not None

    async def fill_live(self) -> None:
        with suppress(Unavailable):
            await self._fill_lane(True)

    def take(self) -> list[Held]:
        """The next chunk: live tasks if there are any, and one that must run alone by itself."""
        if not (first := self._first(True) or self._first(False)):
            return []
        spare = self._spare[first.live]
        spare.remove(first)
        chunk = [first]
        if not self.runs_alone(first):
            while spare and len(chunk) < self._count and not self.runs_alone(spare[0]):
                chunk.append(spare.popleft())
        return chunk

    def runs_alone(self, held: Held) -> bool:
        return self._side_effects or held.suspect or held.task.attempts > 0

    def paced(self, ran: int, seconds: float) -> None:
        self._count = 1 if self._side_effects else next_count(self._count, ran, seconds)

    def put_back(self, unstarted: Sequence[Held]) -> None:
        for held in reversed(unstarted):
            self._spare[held.live].appendleft(held)

    async def share_spare(self, *, everything: bool = False) -> list[Held]:
        """Hands back what has waited too long here, for another replica to run.

        A bundle's tasks are returned instead, for the caller to postpone: they then travel alone if they are slow.
        A new run clears a task of suspicion, so suspects go back in their message, or else stay while it moves on.
        """
        moment = math.inf if everything else time.monotonic() - _SPARE_SECONDS
        overdue = [held for spare in self._spare.values() for held in spare if held.since <= moment]
        counts = Counter(held.parcel for held in overdue)
        returned, postponed = [], []
        for held in overdue:
            parcel = held.parcel
            if parcel.size == 1 or (held.suspect and (everything or counts[parcel] == parcel.size)):
                returned.append(held)
            elif not held.suspect or parcel.moved <= moment:
                postponed.append(held)
        leaving = {*postponed, *returned}
        for live, spare in self._spare.items():
            self._spare[live] = deque(held for held in spare if held not in leaving)
        if len(self._shared) > _REMEMBERED:
            self._shared.clear()
        self._shared |= {held.task.run: held.parcel.delivery.count for held in returned if not held.suspect}
        await self.hand_back(returned)
        return postponed

    async def ack(self, tasks: Iterable[Held]) -> None:
        ended, now = [], time.monotonic()
        for held in tasks:
            if self._held.pop((held.task.id, held.task.run), None):
                parcel = held.parcel
                parcel.held, parcel.moved = parcel.held - 1, now
                if not parcel.held:
                    ended.append(parcel)
        if ended:
            with suppress(Unavailable):  # Then they are delivered again, and the catalog knows what is done.
                await self._consumer.ack([parcel.delivery for parcel in ended if not parcel.returned])
                await self._consumer.hand_back([parcel.delivery for parcel in ended if parcel.returned])

    async def hand_back(self, tasks: Sequence[Held]) -> None:
        for held in tasks:
            held.parcel.returned = True
        await self.ack(tasks)

    async def hand_back_all(self) -> None:
        for spare in self._spare.values():
            spare.clear()
        await self.hand_back(list(self._held.values()))

    async def keep(self, *, older_than: float) -> None:
        moment = time.monotonic() - older_than
        if old := {held.parcel for held in self._held.values() if held.since <= moment}:
            with suppress(Unavailable):
                await self._consumer.keep([parcel.delivery for parcel in old])

    async def _fill_lane(self, live: bool) -> bool:
        if not self._first(live) and len(self._spare[live]) < MOST_TASKS:
            messages = self._count if live else math.ceil(self._count / self._bundle_size)
            deliveries = await self._consumer.pull(self._channels[not live], messages)
            self._hold(deliveries, live)
            if not live:
                self.has_backlog = len(deliveries) == messages
        return self._first(live) is not None

    def _first(self, live: bool) -> Held | None:
        return next((held for held in self._spare[live] if not (self.suspect_running and held.suspect)), None)

    def _hold(self, deliveries: list[Delivery], live: bool) -> None:
        now = time.monotonic()
        for delivery in deliveries:
            try:
                decoded = _TASKS.decode(delivery.data)
            except msgspec.DecodeError:
                # It stays queued: during an upgrade, a replica with a newer enrichd may be able to read it.
                if delivery.count == 1:
                    log.error(
                        "%s cannot read a task. Give it the catalog's version of enrichd.", self._worker
                    )
                continue
            tasks = decoded if isinstance(decoded, list) else [decoded]
            parcel = Parcel(delivery, len(tasks), len(tasks), now)
            if not live:
                self._bundle_size = len(tasks) or 1
            for task in tasks:
                if twin := self._held.get((task.id, task.run)):
                    twin.parcel.held -= 1  # The queue was rebuilt while we held it. Once is enough.
                    twin.parcel = parcel
                else:
                    suspect = delivery.count > 1 and delivery.count > self._shared.pop(task.run, 0) + 1
                    self._held[task.id, task.run] = held = Held(task, parcel, live, now, suspect)
                    self._spare[live].append(held)
