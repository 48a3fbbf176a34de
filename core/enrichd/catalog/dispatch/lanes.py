"""A worker's lane: a bounded window of its pending tasks, in the order of their runs. It writes no SQL."""

from typing import NamedTuple

from enrichd.catalog.dispatch import messages
from enrichd.catalog.storage.sql import Sql
from enrichd.queue import Depth, Feeder, work_channel

WINDOW = 2048
_SMALLEST_REFILL = 256
_LARGEST_REFILL = 1024
_ANY_RUN = 2**62


class Sent(NamedTuple):
    """The pending tasks with runs in (after, until] were published, ending at `sequence`."""

    after: int
    until: int
    sequence: int


class Refill(NamedTuple):
    after: int
    until: int
    messages: list[bytes]


class Lane:
    def __init__(self, worker: str, name: str) -> None:
        self.worker = worker
        self.name = name
        self.channel = work_channel(worker, name)
        self.sent: list[Sent] = []
        self.has_more = False
        self._cursor = 0

    async def open(self, feeder: Feeder, clock: int) -> None:
        """Takes what is already queued as sent, so that a restart of the catalog repeats no running task."""
        await feeder.ensure(self.channel)
        if last := await feeder.last(self.channel):
            self._cursor = min(messages.run_of(last).run, clock)
            self.sent = [Sent(0, self._cursor, last.sequence)]

    def next_refill(self, sql: Sql) -> Refill | None:
        self.has_more = False
        room = WINDOW
        if self.sent:
            room -= sql.value(
                "SELECT count(*) FROM tasks WHERE state = 'pending' AND worker = ? AND lane = ? AND run <= ?",
                *(self.worker, self.name, self._cursor),
            )
        if room < _SMALLEST_REFILL:
            return None
        batch, until = messages.pending(
            sql, self.worker, self.name, self._cursor, _ANY_RUN, min(room, _LARGEST_REFILL)
        )
        self.has_more = len(batch) == _LARGEST_REFILL
        return Refill(self._cursor, until, batch) if batch else None

    async def publish(self, feeder: Feeder, refill: Refill) -> None:
        sequence = await feeder.publish(self.channel, refill.messages)
        self.sent.append(Sent(refill.after, refill.until, sequence))
        self._cursor = max(self._cursor, refill.until)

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
    for after, until, _ in sorted(sent):
        if ranges and after <= ranges[-1][1]:
            ranges[-1] = ranges[-1][0], max(until, ranges[-1][1])
        else:
            ranges.append((after, until))
    return ranges
