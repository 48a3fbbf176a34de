"""A worker's lane: a bounded window of its pending tasks, in the order of their runs. It writes no SQL."""

import math
from typing import NamedTuple

from enrichd.catalog.dispatch import messages
from enrichd.catalog.dispatch.bundles import are_quick, bundled
from enrichd.catalog.storage.sql import Sql
from enrichd.queue import Depth, Feeder, work_channel

WINDOW = 2048
_QUICK_WINDOW = 4096  # A replica holds up to three full chunks: running, waiting and being committed.
_WINDOW_BYTES = 8 * 1024**2
_ALL_WINDOWS_BYTES = 128 * 1024**2  # Half of the stream: messages of replaced tasks need room too.
_FEW = 64
_ANY_RUN = 2**62


def budget(channels: int) -> int:
    """Each channel's share of the stream, so that those whose workers are stuck cannot fill it for the others."""
    return min(_ALL_WINDOWS_BYTES // max(channels, 1), _WINDOW_BYTES)


class Sent(NamedTuple):
    """The pending tasks with runs in (after, until] were published, ending at `sequence`."""

    after: int
    until: int
    sequence: int
    tasks: int = 1
    messages: int = 1


class Refill(NamedTuple):
    after: int
    until: int
    tasks: list[bytes]


class Lane:
    def __init__(self, worker: str, name: str) -> None:
        self.worker = worker
        self.name = name
        self.channel = work_channel(worker, name)
        self.sent: list[Sent] = []
        self.has_more = False
        self.seconds_each: float | None = None
        """How long a task takes, in a lane whose tasks may be bundled."""
        self._window = WINDOW
        self._cursor = 0
        self._task_bytes = 1

    async def open(self, feeder: Feeder, clock: int) -> None:
        """Takes what is already queued as sent, so that a restart of the catalog repeats no running task."""
        await feeder.ensure(self.channel)
        if last := await feeder.last(self.channel):
            self._cursor = min(messages.runs_of(last)[-1].run, clock)
            self.sent = [Sent(0, self._cursor, last.sequence)]

    def next_refill(self, sql: Sql, budget: int) -> Refill | None:
        """`budget` is the lane's share of the queue's memory, in bytes."""
        self.has_more = False
        widest = _QUICK_WINDOW if are_quick(self.seconds_each) else WINDOW
        room = self._window = max(1, min(widest, budget // self._task_bytes))
        if self.sent:
            room -= sql.value(
                "SELECT count(*) FROM tasks WHERE state = 'pending' AND worker = ? AND lane = ? AND run <= ?",
                *(self.worker, self.name, self._cursor),
            )
        if room <= self._window // 8:  # Small refills cost more than they help.
            return None
        count, size = min(room, widest // 2), budget * room // self._window
        batch, until = messages.pending(sql, self.worker, self.name, self._cursor, _ANY_RUN, count, size)
        if not batch:
            return None
        sent_bytes = sum(map(len, batch))
        self._task_bytes = sent_bytes // len(batch)
        self.has_more = len(batch) == count or sent_bytes >= size
        return Refill(self._cursor, until, batch)

    async def publish(self, feeder: Feeder, refill: Refill) -> None:
        outgoing = bundled(refill.tasks, self.seconds_each)
        sequence = await feeder.publish(self.channel, outgoing)
        self.sent.append(Sent(refill.after, refill.until, sequence, len(refill.tasks), len(outgoing)))
        self._cursor = max(self._cursor, refill.until)

    async def publish_again(self, feeder: Feeder, refill: Refill) -> None:
        """The refills that first held these tasks must not take them for lost while the new messages wait."""
        await self.publish(feeder, refill)
        last = self.sent[-1]
        self.sent = sorted(
            (
                sent._replace(sequence=last.sequence)
                if sent.after < last.until and last.after < sent.until
                else sent
                for sent in self.sent
            ),
            key=lambda sent: sent.sequence,
        )

    def most_held(self, depth: Depth) -> int:
        """How many tasks the held messages may stand for."""
        return depth.held * max((math.ceil(sent.tasks / sent.messages) for sent in self.sent), default=1)

    def is_cluttered(self, depth: Depth) -> bool:
        """Replaced tasks leave their messages, which pile up while no one pulls. The newest are those that wait."""
        tasks, unexplained = 0, depth.waiting
        for sent in reversed(self.sent):
            waiting = min(unexplained, sent.messages)
            tasks += sent.tasks * waiting // sent.messages
            unexplained -= waiting
        return tasks + unexplained > 2 * self._window + _FEW

    def take_departed(self, depth: Depth) -> list[Sent]:
        """Forgets the refills whose messages have all left the queue, and returns them."""
        is_empty = not depth.waiting and not depth.held
        departed = [sent for sent in self.sent if is_empty or sent.sequence <= depth.ack_floor]
        self.sent = self.sent[len(departed) :]
        if len(self.sent) > WINDOW:  # One long task holds the floor down. The oldest refills can be one.
            older, self.sent = self.sent[:WINDOW], self.sent[WINDOW:]
            self.sent.insert(
                0, Sent(min(s.after for s in older), max(s.until for s in older), older[-1].sequence)
            )
        return departed

    def lost(self, sql: Sql, departed: list[Sent]) -> Refill | None:
        """A commit comes before its ack, so a task that left the queue and is still pending was lost."""
        batch: list[bytes] = []
        for after, until in _joined(departed):
            batch += messages.pending(sql, self.worker, self.name, after, until, _ANY_RUN)[0]
        return (
            Refill(min(s.after for s in departed), max(s.until for s in departed), batch) if batch else None
        )


def _joined(sent: list[Sent]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for after, until, *_ in sorted(sent):
        if ranges and after <= ranges[-1][1]:
            ranges[-1] = ranges[-1][0], max(until, ranges[-1][1])
        else:
            ranges.append((after, until))
    return ranges
