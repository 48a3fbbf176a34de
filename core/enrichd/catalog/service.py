"""What a catalog does by itself. Of several replicas, only the leader dispatches and does chores."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from enrichd.catalog import Catalog, chores, erasing, replicas, sweep
from enrichd.catalog.dispatch.dispatcher import Dispatcher
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.writes import custody
from enrichd.errors import Unavailable
from enrichd.logs import without_data
from enrichd.queue import Feeder

log = logging.getLogger(__name__)

_LEADER_CHECK_SECONDS = 1.0
_OUTAGE_GAP_SECONDS = 60  # Failures closer together than this are one outage, which is logged once.
_TIDY_SECONDS = 6 * 3600
# A worker asks about its running tasks each second, and then stops those that were erased and removes their files.
_WORKERS_NOTICE_SECONDS = 2.5


@asynccontextmanager
async def running(catalog: Catalog, feeder: Feeder) -> AsyncIterator[None]:
    ledger = catalog.ledger
    jobs = [asyncio.create_task(_lead_when_chosen(ledger, feeder))]
    if ledger.database.postgres:
        jobs.append(asyncio.create_task(_forever("listening", partial(replicas.follow_commits, ledger))))
        jobs.append(asyncio.create_task(_forever("sharing", partial(replicas.share_sight, ledger))))
    else:
        with suppress(Unavailable), ledger.write() as tx:
            custody.abandon(tx, custody.UPLOAD)
    try:
        yield
    finally:
        await _stop(jobs)


async def _stop(jobs: list[asyncio.Task[None]]) -> None:
    # A library's timeout can swallow a cancellation that arrives with it.
    while jobs := [job for job in jobs if job.cancel()]:
        await asyncio.wait(jobs, timeout=0.2)


async def _lead_when_chosen(ledger: Ledger, feeder: Feeder) -> None:
    while True:
        if await asyncio.to_thread(ledger.database.leads):
            jobs, ledger.leading = _leader_jobs(ledger, feeder), True
            if ledger.database.postgres:
                log.info("This replica now dispatches.")
            try:
                while await asyncio.to_thread(ledger.database.leads):
                    await asyncio.sleep(_LEADER_CHECK_SECONDS)
            finally:
                ledger.leading = False
                await _stop(jobs)
        await asyncio.sleep(_LEADER_CHECK_SECONDS)


def _leader_jobs(ledger: Ledger, feeder: Feeder) -> list[asyncio.Task[None]]:
    dispatcher = Dispatcher(ledger, feeder)

    def chore(work: Callable[[Ledger], bool]) -> Callable[[], Awaitable[bool]]:
        return partial(asyncio.to_thread, work, ledger)

    async def tidy_now_and_then() -> None:
        await asyncio.sleep(60)
        await chore(chores.tidy)()
        await asyncio.sleep(_TIDY_SECONDS)

    async def dispatch() -> None:
        # A queue that is older than the database holds another catalog's messages, as it does after a restore.
        if await dispatcher.epoch() < await asyncio.to_thread(_born, ledger):
            await dispatcher.scrub()
        await dispatcher.run()

    async def erase() -> None:
        await _erase(ledger, dispatcher, resumed=True)
        await _repeat(ledger, partial(_erase, ledger, dispatcher), gap=0.1, rest=5)

    loops: dict[str, Callable[[], Awaitable[None]]] = {
        "dispatch": dispatch,
        "tasks": partial(_repeat, ledger, chore(chores.keep_tasks_moving), gap=0.02, rest=0.25),
        "indexing": partial(_repeat, ledger, chore(chores.index_long_text), gap=0.05, rest=5),
        "sweep": partial(_repeat, ledger, chore(sweep.delete_garbage), gap=0.5, rest=60),
        "erasure": erase,
        "retention": tidy_now_and_then,
    }
    return [asyncio.create_task(_forever(name, loop)) for name, loop in loops.items()]


def _born(ledger: Ledger) -> int:
    with ledger.read() as sql:
        return int(sql.value("SELECT born FROM meta"))


async def _forever(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    last, failed_at = None, 0.0
    while True:
        try:
            await loop()
        except Exception as error:
            if (kind := type(error)) is not last or time.monotonic() - failed_at > _OUTAGE_GAP_SECONDS:
                log.warning("The catalog's %s job failed and will be tried again: %s", name, _cause(error))
            last, failed_at = kind, time.monotonic()
            await asyncio.sleep(1)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, Unavailable) else without_data(error)


async def _repeat(ledger: Ledger, step: Callable[[], Awaitable[bool]], *, gap: float, rest: float) -> None:
    """Runs `step` until it finds nothing to do, then again after a commit and `gap`, or else after `rest`."""
    while True:
        seen = ledger.commits.count
        if not await step():
            await asyncio.sleep(gap)
            await ledger.commits.after(seen, rest)


async def _erase(ledger: Ledger, dispatcher: Dispatcher, *, resumed: bool = False) -> bool:
    keys = await asyncio.to_thread(erasing.running, ledger)
    if not keys:
        return False
    for key in keys:
        await _in_steps(erasing.remove_rows(ledger, key))
    # A running task has a message in the queue, unless an earlier try at this erasure removed it.
    if await dispatcher.scrub() or resumed:
        await asyncio.sleep(_WORKERS_NOTICE_SECONDS)
    await asyncio.to_thread(sweep.hasten_second_looks, ledger)
    await _in_steps(erasing.clear_traces(ledger))
    await asyncio.to_thread(erasing.finish, ledger, keys)
    return True


async def _in_steps(steps: Iterator[None]) -> None:
    while await asyncio.to_thread(next, steps, True) is None:
        await asyncio.sleep(0.002)  # Other writers get their turn.
