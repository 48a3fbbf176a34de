"""The queue of a laptop, which lives and dies with its one event loop."""

import asyncio
import heapq
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from enrichd.queue import PULL_BYTES, Delivery, Depth, News, Queued


@dataclass
class _Channel:
    messages: dict[int, Queued] = field(default_factory=dict)
    """By sequence, in order, held ones included."""
    offered: list[int] = field(default_factory=list)
    """A heap of the sequences to deliver. Those that have left `messages` are passed over."""
    held: set[int] = field(default_factory=set)
    counts: dict[int, int] = field(default_factory=dict)
    waiters: set[asyncio.Event] = field(default_factory=set)
    has_consumer: bool = False

    def offer(self, sequence: int) -> None:
        heapq.heappush(self.offered, sequence)
        self.wake()

    def wake(self) -> None:
        for waiter in self.waiters:
            waiter.set()

    def drop(self, sequence: int) -> None:
        self.messages.pop(sequence, None)
        self.counts.pop(sequence, None)
        self.held.discard(sequence)


class MemoryQueue:
    """Both a `Feeder` and a `Consumer`. Nothing expires, as no consumer can die before the queue does."""

    def __init__(self) -> None:
        self._epoch = time.time_ns() // 1000
        self._last = self._epoch - 1
        self._channels: defaultdict[str, _Channel] = defaultdict(_Channel)

    async def close(self) -> None:
        self._channels.clear()

    async def epoch(self) -> int:
        return self._epoch

    async def ensure(self, channel: str) -> None:
        self._channels[channel].has_consumer = True
        self._channels[channel].wake()

    async def remove(self, channel: str) -> None:
        self._channels[channel] = _Channel(waiters=self._channels[channel].waiters)

    async def channels(self) -> list[str]:
        return [name for name, state in self._channels.items() if state.has_consumer]

    async def publish(self, channel: str, messages: Sequence[bytes]) -> int:
        for data in messages:
            self._append(channel, data, None)
        return self._last

    async def publish_each(self, channel: str, messages: Sequence[tuple[str, bytes]]) -> list[int]:
        known = {queued.message_id: queued.sequence for queued in self._channels[channel].messages.values()}
        for message_id, data in messages:
            if message_id not in known:
                known[message_id] = self._append(channel, data, message_id)
        return [known[message_id] for message_id, _ in messages]

    async def depth(self, channel: str) -> Depth:
        state = self._channels[channel]
        floor = next(iter(state.messages), self._last + 1) - 1
        held = len(state.held)
        return Depth(len(state.messages) - held, held, floor, bool(held or state.waiters))

    async def last(self, channel: str) -> Queued | None:
        return next(reversed(self._channels[channel].messages.values()), None)

    async def walk(self, channel: str) -> AsyncIterator[Queued]:
        for queued in list(self._channels[channel].messages.values()):
            yield queued

    async def delete(self, sequences: Sequence[int]) -> None:
        for state in self._channels.values():
            for sequence in state.messages.keys() & sequences:
                state.drop(sequence)

    async def announce(self, news: Sequence[News]) -> None:
        """No one can listen here. The same changes are in `GET /notifications`."""

    async def pull(self, channel: str, count: int) -> list[Delivery]:
        state, size = self._channels[channel], 0
        taken: list[Delivery] = []
        while state.has_consumer and state.offered and len(taken) < count and size < PULL_BYTES:
            sequence = heapq.heappop(state.offered)
            if queued := state.messages.get(sequence):
                state.held.add(sequence)
                state.counts[sequence] = state.counts.get(sequence, 0) + 1
                taken.append(Delivery(queued.data, state.counts[sequence], f"{channel} {sequence}"))
                size += len(queued.data)
        return taken

    async def wait(self, channels: Sequence[str], seconds: float) -> list[Delivery]:
        states = [self._channels[channel] for channel in channels]
        if not any(state.offered and state.has_consumer for state in states):
            arrival = asyncio.Event()
            for state in states:
                state.waiters.add(arrival)
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await arrival.wait()
            finally:
                for state in states:
                    state.waiters.discard(arrival)
        return await self.pull(channels[0], 1)

    async def ack(self, deliveries: Sequence[Delivery]) -> None:
        for state, sequence in map(self._located, deliveries):
            state.drop(sequence)

    async def hand_back(self, deliveries: Sequence[Delivery]) -> None:
        for state, sequence in map(self._located, deliveries):
            if sequence in state.held:
                state.held.remove(sequence)
                state.offer(sequence)

    async def keep(self, deliveries: Sequence[Delivery]) -> None:
        pass

    def _append(self, channel: str, data: bytes, message_id: str | None) -> int:
        self._last += 1
        state = self._channels[channel]
        state.messages[self._last] = Queued(self._last, data, message_id)
        state.offer(self._last)
        return self._last

    def _located(self, delivery: Delivery) -> tuple[_Channel, int]:
        channel, sequence = delivery.receipt.split()
        return self._channels[channel], int(sequence)
