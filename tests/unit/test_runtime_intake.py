"""Which tasks run next, and how outcomes are committed, over the in-process queue."""

import asyncio
import random

import msgspec
import pytest

from enrichd.errors import InvalidInput
from enrichd.queue.memory import MemoryQueue
from enrichd.runtime.committer import COMMIT_BYTES, Committer
from enrichd.runtime.intake import Intake, next_count
from enrichd.runtime.workspace import Workspace
from enrichd.wire.tasks import Outcome, Task

LIVE, BULK = "work.a.live", "work.a.bulk"


@pytest.fixture
async def queue():
    queue = MemoryQueue()
    await queue.ensure(LIVE)
    await queue.ensure(BULK)
    return queue


@pytest.fixture
def intake(queue):
    intake = Intake(queue, "a", side_effects=False)
    intake.paced(100, 0.001)
    return intake


async def send(queue, channel, *numbers, attempts=0):
    await queue.publish(channel, [msgspec.json.encode(Task(n, n, "key", attempts=attempts)) for n in numbers])


async def send_bundle(queue, *numbers):
    await queue.publish(BULK, [msgspec.json.encode([Task(n, n, "key") for n in numbers])])


async def next_chunk(intake):
    return intake.take() if await intake.fill() else []


def ids(chunk):
    return [held.task.id for held in chunk]


@pytest.mark.parametrize(
    ("count", "ran", "seconds", "expected"),
    [
        pytest.param(1, 1, 0.0001, 4, id="grows fourfold at most"),
        pytest.param(512, 512, 0.001, 1024, id="stops at 1,024"),
        pytest.param(512, 10, 0.25, 4, id="shrinks at once"),
        pytest.param(512, 1, 60, 1, id="never falls below one"),
        pytest.param(256, 1, 0.0001, 256, id="a lone quick task does not shrink it"),
    ],
)
def test_a_chunk_is_about_a_tenth_of_a_second(count, ran, seconds, expected):
    assert next_count(count, ran, seconds) == expected


async def test_live_work_overtakes_bulk_work_that_is_already_in_hand(queue, intake):
    await send(queue, BULK, 1, 2, 3)
    intake.put_back((await next_chunk(intake))[1:])
    await send(queue, LIVE, 4)
    assert [ids(await next_chunk(intake)) for _ in range(3)] == [[4], [2, 3], []]


async def test_what_may_have_run_before_runs_alone_and_suspects_one_at_a_time(queue, intake):
    await send(queue, BULK, 1, 2)
    await queue.hand_back(await queue.pull(BULK, 2))
    await send(queue, BULK, 3, 4)
    await send(queue, BULK, 5, 6, attempts=1)
    assert ids(await next_chunk(intake)) == [1]
    intake.suspect_running = True
    assert [ids(await next_chunk(intake)) for _ in range(4)] == [[3], [4], [5], [6]]
    assert await next_chunk(intake) == []
    intake.suspect_running = False
    assert ids(await next_chunk(intake)) == [2]


async def test_its_own_hand_back_makes_no_suspects(queue, intake):
    await send(queue, BULK, 1, 2)
    await intake.fill()
    await intake.share_spare(everything=True)
    assert (await queue.depth(BULK)).waiting == 2
    assert ids(await next_chunk(intake)) == [1, 2]


async def test_a_task_that_is_sent_again_while_it_is_held_runs_once(queue, intake):
    await send(queue, BULK, 1)
    chunk = await next_chunk(intake)
    await queue.remove(BULK)
    await queue.ensure(BULK)
    await send(queue, BULK, 1)
    assert await next_chunk(intake) == []
    await intake.ack(chunk)
    assert await queue.last(BULK) is None


async def test_a_bundle_is_acked_with_its_last_task(queue, intake):
    await send_bundle(queue, 1, 2, 3)
    chunk = await next_chunk(intake)
    await intake.ack(chunk[:2])
    assert (await queue.depth(BULK)).held == 1
    await intake.ack(chunk[2:])
    assert await queue.last(BULK) is None


async def test_the_spare_tasks_of_bundles_are_postponed_so_that_sharing_makes_no_suspects(queue, intake):
    await send_bundle(queue, 1, 2, 3)
    await send_bundle(queue, 4, 5)
    intake.put_back((await next_chunk(intake))[1:])
    assert ids(await intake.share_spare(everything=True)) == [2, 3, 4, 5]
    assert await next_chunk(intake) == []


async def test_the_suspects_of_a_bundle_stay_suspects_through_a_stop(queue, intake):
    await send_bundle(queue, 1, 2, 3)
    await queue.hand_back(await queue.pull(BULK, 1))
    first = await next_chunk(intake)
    assert await intake.share_spare(everything=True) == []
    await intake.ack(first)
    assert [ids(await next_chunk(intake)) for _ in range(3)] == [[1], [2], [3]]


async def test_the_suspects_of_a_bundle_are_postponed_only_behind_a_slow_task(queue, intake):
    await send_bundle(queue, 1, 2, 3, 4)
    await queue.hand_back(await queue.pull(BULK, 1))
    chunks = [await next_chunk(intake) for _ in range(4)]
    for (held,) in chunks:
        held.since -= 60
    intake.put_back(chunks[2] + chunks[3])
    await intake.ack(chunks[0])
    assert await intake.share_spare() == []
    held.parcel.moved -= 60
    assert ids(await intake.share_spare()) == [3, 4]


