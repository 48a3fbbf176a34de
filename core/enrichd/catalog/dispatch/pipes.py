"""A pipe that an outside client reads. Its ack is all that tells of the end, so each row keeps its sequence."""

import asyncio

import msgspec

from enrichd.catalog.dispatch.lanes import WINDOW
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.rows import tasks_where
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.notices import PipePayload
from enrichd.queue import Depth, Feeder

_LANES = ("live", "bulk")
# Tasks are sent in the order of their runs, so those in the queue are among the first of their lane.
_FIRST = "SELECT id FROM tasks WHERE state = 'pending' AND worker = ? AND lane = ? ORDER BY run LIMIT ?"


async def serve(ledger: Ledger, feeder: Feeder, channel: str, epoch: int, budget: int) -> Depth:
    """Ends the tasks that were acked and fills the window again."""
    depth = await feeder.depth(channel)
    # An empty consumer of a newer stream says nothing of what was sent to this one.
    if await feeder.epoch() == epoch:
        await asyncio.to_thread(_end_acked, ledger, channel, epoch, depth)
        unsent = await asyncio.to_thread(_unsent, ledger, channel, epoch, budget)
        if unsent:
            sequences = await feeder.publish_each(
                channel, [(f"{key}.{run}", data) for key, run, data in unsent]
            )
            await asyncio.to_thread(_record, ledger, unsent, epoch, sequences)
    return depth


def _end_acked(ledger: Ledger, channel: str, epoch: int, depth: Depth) -> None:
    floor = depth.ack_floor if depth.waiting or depth.held else 2**62
    condition = f"id IN ({_FIRST}) AND epoch = ? AND sequence <= ?"
    with ledger.read() as sql:
        lanes = [
            lane
            for lane in _LANES
            if sql.value(
                f"SELECT 1 FROM tasks WHERE {condition} LIMIT 1", channel, lane, WINDOW, epoch, floor
            )
        ]
    for lane in lanes:
        with ledger.write() as tx:
            tasks.finish(
                tx,
                tasks_where(tx.sql, condition, channel, lane, WINDOW, epoch, floor),
                "done",
                "",
                wrote=False,
            )


def _unsent(ledger: Ledger, channel: str, epoch: int, budget: int) -> list[tuple[int, int, bytes]]:
    with ledger.read() as sql:
        return [
            (key, run, msgspec.json.decode(payload, type=PipePayload).envelope())
            for lane in _LANES
            for key, run, payload in sql.rows(
                "SELECT id, run, payload FROM tasks WHERE id IN (SELECT id FROM ("
                "  SELECT id, epoch, sum(length(payload)) OVER (ORDER BY run) - length(payload) AS ahead"
                f"  FROM tasks WHERE id IN ({_FIRST})"
                ") w WHERE ahead < ? AND coalesce(epoch, 0) != ?) ORDER BY run",
                *(channel, lane, WINDOW, budget // len(_LANES), epoch),
            )
        ]


def _record(ledger: Ledger, sent: list[tuple[int, int, bytes]], epoch: int, sequences: list[int]) -> None:
    with ledger.write() as tx:
        for (key, run, _), sequence in zip(sent, sequences, strict=True):
            tx.sql.later(
                "UPDATE tasks SET epoch = ?, sequence = ? WHERE id = ? AND run = ?",
                (epoch, sequence, key, run),
            )
