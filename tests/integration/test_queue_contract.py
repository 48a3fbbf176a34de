"""One contract, held by the in-process queue and by a real nats-server alike."""

import asyncio
import uuid
from dataclasses import dataclass

import nats
import pytest

from enrichd.queue import PULL_BYTES
from enrichd.queue.connection import flush
from enrichd.queue.memory import MemoryQueue
from enrichd.queue.nats import NatsQueue, NatsSettings
from support.nats import NatsServer

LIVE, BULK, PIPE = "work.a.live", "work.a.bulk", "pipe.out"


@dataclass
class Told:
    channel: str
    number: int
    encoded: bool = False

    def encode(self):
        self.encoded = True
        return b"%d" % self.number


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with NatsServer(tmp_path_factory.mktemp("nats")) as running:
        yield running


@pytest.fixture(params=["memory", "nats"])
async def queue(request, server):
    settings = NatsSettings(server.url, uuid.uuid4().hex, max_bytes=32 * 2**20)
    queue = MemoryQueue() if request.param == "memory" else await NatsQueue.connect(settings)
    await queue.epoch()
    for channel in (LIVE, BULK, PIPE):
        await queue.ensure(channel)
    yield queue
    await queue.close()


async def settled(queue, channel, waiting, held):
    """Acks are not confirmed, so their effect is awaited."""
    async with asyncio.timeout(20):
        while ((depth := await queue.depth(channel)).waiting, depth.held) != (waiting, held):
            await asyncio.sleep(0.01)
    return depth


async def pulled(queue, channel, count):
    taken = []
    async with asyncio.timeout(20):
        while len(taken) < count:
            taken += await queue.pull(channel, count - len(taken)) or await queue.wait([channel], 0.05)
    return taken


async def contents(queue, channel):
    return [queued.data async for queued in queue.walk(channel)]


async def test_sequences_start_at_a_stable_epoch(queue):
    epoch = await queue.epoch()
    assert epoch > 10**15
    assert await queue.publish(LIVE, [b"1", b"2"]) == epoch + 1
    assert await queue.epoch() == epoch


async def test_a_channel_delivers_its_own_messages_in_order(queue):
    await queue.publish(BULK, [b"1", b"2", b"3"])
    await settled(queue, BULK, 3, 0)
    assert await queue.pull(LIVE, 5) == []
    assert [(each.data, each.count) for each in await queue.pull(BULK, 2)] == [(b"1", 1), (b"2", 1)]
    assert [each.data for each in await queue.pull(BULK, 5)] == [b"3"]
    assert (await settled(queue, BULK, 0, 3)).has_reader


async def test_the_ack_floor_stops_below_the_first_unacked_message(queue):
    last = await queue.publish(BULK, [b"1", b"2", b"3"])
    first, second, third = await pulled(queue, BULK, 3)
    await queue.keep([second])
    await queue.ack([first, third])
    assert (await settled(queue, BULK, 0, 1)).ack_floor == last - 2
    await queue.ack([second])
    depth = await settled(queue, BULK, 0, 0)
    assert (depth.ack_floor, depth.has_reader) == (last, False)


async def test_a_message_handed_back_returns_with_a_higher_count(queue):
    await queue.publish(LIVE, [b"1"])
    await queue.hand_back(await pulled(queue, LIVE, 1))
    assert [(each.data, each.count) for each in await pulled(queue, LIVE, 1)] == [(b"1", 2)]


async def test_wait_takes_a_message_as_it_arrives(queue):
    assert await queue.wait([LIVE, BULK], 0.01) == []
    waiting = asyncio.create_task(queue.wait([LIVE, BULK], 200))
    while not (await queue.depth(LIVE)).has_reader:
        await asyncio.sleep(0.01)
    await queue.publish(LIVE, [b"1"])
    assert [each.data for each in await asyncio.wait_for(waiting, 20)] == [b"1"]


async def test_a_pull_is_bounded_in_bytes(queue):
    await queue.publish(BULK, [bytes(200_000)] * 40)
    await settled(queue, BULK, 40, 0)
    assert 0 < len(await queue.pull(BULK, 40)) <= PULL_BYTES // 200_000 + 1


async def test_a_repeated_id_is_stored_once(queue):
    first = await queue.publish_each(PIPE, [("a", b"1"), ("b", b"2")])
    again = await queue.publish_each(PIPE, [("b", b"2"), ("c", b"3")])
    assert again == [first[1], first[1] + 1]
    assert [queued.message_id async for queued in queue.walk(PIPE)] == ["a", "b", "c"]
    assert (await queue.last(PIPE)).sequence == again[1]


async def test_walk_and_delete_reach_held_messages(queue):
    assert await queue.last(BULK) is None
    await queue.publish(LIVE, [b"other"])
    last = await queue.publish(BULK, [b"1", b"2", b"3"])
    await pulled(queue, BULK, 1)
    assert await contents(queue, BULK) == [b"1", b"2", b"3"]
    await queue.delete([last - 2, last, last, last + 50, 7])
    assert await contents(queue, BULK) == [b"2"]
    assert (await queue.last(BULK)).data == b"2"
    assert [each.data for each in await queue.pull(BULK, 5)] == [b"2"]


async def test_remove_takes_one_channel_away(queue):
    lookalikes = ["work.a-live.bulk", "work.pipe-out.live", "pipe.a-live", "work.scan_a.bulk"]
    for channel in [*lookalikes, LIVE]:
        await queue.ensure(channel)
        await queue.publish(channel, [channel.encode()])
    await queue.remove(LIVE)
    await queue.remove(LIVE)
    assert sorted(await queue.channels()) == sorted([BULK, PIPE, *lookalikes])
    assert await contents(queue, LIVE) == []
    for channel in lookalikes:
        assert await contents(queue, channel) == [channel.encode()]


async def test_announcements_are_not_stored(queue):
    before = await queue.publish(LIVE, [b"1"])
    await queue.announce([Told("changes.created", 1)])
    assert await queue.publish(LIVE, [b"2"]) == before + 1


async def test_a_flood_of_announcements_reaches_its_listeners_in_order_and_is_made_for_no_one_else(server):
    queue = await NatsQueue.connect(NatsSettings(server.url, "flood"))
    news = [
        Told(f"changes.{('created', 'deleted', 'property')[number % 3]}", number) for number in range(600)
    ]
    async with await nats.connect(server.url) as client:
        heard = []

        async def note(message):
            heard.append(int(message.data))

        await queue.announce(news)
        assert [each.number for each in news if each.encoded] == [0, 1, 2]
        for subjects, expected in ("changes.deleted", range(1, 600, 3)), ("changes.*", range(600)):
            subscription = await client.subscribe(f"enrichd.flood.{subjects}", cb=note)
            await flush(client, 10)
            await queue.announce(news)
            async with asyncio.timeout(20):
                while len(heard) < len(expected):
                    await asyncio.sleep(0.01)
            assert heard == list(expected)
            await subscription.unsubscribe()
            heard.clear()
    await queue.close()