async def test_no_order_of_events_loses_a_bundled_task_or_strands_its_message(queue, intake):
    chance, sent, ended = random.Random(11), 0, set()
    for _ in range(1500):
        if chance.random() < 0.2:
            await send_bundle(queue, *range(sent, sent := sent + chance.randint(1, 9)))
        if chance.random() < 0.1:
            postponed = await intake.share_spare(everything=True)
            ended |= set(ids(postponed))
            await intake.ack(postponed)
        if (await queue.last(BULK)) and (chunk := await next_chunk(intake)):
            cut = chance.randint(0, len(chunk))
            ended |= set(ids(chunk[:cut]))
            await intake.ack(chunk[:cut])
            await intake.hand_back(chunk[cut:]) if chance.random() < 0.1 else intake.put_back(chunk[cut:])
            intake.paced(cut, chance.random() / 10)
    while chunk := await next_chunk(intake):
        ended |= set(ids(chunk))
        await intake.ack(chunk)
    assert ended == set(range(sent))
    assert await queue.last(BULK) is None


async def test_no_order_of_events_loses_a_task_or_runs_it_twice(queue, intake):
    chance, sent, ran = random.Random(7), 0, []
    for _ in range(1500):
        if chance.random() < 0.3:
            await send(queue, chance.choice([LIVE, BULK]), *range(sent, sent := sent + chance.randint(1, 9)))
        if chance.random() < 0.1:
            await intake.share_spare(everything=True)
        if len(ran) < sent and (chunk := await next_chunk(intake)):
            cut = chance.randint(0, len(chunk))
            ran += ids(chunk[:cut])
            await intake.ack(chunk[:cut])
            await intake.hand_back(chunk[cut:]) if chance.random() < 0.1 else intake.put_back(chunk[cut:])
            intake.paced(cut, chance.random() / 10)
    while chunk := await next_chunk(intake):
        ran += ids(chunk)
    assert sorted(ran) == list(range(sent))


async def committed(intake, chunks, refuse=()):
    commits = []

    async def commit(outcomes):
        if any(outcome.id in refuse and outcome.state == "done" for outcome in outcomes):
            raise InvalidInput("Too odd.")
        commits.append(outcomes)

    committer = Committer(intake, commit)
    for chunk, size in chunks:
        committer.add([(held, Outcome(held.task.id, held.task.run)) for held in chunk], size)
    running = asyncio.create_task(committer.run())
    while committer.busy:
        await asyncio.sleep(0)
    running.cancel()
    return commits


async def test_commits_are_joined_up_to_a_size_and_then_acked(queue, intake):
    await send(queue, BULK, 1, 2, 3)
    commits = await committed(intake, [([held], COMMIT_BYTES // 2) for held in await next_chunk(intake)])
    assert [[outcome.id for outcome in commit] for commit in commits] == [[1, 2], [3]]
    assert await queue.last(BULK) is None


@pytest.mark.parametrize(
    ("lane", "seconds", "expected"),
    [
        pytest.param(BULK, 0.01, [[1, 2]], id="quick bulk tasks gather"),
        pytest.param(BULK, 5, [[1], [2]], id="a long task's work is not put at risk"),
        pytest.param(LIVE, 0.01, [[1], [2]], id="live work never waits"),
    ],
)
async def test_what_waits_for_a_shared_commit(queue, intake, monkeypatch, lane, seconds, expected):
    monkeypatch.setattr("enrichd.runtime.committer._LINGER_SECONDS", 5)
    commits = []

    async def commit(outcomes):
        commits.append([outcome.id for outcome in outcomes])

    await send(queue, lane, 1, 2)
    chunk, committer = await next_chunk(intake), Committer(intake, commit)
    running = asyncio.create_task(committer.run())
    for held, has_backlog in zip(chunk, (True, False), strict=True):
        intake.has_backlog = has_backlog
        committer.add([(held, Outcome(held.task.id, held.task.run, seconds=seconds))])
        for _ in range(10):
            await asyncio.sleep(0)
    running.cancel()
    assert commits == expected


async def test_an_outcome_that_the_catalog_refuses_fails_alone(queue, intake):
    await send(queue, BULK, *range(9))
    commits = await committed(intake, [(await next_chunk(intake), 0)], refuse={5})
    outcomes = [outcome for commit in commits for outcome in commit]
    assert [outcome.state for outcome in outcomes] == ["done"] * 5 + ["failed"] + ["done"] * 3
    assert "Too odd." in outcomes[5].error


def test_a_new_workspace_removes_only_abandoned_ones(tmp_path):
    (locked := tmp_path / "enrichd-runtime-old" / "read-only").mkdir(parents=True)
    (locked / "content").write_text("private")
    locked.chmod(0o500)
    (tmp_path / "unrelated").mkdir()
    first, second = Workspace(tmp_path), Workspace(tmp_path)
    assert set(tmp_path.iterdir()) == {first.folder, second.folder, tmp_path / "unrelated"}
    first.close()
    second.close()
    assert list(tmp_path.iterdir()) == [tmp_path / "unrelated"]
