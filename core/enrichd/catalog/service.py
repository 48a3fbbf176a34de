"""What a catalog does by itself. Of several replicas, only the leader dispatches and does chores."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from enrichd.catalog import Catalog, chores, erasing, sweep
from enrichd.catalog.dispatch.dispatcher import Dispatcher
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.writes import custody
from enrichd.errors import Unavailable
from enrichd.logs import without_data
from enrichd.queue import Feeder

log = logging.getLogger(__name__)

_LEADER_CHECK_SECONDS = 1.0
_REPLICA_POLL_SECONDS = 0.02
_TIDY_SECONDS = 6 * 3600
# A worker asks about its running tasks each second, and then stops those that were erased and removes their files.
_WORKERS_NOTICE_SECONDS = 2.5


@asynccontextmanager
async def running(catalog: Catalog, feeder: Feeder) -> AsyncIterator[None]:
    ledger = catalog.ledger
    jobs = [asyncio.create_task(_lead_when_chosen(ledger, feeder))]
    if ledger.database.postgres:
        jobs.append(asyncio.create_task(_follow_other_replicas(ledger)))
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
            jobs, ledger.leading = _leader_jobs(ledger, Dispatcher(ledger, feeder)), True
            try:
                while await asyncio.to_thread(ledger.database.leads):
                    await asyncio.sleep(_LEADER_CHECK_SECONDS)
            finally:
                ledger.leading = False
                await _stop(jobs)
        await asyncio.sleep(_LEADER_CHECK_SECONDS)


def _leader_jobs(ledger: Ledger, dispatcher: Dispatcher) -> list[asyncio.Task[None]]:
    def chore(work: Callable[[Ledger], bool]) -> Callable[[], Awaitable[bool]]:
        return partial(asyncio.to_thread, work, ledger)

    async def tidy_now_and_then() -> None:
        await asyncio.sleep(60)
        await chore(chores.tidy)()
        await asyncio.sleep(_TIDY_SECONDS)

    loops: dict[str, Callable[[], Awaitable[None]]] = {
        "dispatch": dispatcher.run,
        "tasks": partial(_repeat, ledger, chore(chores.keep_tasks_moving), gap=0.02, rest=0.25),
        "indexing": partial(_repeat, ledger, chore(chores.index_long_text), gap=0.05, rest=5),
        "sweep": partial(_repeat, ledger, chore(sweep.delete_garbage), gap=0.5, rest=60),
        "erasure": partial(_repeat, ledger, partial(_erase, ledger, dispatcher), gap=0.1, rest=5),
        "retention": tidy_now_and_then,
    }
    return [asyncio.create_task(_forever(name, loop)) for name, loop in loops.items()]


async def _forever(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    last = None
    while True:
        try:
            await loop()
        except Exception as error:
            if (kind := type(error)) is not last:
                log.warning("The catalog's %s job failed and will be tried again: %s", name, _cause(error))
            last = kind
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


async def _erase(ledger: Ledger, dispatcher: Dispatcher) -> bool:
    keys = await asyncio.to_thread(erasing.running, ledger)
    if not keys:
        return False
    for key in keys:
        await _in_steps(erasing.remove_rows(ledger, key))
    if await dispatcher.scrub():
        await asyncio.sleep(_WORKERS_NOTICE_SECONDS)
    await _in_steps(erasing.clear_traces(ledger))
    await asyncio.to_thread(erasing.finish, ledger, keys)
    return True


async def _in_steps(steps: Iterator[None]) -> None:
    while await asyncio.to_thread(next, steps, True) is None:
        await asyncio.sleep(0.002)  # Other writers get their turn.


async def _follow_other_replicas(ledger: Ledger) -> None:
    def clock() -> int:
        with ledger.database.unlocked() as sql:
            return int(sql.value("SELECT clock FROM meta"))

    seen = None
    while True:
        with suppress(Unavailable):
            if (latest := await asyncio.to_thread(clock)) != seen:
                seen = latest
                ledger.commits.announce()
        await asyncio.sleep(_REPLICA_POLL_SECONDS)
