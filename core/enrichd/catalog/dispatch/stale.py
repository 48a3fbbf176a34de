"""Finds the queued messages that no longer stand for their tasks."""

import asyncio

from enrichd.catalog.dispatch.messages import runs_of
from enrichd.catalog.ledger import Ledger
from enrichd.queue import Feeder

Stale = dict[int, list[int]]
"""The sequence of each such message, with the runs in it that are still current."""


async def find_stale(ledger: Ledger, feeder: Feeder, channel: str) -> Stale:
    """A message is stale when it has no current run, or names a task that is gone, as an erased file's is.

    A bundle may be held for one slow task after its others have ended, so an ended run alone condemns only
    the newest messages, which no one holds.
    """
    walked = [(queued.sequence, runs_of(queued)) async for queued in feeder.walk(channel)]

    if not walked:
        return {}
    waiting = (await feeder.depth(channel)).waiting

    def current_runs() -> dict[int, int | None]:
        with ledger.read() as sql:
            return dict(
                sql.rows(
                    "SELECT id, CASE WHEN state = 'pending' THEN run END FROM tasks WHERE id IN ?",
                    [run.id for _, runs in walked for run in runs],
                )
            )

    current = await asyncio.to_thread(current_runs)
    stale: Stale = {}
    for position, (sequence, runs) in enumerate(walked):
        spared = [run.run for run in runs if current.get(run.id) == run.run]
        is_wasteful = position >= len(walked) - waiting and len(spared) < len(runs)
        if not spared or is_wasteful or any(run.id not in current for run in runs):
            stale[sequence] = spared
    return stale
