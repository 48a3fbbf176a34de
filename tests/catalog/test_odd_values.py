"""One odd file or value must fail alone, and never stop a scan or the dispatcher."""

import json
import tracemalloc

import pytest

from enrichd import names
from enrichd.errors import InvalidInput
from enrichd.wire.scans import Copied, Found, ScanStep

YEAR_2400 = 13_569_465_600 * 10**9


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_a_file_dated_past_64_bits_of_nanoseconds_is_taken_and_its_changes_are_seen(desk):
    def wanted(rescan, modified):
        desk.batch(rescan=rescan)
        (task,) = desk.pending("scan_docs")
        found = [Found("a", 1, modified)]
        answer = desk.catalog.work.scan("scan_docs", ScanStep(task.id, task.run, offered=found))
        copied = [Copied(Found("a", 1, modified), desk.content("a")) for _ in answer.wanted]
        desk.catalog.work.scan("scan_docs", ScanStep(task.id, task.run, copied=copied))
        return answer.wanted

    assert [wanted("1", YEAR_2400), wanted("2", YEAR_2400), wanted("3", YEAR_2400 + 1)] == [[0], [], [0]]


def test_a_part_too_large_for_the_queue_is_refused(desk):
    desk.batch()
    (task,) = desk.pending("scan_docs")
    with pytest.raises(InvalidInput, match="part"):
        desk.catalog.work.scan("scan_docs", ScanStep(task.id, task.run, parts=["x" * 1024**2]))


def test_a_value_too_deep_to_be_read_back_is_refused(desk):
    file = desk.put("/f")
    wide = [[[number]] for number in range(1000)]
    for value in (nested(100), wide, "[" * 1000):
        assert desk.catalog.graph.set_property(file.oid, "p", value).properties == {"p": value}
    with pytest.raises(InvalidInput, match="nested"):
        desk.catalog.graph.set_property(file.oid, "p", nested(101))


@pytest.mark.parametrize("value", [nested(101), "x" * names.MAX_VALUE_BYTES], ids=["deep", "large"])
def test_a_worker_that_skips_the_sdk_is_held_to_the_same_limits(desk, value):
    desk.worker("w")
    desk.put("/f")
    desk.run("w", properties={"element": {"p": value}})
    assert [task.state for task in desk.catalog.tasks.list().items] == ["failed"]


def test_large_properties_are_not_loaded_to_fill_a_window(desk):
    desk.worker("w")
    for number in range(20):
        desk.put(f"/{number}", properties={"small": 1, "large": "x" * 500_000})
    desk.put("/plain", properties={"small": 1})
    tracemalloc.start()
    try:
        queued = desk.pending("w")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    shown = [(task.partial, task.element.properties) for task in queued]
    assert shown == [(True, {})] * 20 + [(False, {"small": 1})]
    assert peak < 5_000_000
