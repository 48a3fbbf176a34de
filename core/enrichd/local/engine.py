"""Runs resources on one host, as the operator would run them on a cluster."""

import asyncio
import gc
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from enrichd.cpus import available_cpus
from enrichd.errors import InvalidInput, Unavailable
from enrichd.local import plan
from enrichd.local.progress import Progress, obstacles
from enrichd.queue import pipe_channel
from enrichd.queue.memory import MemoryQueue
from enrichd.resources import DataWorker, GlobBatch
from enrichd.runtime.calls import Calls
from enrichd.runtime.memory import rare_collections
from enrichd.runtime.messages import ContentSource, Loaded, LoadError
from enrichd.runtime.pool import Pool, Tenant
from enrichd.runtime.supervisor import Supervisor, load
from enrichd.wire.control import BatchDeclaration, scanner_name

if TYPE_CHECKING:
    from enrichd.catalog import Catalog
    from enrichd.queue.nats import NatsQueue

TEMPORARY_FOLDER = "tmp"
_LOOK_SECONDS = 0.02
_NEAR_THE_END = 50
_REPORT_SECONDS = 0.2
_BLOCKED_SECONDS = 0.6  # Statuses are not read in one snapshot, so a standstill must last to count.
_GRACE_SECONDS = 1.0


class Engine:
    """`async with Engine(...)` returns once every worker has registered and every batch has begun a scan.

    The catalog then holds exactly these resources: others are removed, and their outputs stay. A worker that
    is named in `optional` and cannot start is left out, with its reason in `left_out`; any other is an error.
    """

    def __init__(
        self,
        data: Path,
        resources: Iterable[DataWorker | GlobBatch],
        *,
        nats_url: str | None = None,
        database_url: str | None = None,
        blobs_url: str | None = None,
        optional: Collection[str] = (),
    ) -> None:
        self.left_out: dict[str, str] = {}
        self._data, self._optional = data, optional
        self._nats_url, self._database_url, self._blobs_url = nats_url, database_url, blobs_url
        given = [*plan.standing_scanner(), *resources]  # Of two with one name, the later holds.
        self._workers = {each.name: each for each in given if isinstance(each, DataWorker)}
        self._batches = {each.name: each for each in given if isinstance(each, GlobBatch)}
        self._running: dict[str, tuple[Supervisor, asyncio.Task[None]]] = {}

    async def __aenter__(self) -> Self:
        tenants = [plan.worker_tenant(worker) for worker in self._workers.values()]
        scans = {name: plan.scan_plan(batch) for name, batch in self._batches.items()}
        tenants += [tenant for tenant, _ in scans.values()]
        async with AsyncExitStack() as stack:
            stack.enter_context(rare_collections())
            self._pool = await stack.enter_async_context(self._new_pool())
            self._pool.warm_up(len(tenants))
            loading = asyncio.create_task(self._load_all(tenants))
            stack.push_async_callback(_cancel, loading)
            await self._open(stack)
            loaded = await loading
            await asyncio.to_thread(self._declare_workers)
            stack.push_async_callback(self._stop, self._running)
            # Until the worker that settles types is known, the others would be sent files of a guessed type.
            for tenant in sorted(loaded, key=lambda each: not loaded[each].registration.settles_type):
                if tenant.assignment.name in self._workers:
                    await self._start(tenant, loaded[tenant])
            for name, (tenant, declaration) in scans.items():
                await self._scan(name, declaration, tenant, loaded[tenant])
            gc.freeze()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Running tasks get a moment to end. The rest are not charged, and resume in the next run."""
        await self._stack.aclose()

    async def add(self, batch: GlobBatch) -> None:
        """Starts one more batch, or scans again for one of this name."""
        tenant, declaration = plan.scan_plan(batch)
        loaded = await self._load_all([tenant])
        await self._stop([tenant.assignment.name])
        await self._scan(batch.name, declaration, tenant, loaded[tenant])
        self._batches[batch.name] = batch

    async def settle(self, on_progress: Callable[[Progress], None] | None = None) -> Progress:
        """Returns when all work has ended, or when none can go on, which `Progress.blocked` explains."""
        reported, moved, pause = 0.0, time.monotonic(), _LOOK_SECONDS
        while not await asyncio.to_thread(self.catalog.tasks.idle):
            if (now := time.monotonic()) - reported >= _REPORT_SECONDS:
                reported, progress = now, await asyncio.to_thread(self._progress)
                pause = _LOOK_SECONDS if progress.pending < _NEAR_THE_END else _REPORT_SECONDS / 2
                if on_progress:
                    on_progress(progress)
                if not (blocked := await self._obstacles(progress)):
                    moved = now
                elif now - moved >= _BLOCKED_SECONDS:
                    return Progress(progress.workers, progress.batches, blocked)
            await self._watch(pause)
        return await asyncio.to_thread(self._progress)

    async def run_forever(self) -> None:
        while True:
            await self._watch(60)

    def _new_pool(self) -> Pool:
        try:
            self._data.mkdir(mode=0o700, parents=True, exist_ok=True)
            return Pool(available_cpus(), self._data / TEMPORARY_FOLDER)
        except OSError as error:
            raise InvalidInput(
                f"The data folder {self._data} cannot be used: {error.strerror}. "
                "Name a writable one in ENRICHD_DATA."
            ) from None

    async def _load_all(self, tenants: list[Tenant]) -> dict[Tenant, Loaded]:
        turns = asyncio.Semaphore(available_cpus())
        loaded: dict[Tenant, Loaded] = {}
        faults: list[str] = []

        async def attempt(tenant: Tenant) -> None:
            name = tenant.assignment.name
            try:
                async with turns:
                    loaded[tenant] = await load(self._pool, tenant)
            except LoadError as error:
                if name in self._optional:
                    self.left_out[name] = str(error)
                    del self._workers[name]
                else:
                    kind = "DataWorker" if name in self._workers else "GlobBatch"
                    faults.append(f"{kind} {name.removeprefix(scanner_name(''))}: {error}")

        await asyncio.gather(*map(attempt, tenants))
        if faults:
            raise InvalidInput("\n".join(sorted(faults)))
        return loaded

    async def _open(self, stack: AsyncExitStack) -> None:
        """Imports and opens the catalog in a thread, while the children load the workers."""

        def open_catalog() -> "Catalog":
            from enrichd.catalog import Catalog

            return Catalog(self._data, database_url=self._database_url, blobs_url=self._blobs_url)

        self.catalog = await asyncio.to_thread(open_catalog)
        stack.callback(self.catalog.close)
        self._calls = Calls(self.catalog.work, ContentSource(self.catalog.blobs.location))
        stack.callback(self._calls.close)
        self._queue = await self._connect(stack)
        from enrichd.catalog.service import running

        await stack.enter_async_context(running(self.catalog, self._queue))

    async def _connect(self, stack: AsyncExitStack) -> "MemoryQueue | NatsQueue":
        if not self._nats_url:
            return MemoryQueue()
        from enrichd.queue.nats import NatsQueue, NatsSettings

        queue = await NatsQueue.connect(NatsSettings.from_environment(self._nats_url))
        stack.push_async_callback(queue.close)
        await queue.epoch()  # A person at a terminal should hear at once of a wrong URL.
        return queue

    def _declare_workers(self) -> None:
        catalog = self.catalog
        wanted = {*self._workers, *map(scanner_name, self._batches)}
        for name in {worker.name for worker in catalog.workers.list()} - wanted:
            if name.startswith(scanner_name("")):
                catalog.batches.remove(name.removeprefix(scanner_name("")))
            else:
                catalog.workers.remove(name)
        for name, worker in self._workers.items():
            catalog.workers.declare(name, worker.declaration())

    async def _scan(self, name: str, declaration: BatchDeclaration, scanner: Tenant, loaded: Loaded) -> None:
        await asyncio.to_thread(self.catalog.batches.declare, name, declaration)
        await self._start(scanner, loaded)

    async def _start(self, tenant: Tenant, loaded: Loaded) -> None:
        supervisor = Supervisor(tenant, loaded, self._pool, self._calls, self._queue)
        await supervisor.register()
        self._running[supervisor.name] = supervisor, asyncio.create_task(supervisor.run())

    async def _stop(self, names: Iterable[str]) -> None:
        stopping = [self._running.pop(name) for name in list(names) if name in self._running]
        for supervisor, _ in stopping:
            supervisor.stop(_GRACE_SECONDS)
        await asyncio.gather(*(task for _, task in stopping))

    async def _watch(self, seconds: float) -> None:
        """Waits, and raises whatever ends a supervisor meanwhile."""
        tasks = [task for _, task in self._running.values()]
        if not tasks:
            return await asyncio.sleep(seconds)
        for task in (await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_EXCEPTION))[0]:
            task.result()
        return None

    def _progress(self) -> Progress:
        return Progress(
            self.catalog.workers.list(), [self.catalog.batches.get(name) for name in self._batches]
        )

    async def _obstacles(self, progress: Progress) -> list[str]:
        from enrichd.catalog.writes.tasks import INDEXER

        try:
            channels = [each for each in await self._queue.channels() if each.startswith(pipe_channel(""))]
            blocked = obstacles(progress, {each: await self._queue.depth(each) for each in channels})
        except Unavailable:
            return []
        if blocked:
            indexing = await asyncio.to_thread(
                self.catalog.tasks.list, state="pending", worker=INDEXER, limit=1
            )
            return [] if indexing.items else blocked
        return []


async def _cancel(task: asyncio.Task[dict[Tenant, Loaded]]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
