import json
import random

import pytest

from enrichd.catalog.dispatch.bundles import bundled
from enrichd.catalog.dispatch.lanes import Lane, Sent
from enrichd.queue import Depth


def tasks(count, padding=0):
    return [json.dumps({"id": number, "key": "x" * padding}).encode() for number in range(count)]


def unpacked(message):
    return decoded if isinstance(decoded := json.loads(message), list) else [decoded]


@pytest.mark.parametrize(
    ("count", "padding", "seconds", "size"),
    [
        pytest.param(1024, 0, None, 1, id="unmeasured tasks travel alone"),
        pytest.param(1024, 0, 0.006, 1, id="so do slow ones"),
        pytest.param(1024, 0, 0.001, 10, id="a bundle is ten milliseconds of work"),
        pytest.param(1024, 0, 0, 64, id="and 64 tasks at most"),
        pytest.param(1024, 8000, 0, 8, id="and 64 KiB"),
        pytest.param(15, 0, 0, 1, id="a few tasks stay free to spread over replicas"),
    ],
)
def test_the_size_of_a_bundle(count, padding, seconds, size):
    assert len(unpacked(bundled(tasks(count, padding), seconds)[0])) == size


def test_bundling_keeps_every_task_and_their_order():
    chance = random.Random(3)
    for _ in range(200):
        count = chance.randrange(300)
        messages = bundled(tasks(count, chance.randrange(3000)), chance.choice([None, 0, 0.0007, 0.004, 9]))
        assert [task["id"] for message in messages for task in unpacked(message)] == list(range(count))


def test_held_bundles_count_for_all_their_tasks():
    lane = Lane("a", "bulk")
    lane.sent = [Sent(0, 0, 0, 1024, 1024), Sent(0, 0, 0, 160, 8)]
    assert lane.most_held(Depth(0, 3, 0, True)) == 60


@pytest.mark.parametrize(
    ("sent", "waiting", "cluttered"),
    [
        pytest.param([(1024, 1024)] * 2, 2048, False, id="a full window"),
        pytest.param([(1024, 16)] * 5, 80, True, id="few messages can hold too many tasks"),
        pytest.param([(1024, 16)] * 50, 32, False, id="what was pulled does not count"),
        pytest.param([(1024, 1024), (1024, 16)], 1040, False, id="single tasks count as one"),
        pytest.param([], 5000, True, id="so does what was sent before a restart"),
    ],
)
def test_when_a_lane_is_cluttered(sent, waiting, cluttered):
    lane = Lane("a", "bulk")
    lane.sent = [Sent(0, 0, 0, *counts) for counts in sent]
    assert lane.is_cluttered(Depth(waiting, 0, 0, False)) is cluttered
