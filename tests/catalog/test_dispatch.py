import asyncio
import time

import msgspec

from enrichd.catalog.dispatch import dispatcher, lanes
from enrichd.catalog.service import running
from enrichd.queue import pipe_channel, work_channel
from enrichd.queue.memory import MemoryQueue
from enrichd.wire.tasks import Emission, Task

LIVE = work_channel("w", "live")


async def until(condition):
    deadline = time.monotonic() + 60
    while not (value := await condition()):
        assert time.monotonic() < deadline
        await asyncio.sleep(0.02)
    return value


async def queued(queue, channel):
    await queue.ensure(channel)
    return [message async for message in queue.walk(channel)]


async def drain(desk, queue, channel, count, *, largest):
    """Takes `count` messages, and checks that the queue never holds more than `largest` bytes."""
    taken = []
    while len(taken) < count:
        held = await until(lambda: queued(queue, channel))
        assert sum(len(message.data) for message in held) <= largest
        deliveries = await queue.pull(channel, 100)
        for delivery in deliveries if channel == LIVE else ():
            desk.commit("w", msgspec.json.decode(delivery.data, type=Task))
        await queue.ack(deliveries)
        taken += [delivery.data for delivery in deliveries]
    return taken


async def test_a_window_is_bounded_in_bytes_and_still_delivers_everything_once(desk, monkeypatch):
    monkeypatch.setattr(lanes, "_WINDOW_BYTES", 30_000)
    desk.worker("w")
    for number in range(30):
        desk.put(f"/{number}", properties={"padding": [0] * 2500})
    async with running(desk.catalog, queue := MemoryQueue()):
        assert len(set(await drain(desk, queue, LIVE, 30, largest=40_000))) == 30
    assert desk.catalog.workers.get("w").done == 30


async def test_a_pipe_is_bounded_in_bytes_and_an_ack_ends_its_task(desk, monkeypatch):
    monkeypatch.setattr(lanes, "_WINDOW_BYTES", 40_000)
    desk.worker("w")
    desk.put("/a")
    desk.run("w", emissions=[Emission("out", {"n": number, "padding": "x" * 5000}) for number in range(12)])
    async with running(desk.catalog, queue := MemoryQueue()):
        assert len(set(await drain(desk, queue, pipe_channel("out"), 12, largest=40_000))) == 12
        await until(lambda: asyncio.to_thread(desk.catalog.tasks.idle))


async def test_a_restart_repeats_nothing_and_a_lost_message_is_sent_again(desk):
    desk.worker("w")
    desk.put("/a")
    queue = MemoryQueue()
    async with running(desk.catalog, queue):
        await until(lambda: queued(queue, LIVE))
    desk.put("/b")

    async def holds(count):
        return len(messages := await queued(queue, LIVE)) == count and messages

    async with running(desk.catalog, queue):
        before = await until(lambda: holds(2))
        assert [msgspec.json.decode(message.data, type=Task).element.path for message in before] == [
            "/a",
            "/b",
        ]
        await queue.delete([message.sequence for message in before])
        assert [message.data for message in await until(lambda: holds(2))] == [
            message.data for message in before
        ]


async def test_messages_of_replaced_files_do_not_pile_up_on_a_pipe_with_no_reader(desk, monkeypatch):
    monkeypatch.setattr(dispatcher, "_CLUTTERED_PIPE", 2, raising=False)
    async with running(desk.catalog, queue := MemoryQueue()):
        for version in range(4):
            await asyncio.to_thread(desk.scan, {"a": b"%d" % version}, target_pipe="p", rescan=str(version))
            tstamp = int(desk.catalog.elements.at("/docs/a").tstamp, 16)

            async def is_last_of_few(mark=b"docs.%d" % tstamp):
                held = await queued(queue, pipe_channel("p"))
                return 0 < len(held) <= 2 and mark in held[-1].data

            await until(is_last_of_few)


def test_an_outcome_without_a_time_does_not_make_a_worker_look_quick(desk):
    desk.worker("w")
    for name, timing, expected in ("a", {}, None), ("b", {"seconds": 3}, 3), ("c", {}, 3):
        desk.put(f"/{name}")
        desk.run("w", **timing)
        assert desk.catalog.workers.get("w").task_seconds == expected
