"""Runs one worker: registers it, pulls its tasks, has children run them, and commits the outcomes."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from enrichd.errors import Conflict, EnrichdError, NotFound
from enrichd.logs import without_data
from enrichd.queue import ACK_WAIT_SECONDS, Consumer
from enrichd.runtime.calls import Calls
from enrichd.runtime.committer import Committer, Ended
from enrichd.runtime.intake import Held, Intake
from enrichd.runtime.messages import Loaded, LoadError
from enrichd.runtime.pool import Pool, Tenant
from enrichd.runtime.process import Child
from enrichd.runtime.watch import Watch
from enrichd.wire.control import Problem
from enrichd.wire.tasks import Commit, Outcome, Pulse, Run, Standing

log = logging.getLogger(__name__)

_BEAT_SECONDS = ACK_WAIT_SECONDS / 5
_PULSE_SECONDS = 1.0
_IDLE_PULSE_SECONDS = 2.0
_REGISTER_SECONDS = 5.0
_RELOAD_SECONDS = 5.0
_LAST_COMMIT_SECONDS = 3.0
_ABSENCE_SECONDS = 30.0
_SHARED = "It had not started, and was handed back for any replica to run."


async def load(pool: Pool, tenant: Tenant) -> Loaded:
    """Proves in a child that a worker can run. Raises `LoadError`."""
    async with pool.child(tenant) as child:
        return await pool.load(tenant, child)


class Supervisor:
    def __init__(
        self,
        tenant: Tenant,
        loaded: Loaded,
        pool: Pool,
        calls: Calls,
        consumer: Consumer,
        observe: Callable[[Sequence[Ended]], None] | None = None,
    ) -> None:
        self.name = tenant.assignment.name
        self.problem: LoadError | None = None
        """Set while the worker, which did load once, no longer does."""
        self._tenant, self._loaded, self._pool, self._calls = tenant, loaded, pool, calls
        self._registration, self._observe = loaded.registration, observe
        self._intake = Intake(consumer, self.name, side_effects=loaded.registration.side_effects)
        self._committer = Committer(self._intake, self._commit)
        self._active = asyncio.Event()
        self._heard = time.monotonic()
        self._chunks: set[asyncio.Task[None]] = set()
        self._watches: set[Watch] = set()
        self._awaits_child = False
        self._stopping: asyncio.Future[float] = asyncio.get_running_loop().create_future()

    async def register(self) -> None:
        self._note(await self._calls.patiently(self._calls.link.register, self.name, self._registration))

    def stop(self, grace: float = math.inf) -> None:
        """Makes `run` return once the running tasks have ended, or have had `grace` seconds to."""
        if not self._stopping.done():
            self._stopping.set_result(grace)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            chores = [
                group.create_task(chore) for chore in (self._committer.run(), self._beat(), self._pulse())
            ]
            pulling = group.create_task(self._pull(group))
            grace = await self._stopping
            pulling.cancel()
            await asyncio.wait([pulling])
            await self._wind_down(grace)
            for task in (*chores, *self._chunks):
                task.cancel()
        await self._intake.hand_back_all()

    async def _wind_down(self, grace: float) -> None:
        self._postpone(await self._intake.share_spare(everything=True))
        await self._quiet(grace)
        for watch in self._watches:
            if watch.current:
                watch.drop(watch.current, "The worker was stopped.")
        await self._quiet(_LAST_COMMIT_SECONDS)

    async def _quiet(self, seconds: float) -> None:
        """Waits until all is run and committed. A catalog that stays away is not waited for."""
        answered = time.monotonic()
        end = answered + seconds
        while (self._chunks or self._committer.busy) and time.monotonic() < min(
            end, answered + _ABSENCE_SECONDS
        ):
            await asyncio.sleep(0.02)
            if not self._calls.trouble:
                answered = time.monotonic()

    async def _pull(self, group: asyncio.TaskGroup) -> None:
        while True:
            while len(self._chunks) >= self._pool.limit(self._tenant):
                await asyncio.wait(self._chunks, return_when=asyncio.FIRST_COMPLETED)
            await self._committer.has_room.wait()
            await self._active.wait()
            if await self._intake.fill():
                taken = asyncio.Event()
                chunk = group.create_task(self._work(taken))
                self._chunks.add(chunk)
                chunk.add_done_callback(self._chunks.discard)
                try:
                    await taken.wait()
                finally:
                    if not taken.is_set():
                        chunk.cancel()

    async def _work(self, taken: asyncio.Event) -> None:
        """Gets a child, and only then chooses its tasks, as live ones may have arrived meanwhile."""
        self._awaits_child, asked = True, time.monotonic()
        try:
            async with self._pool.child(self._tenant, urgent=self._intake.has_live) as child:
                await self._pool.load(self._tenant, child)
                if self.problem:
                    self.problem = None
                    with suppress(EnrichdError):
                        await self.register()  # That clears the problem from its status.
                if time.monotonic() - asked > 0.01:
                    await self._intake.fill_live()
                chunk = self._intake.take() if self._active.is_set() else []
                self._awaits_child = False
                taken.set()
                if chunk:
                    await self._run(child, chunk)
        except (LoadError, OSError) as error:
            if taken.is_set():
                raise
            self._awaits_child = False
            await self._cannot_load(error)
            taken.set()

    async def _run(self, child: Child, chunk: list[Held]) -> None:
        first = chunk[0]
        self._intake.suspect_running |= first.suspect
        if not self._intake.runs_alone(first) or await self._start(first):
            self._watches.add(watch := Watch(child, chunk, self._ended, self._intake.put_back))
            await watch.run(self.name, self._calls, self._loaded.timeout_seconds, self._pool.memory_limit)
            self._watches.remove(watch)
            self._intake.paced(watch.ran, watch.seconds)
        if first.suspect:
            self._intake.suspect_running = False

    async def _start(self, held: Held) -> bool:
        run = Run(held.task.id, held.task.run)
        try:
            held.started = await self._calls.patiently(self._calls.link.start, self.name, run)
        except Exception as error:
            log.error("The catalog could not start task %d (%s).", run.id, without_data(error))
            await asyncio.sleep(_BEAT_SECONDS)
            await self._intake.hand_back([held])
            return False
        if not held.started:
            await self._intake.ack([held])
        return held.started

    async def _cannot_load(self, error: LoadError | OSError) -> None:
        problem = (
            error if isinstance(error, LoadError) else LoadError("Crashed", f"No process starts: {error}")
        )
        if not self.problem:
            log.error("%s no longer loads, so its tasks wait. %s", self.name, problem)
        self.problem = problem
        await report(self._calls, self._tenant, problem)
        await asyncio.sleep(_RELOAD_SECONDS)

    def _ended(self, ended: Sequence[Ended], size: int) -> None:
        self._committer.add(ended, size)
        if self._observe:
            self._observe(ended)
        for _, outcome in ended:
            if outcome.state in ("failed", "retry"):  # The reason may quote content, so it is not logged.
                log.info("%s: task %d ended with %s.", self.name, outcome.id, outcome.state)

    def _postpone(self, unstarted: Sequence[Held]) -> None:
        self._committer.add(
            [(held, Outcome(held.task.id, held.task.run, "postponed", error=_SHARED)) for held in unstarted]
        )

    async def _commit(self, outcomes: list[Outcome]) -> None:
        commit = Commit(self._registration.revision, outcomes, self._registration.version)
        self._note(await self._calls.patiently(self._calls.link.commit, self.name, commit))

    def _note(self, standing: Standing) -> None:
        self._heard = time.monotonic()
        if standing.active:
            self._active.set()
        elif self._active.is_set():
            log.info("%s no longer takes tasks: it is suspended, removed or replaced.", self.name)
            self._active.clear()

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_SECONDS / 2)
            if self._stopping.done() or not self._active.is_set():
                self._postpone(await self._intake.share_spare(everything=True))
            elif not self._awaits_child:
                self._postpone(await self._intake.share_spare())
            await asyncio.sleep(_BEAT_SECONDS / 2)
            await self._intake.keep(older_than=_BEAT_SECONDS)

    async def _pulse(self) -> None:
        """Asks whether long tasks are still wanted, and whether this revision is."""
        registered = time.monotonic()
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            now = time.monotonic()
            running = {watch: watch.current for watch in self._watches if watch.current}
            if not running and self._active.is_set() and now - self._heard < _IDLE_PULSE_SECONDS - 0.1:
                continue
            runs = [Run(held.task.id, held.task.run) for held in running.values()]
            pulse = Pulse(self._registration.revision, runs)
            try:
                standing = await self._calls.patiently(self._calls.link.pulse, self.name, pulse)
                for watch, held in running.items():
                    if held.task.id in standing.stale:
                        watch.drop(held, "The task is no longer wanted.")
                self._note(standing)
                if not standing.active and now - registered > _REGISTER_SECONDS:
                    registered = now  # The worker may have been removed and declared again.
                    await self.register()
            except (NotFound, Conflict):
                pass
            except Exception as error:
                log.error("The catalog could not take %s's pulse (%s).", self.name, without_data(error))


async def report(calls: Calls, tenant: Tenant, error: LoadError) -> bool:
    """Tells the catalog why a revision cannot run. Returns whether it took note."""
    problem = Problem(tenant.assignment.revision, error.reason, str(error))
    try:
        await calls.once(calls.link.report, tenant.assignment.name, problem)
    except EnrichdError:
        return False
    return True
