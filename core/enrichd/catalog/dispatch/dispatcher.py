"""Feeds every worker's lanes and every pipe. After any fault it forgets all that it knew, and asks the queue."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from enrichd.catalog.dispatch import messages, pipes
from enrichd.catalog.dispatch.lanes import WINDOW, Lane, Refill, Sent, budget
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.routing import Roster
from enrichd.catalog.storage import rows
from enrichd.errors import Unavailable
from enrichd.queue import Feeder, News, pipe_channel

log = logging.getLogger(__name__)

_AUDIT_SECONDS = 1.0
_PIPE_SECONDS = 0.1
_CLUTTERED_PIPE = 4 * WINDOW  # Twice what its two lanes can have sent.
_ANNOUNCED_AT_ONCE = 4096


@dataclass
class _Pass:
    roster: Roster
    clock: int
    pipes: set[str]
    refills: list[tuple[Lane, Refill]] = field(default_factory=list)
    announcements: Sequence[News] = ()


class Dispatcher:
    def __init__(self, ledger: Ledger, feeder: Feeder) -> None:
        self._ledger = ledger
        self._feeder = feeder
        self._turn = asyncio.Lock()
        self._announced = rows.now()
        self._forget()

    async def run(self) -> None:
        failing = False
        try:
            while True:
                seen = self._ledger.commits.count
                try:
                    async with self._turn:
                        pause = await self._step()
                except Unavailable as error:
                    self._forget()
                    if failing:
                        await asyncio.sleep(0.25)
                    else:
                        log.warning("Dispatch is paused and will resume by itself: %s", error)
                    failing = True
                    continue
                if failing:
                    log.info("Dispatch has resumed.")
                failing = False
                await self._ledger.commits.after(seen, pause)
        finally:
            self._forget()

    async def epoch(self) -> int:
        """The queue's, between two steps: two callers must not make its stream at once."""
        async with self._turn:
            return await self._feeder.epoch()

    async def scrub(self, channel: str | None = None) -> bool:
        """Deletes the queued messages with a task that is gone or has a newer run. Returns whether there were any.

        Other tasks of the same bundle are then lost, and the audit sends them again.
        """
        if channel is None:
            await self.epoch()  # Whatever was read from SQL before now has been published.
            return any([await self.scrub(each) for each in await self._feeder.channels()])
        walked = [
            (queued.sequence, run)
            async for queued in self._feeder.walk(channel)
            for run in messages.runs_of(queued)
        ]

        def stale() -> list[int]:
            with self._ledger.read() as sql:
                current = set(
                    sql.column(
                        "SELECT run FROM tasks WHERE id IN ? AND state = 'pending'",
                        [run.id for _, run in walked],
                    )
                )
            return sorted({sequence for sequence, run in walked if run.run not in current})

        sequences = await asyncio.to_thread(stale) if walked else []
        await self._feeder.delete(sequences)
        return bool(sequences)

    def _budget(self) -> int:
        return budget(2 * len(self._lanes) + len(self._pipes))

    def _forget(self) -> None:
        self._epoch: int | None = None
        self._roster_version: int | None = None
        self._lanes: dict[str, tuple[Lane, Lane]] = {}
        self._pipes: set[str] = set()
        self._filled: dict[str, int] = {}
        self._audited = self._piped = 0.0
        self._ledger.held = None

    async def _step(self) -> float:
        """Returns how long it may rest if nothing is committed."""
        if self._epoch is None:
            self._epoch = await self._feeder.epoch()
        now = await asyncio.to_thread(self._collect)
        for lane, refill in now.refills:
            await lane.publish(self._feeder, refill)
        if now.announcements:
            await self._feeder.announce(now.announcements)
        if now.roster.version != self._roster_version:
            await self._follow(now)
            return 0
        if now.pipes and time.monotonic() - self._piped >= _PIPE_SECONDS:
            await self._serve_pipes(now.pipes, self._epoch)
        if time.monotonic() - self._audited >= _AUDIT_SECONDS:
            await self._audit()
        if len(now.announcements) == _ANNOUNCED_AT_ONCE or any(lane.has_more for lane, _ in now.refills):
            return 0
        return _PIPE_SECONDS if now.pipes else _AUDIT_SECONDS

    def _collect(self) -> _Pass:
        with self._ledger.database.read_between_writes() as sql:
            clock, version = sql.row("SELECT clock, roster FROM meta")
            busy = sql.rows("SELECT worker, touched, seconds FROM tallies WHERE batch = 0 AND pending > 0")
            now = _Pass(self._ledger.roster(sql, version), clock, set())
            for worker, touched, seconds in busy:
                member = now.roster.members.get(worker)
                if worker.startswith(pipe_channel("")):
                    if now.roster.reader_of(worker.removeprefix(pipe_channel(""))) == worker:
                        now.pipes.add(worker)
                elif member and member.takes_work and self._filled.get(worker) != touched:
                    lanes = self._lanes.get(worker, ())
                    if lanes:
                        lanes[1].seconds_each = None if member.side_effects else seconds
                    refills = ((lane, lane.next_refill(sql, self._budget())) for lane in lanes)
                    now.refills += [(lane, refill) for lane, refill in refills if refill]
                    if not any(lane.has_more for lane in lanes):
                        self._filled[worker] = touched
            now.announcements, self._announced = messages.announcements(
                sql, self._announced, _ANNOUNCED_AT_ONCE
            )
        return now

    async def _follow(self, now: _Pass) -> None:
        """Opens the lanes of new workers, and removes channels that no one will read."""
        names = {member.name for member in now.roster.present}
        self._lanes = {name: lanes for name, lanes in self._lanes.items() if name in names}
        for name in names - self._lanes.keys():
            lanes = Lane(name, "live"), Lane(name, "bulk")
            for lane in lanes:
                await lane.open(self._feeder, now.clock)
            self._lanes[name] = lanes
            self._filled.pop(name, None)
        in_use = {lane.channel for lanes in self._lanes.values() for lane in lanes}
        for channel in await self._feeder.channels():
            pipe = channel.removeprefix(pipe_channel(""))
            if channel not in in_use and (pipe == channel or now.roster.reader_of(pipe) != channel):
                await self._feeder.remove(channel)
                self._pipes.discard(channel)
        self._roster_version = now.roster.version

    async def _serve_pipes(self, channels: set[str], epoch: int) -> None:
        read = set()
        for channel in channels:
            if channel not in self._pipes:
                await self._feeder.ensure(channel)
                self._pipes.add(channel)
            depth = await pipes.serve(self._ledger, self._feeder, channel, epoch, self._budget())
            if depth.has_reader:
                read.add(channel)
            if depth.waiting > _CLUTTERED_PIPE:
                await self.scrub(channel)
        self._ledger.read_pipes, self._piped = read, time.monotonic()

    async def _audit(self) -> None:
        """Sends again what left the queue uncommitted, and notes how much work is in hand."""
        if await self._feeder.epoch() != self._epoch:
            raise Unavailable("The queue was lost, and is being filled again.")
        held: dict[str, int] = {}
        departed: list[tuple[Lane, list[Sent]]] = []
        for lane in [lane for lanes in self._lanes.values() for lane in lanes if lane.sent]:
            depth = await self._feeder.depth(lane.channel)
            held[lane.worker] = held.get(lane.worker, 0) + depth.held
            if gone := lane.take_departed(depth):
                departed.append((lane, gone))
            if lane.is_cluttered(depth):
                await self.scrub(lane.channel)

        def lost() -> list[tuple[Lane, Refill]]:
            with self._ledger.database.read_between_writes() as sql:
                return [(lane, refill) for lane, gone in departed if (refill := lane.lost(sql, gone))]

        for lane, refill in await asyncio.to_thread(lost) if departed else []:
            await lane.publish(self._feeder, refill)
        self._ledger.held, self._audited = held, time.monotonic()
