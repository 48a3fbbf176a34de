"""Feeds every worker's lanes and every pipe. After any fault it forgets all that it knew, and asks the queue."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from enrichd.catalog.dispatch import messages, pipes
from enrichd.catalog.dispatch.lanes import WINDOW, Lane, Refill, Sent, budget
from enrichd.catalog.dispatch.stale import Stale, find_stale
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

    async def scrub(self) -> bool:
        """Deletes the queued messages that are stale. Returns whether there were any."""
        await self.epoch()  # Whatever was read from SQL before now has been published.
        found = False
        for channel in await self._feeder.channels():
            if stale := await find_stale(self._ledger, self._feeder, channel):
                found = True
                async with self._turn:
                    await self._discard(channel, stale)
        return found

    async def _declutter(self, channel: str) -> None:
        await self._discard(channel, await find_stale(self._ledger, self._feeder, channel))

    async def _discard(self, channel: str, stale: Stale) -> None:
        """The current tasks of a deleted bundle go out again at once, as the audit would not miss them for long."""
        await self._feeder.delete(list(stale))
        spared = [Sent(run - 1, run, 0) for runs in stale.values() for run in runs]
        for lane in [lane for lanes in self._lanes.values() for lane in lanes if lane.channel == channel]:
            await self._send_again(lane, spared)

    async def _send_again(self, lane: Lane, departed: list[Sent]) -> None:
        def lost() -> Refill | None:
            with self._ledger.database.read_between_writes() as sql:
                return lane.lost(sql, departed)

        if departed and (refill := await asyncio.to_thread(lost)):
            await lane.publish_again(self._feeder, refill)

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
                await self._declutter(channel)
        self._ledger.read_pipes, self._piped = read, time.monotonic()

    async def _audit(self) -> None:
        """Sends again what left the queue uncommitted, and notes how much work is in hand."""
        if await self._feeder.epoch() != self._epoch:
            raise Unavailable("The queue was lost, and is being filled again.")
        held: dict[str, int] = {}
        for lane in [lane for lanes in self._lanes.values() for lane in lanes if lane.sent]:
            depth = await self._feeder.depth(lane.channel)
            held[lane.worker] = held.get(lane.worker, 0) + lane.most_held(depth)
            await self._send_again(lane, lane.take_departed(depth))
            if lane.is_cluttered(depth):
                await self._declutter(lane.channel)
        self._ledger.held, self._audited = held, time.monotonic()
