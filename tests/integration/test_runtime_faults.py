"""The invariants, with real processes on real NATS, each of which is killed in mid-run."""

import asyncio
import os
import signal
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import nats
import psutil
import pytest
import urllib3

from enrichd.queue.nats import NatsQueue, NatsSettings
from enrichd.wire.control import BatchDeclaration
from support.fleet import ENRICHD, Fleet
from support.processes import eventually, has_ended
from support.s3 import seaweedfs
from support.scripted import diary, helper_pid, runs

TESTS = str(Path(__file__).parents[1])


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as running:
        running.declare("w")
        yield running


def replica(fleet, revision="r1", *, name="w", pause=0, label="ok", **assignment):
    config = {"folder": str(fleet.folder), "pause": pause, "label": label}
    environment = {"PYTHONPATH": TESTS}
    return fleet.pod(
        name, revision, uses="support.scripted:Scripted", config=config, environment=environment, **assignment
    )


def doomed_replica(fleet, **options):
    """One whose probes are not waited for, as a file may kill it first."""
    return replica(fleet, command=[ENRICHD, "worker"], **options)


def put(fleet, *names):
    for name in names:
        fleet.client.files.put(f"/{name}", f"content of {name}".encode())


def numbered(count, prefix="file"):
    return [f"{prefix}-{number}" for number in range(count)]


def child_of(pod):
    (child,) = eventually(lambda: psutil.Process(pod.pid).children())
    return child


def failures(fleet):
    return {task.path[1:]: task.error for task in fleet.client.tasks.list(state="failed")}


def assert_stored_once(fleet, names):
    """Each file has its outputs, and the feed shows that each output was written exactly once."""
    changes, page = [], fleet.client.feed.page()
    while page.items:
        changes += page.items
        page = fleet.client.feed.page(after=page.next)
    made = Counter(change.path.partition(".")[0][1:] for change in changes if change.dtype == "echo")
    flagged = Counter(change.path[1:] for change in changes if change.property == "ok")
    assert made == flagged == Counter(names)


def with_nats(fleet, step):
    async def call():
        queue = await NatsQueue.connect(NatsSettings(fleet.nats.url, user="catalog", password="one"))
        try:
            return await step(queue)
        finally:
            await queue.close()

    return asyncio.run(call())


def purge(fleet):
    async def call():
        async with await nats.connect(fleet.nats.url, user="catalog", password="one") as client:
            assert await client.jetstream().purge_stream("enrichd-default")

    asyncio.run(call())


def test_killing_each_process_in_turn_loses_nothing_and_stores_nothing_twice(fleet):
    put(fleet, *(names := numbered(200)))
    pod = replica(fleet, pause=0.02)
    faults = [
        lambda: child_of(pod).kill(),
        fleet.catalog.restart,
        pod.restart,
        fleet.nats.restart,
        lambda: purge(fleet),
        lambda: (fleet.nats.kill(), fleet.catalog.restart(), fleet.nats.start()),
    ]
    for number, fault in enumerate(faults):
        started = len(diary(fleet.folder))
        eventually(lambda goal=started + 15: len(diary(fleet.folder)) >= goal)
        put(fleet, *(more := numbered(20, f"before-{number}")))  # Acknowledged, so they must survive.
        names += more
        fault()
        put(fleet, *(more := numbered(20, f"after-{number}")))
        names += more
    status = fleet.drained("w")
    assert (status.done, status.failed) == (len(names), 0)
    assert_stored_once(fleet, names)


def test_a_long_task_runs_once_through_restarts_of_the_catalog_and_nats(fleet):
    replica(fleet, concurrency=2)
    put(fleet, "hang")
    helper_pid(fleet.folder)
    fleet.catalog.restart()
    fleet.nats.restart()
    put(fleet, "beside")
    fleet.until("w", lambda worker: worker.done == 1 and worker.running == 1)
    replica(fleet)
    fleet.until("w", lambda worker: worker.oldest_seconds > 9)  # Well past the wait for an ack
    fleet.catalog.kill()
    (fleet.folder / "release").touch()
    fleet.catalog.start()
    fleet.drained("w")
    assert runs(fleet.folder) == {"hang": 1, "beside": 1}
    assert_stored_once(fleet, ["hang", "beside"])


def test_files_that_hang_or_kill_the_child_or_the_pod_fail_alone(fleet):
    fleet.declare("w", max_attempts=1)
    good = numbered(120)
    put(fleet, *good[:30], "crash", *good[30:60], "hang", *good[60:90], "kill-the-pod", *good[90:])
    pod = doomed_replica(fleet, timeout_seconds=2)

    def ends_with_restarts(worker):
        if not pod.running:
            pod.start()
        return worker.done + worker.failed == len(good) + 3

    fleet.until("w", ends_with_restarts)
    failed = failures(fleet)
    assert failed.keys() == {"crash", "hang", "kill-the-pod"}
    assert "Segmentation fault" in failed["crash"]
    assert "time limit" in failed["hang"]
    assert "died or was killed" in failed["kill-the-pod"]
    assert runs(fleet.folder)["kill-the-pod"] <= 2
    assert_stored_once(fleet, good)


def test_a_killed_pod_leaves_no_process_and_the_next_removes_its_files(fleet):
    pod = replica(fleet)
    put(fleet, "hang")
    helper, child = helper_pid(fleet.folder), child_of(pod).pid
    (copy,) = fleet.temporary.rglob("copy")
    pod.kill()
    eventually(lambda: has_ended(helper) and has_ended(child))
    pod.start()
    assert not copy.exists()


def test_an_outcome_for_a_replaced_file_is_dropped_with_its_upload(fleet):
    pod = replica(fleet)
    old, new = os.urandom(2_000_000), os.urandom(3_000_000)
    fleet.client.files.put("/hang", old)
    helper_pid(fleet.folder)
    pod.signal(signal.SIGSTOP)  # It cannot hear that the task is stale, so it goes on to commit.
    (fleet.folder / "release").touch()
    element = fleet.client.files.put("/hang", new)
    pod.signal(signal.SIGCONT)
    fleet.drained("w")
    (echo,) = fleet.client.elements.descendants(element.oid)
    assert fleet.client.files.read(echo.path) == new
    eventually(lambda: old not in (file.read_bytes() for file in (fleet.data / "blobs").glob("*/*")))


def test_an_erasure_leaves_nothing_in_a_running_pod_or_in_the_queue(fleet):
    replica(fleet)
    running = fleet.client.files.put("/hang-zanzibar", b"zanzibar")
    helper = helper_pid(fleet.folder)
    queued = fleet.client.files.put("/queued-zanzibar", b"zanzibar too")

    async def messages(queue):
        return [each.data for channel in await queue.channels() async for each in queue.walk(channel)]

    eventually(lambda: len(with_nats(fleet, messages)) == 2)
    plan = fleet.client.erasures.plan(oids=[running.oid, queued.oid])
    assert fleet.client.erasures.confirm(plan.id, wait=60).state == "done"
    assert with_nats(fleet, messages) == []
    eventually(lambda: has_ended(helper) and not list(fleet.temporary.rglob("copy")))
    fleet.drained("w")
    files = [file for file in fleet.folder.rglob("*") if file.is_file() and file.name != "diary"]
    assert [file for file in files if b"zanzibar" in file.read_bytes()] == []


def test_live_work_waits_for_one_task_of_a_bulk_backlog(fleet):
    put(fleet, *numbered(50, "hang"))
    fleet.declare("later")  # What was there before a worker is its bulk work.
    replica(fleet, name="later")
    helper_pid(fleet.folder)
    put(fleet, "live")
    eventually(lambda: with_nats(fleet, lambda queue: queue.depth("work.later.live")).waiting)
    (fleet.folder / "release").touch()
    eventually(lambda: len(diary(fleet.folder)) > 1)
    assert diary(fleet.folder)[:2] == ["hang-0", "live"]


def bundled_backlog(fleet, names):
    """Queues the files, with no replica left, for a worker whose tasks have so far been very quick."""
    put(fleet, *names)
    fleet.declare("quick", suspend=True, max_attempts=2)
    registering = replica(fleet, name="quick")
    fleet.until("quick", lambda worker: worker.backlog == len(names))
    registering.terminate()
    with closing(sqlite3.connect(fleet.data / "catalog.db", timeout=30)) as database, database:
        database.execute("UPDATE tallies SET seconds = 0")
    fleet.declare("quick", max_attempts=2)
    depth = eventually(lambda: with_nats(fleet, lambda queue: queue.depth("work.quick.bulk")).waiting)
    assert depth < len(names) / 10


def test_a_task_that_hangs_holds_up_no_other_of_its_bundle(fleet):
    bundled_backlog(fleet, names := [*numbered(5, "early"), "hang", *numbered(154)])
    fleet.catalog.restart()
    replica(fleet, name="quick", concurrency=1)
    helper_pid(fleet.folder)
    replica(fleet, name="quick")
    fleet.until("quick", lambda worker: worker.done == len(names) - 1)
    (fleet.folder / "release").touch()
    fleet.drained("quick")
    assert runs(fleet.folder) == Counter(names)
    assert_stored_once(fleet, names)


def test_a_task_that_kills_the_pod_fails_alone_in_its_bundle(fleet):
    bundled_backlog(fleet, names := [*numbered(5, "early"), "kill-the-pod", *numbered(154)])
    pod = doomed_replica(fleet, name="quick")

    def ended():
        if not pod.running:
            pod.start()
        return not fleet.client.workers.get("quick").backlog

    eventually(ended, 90)
    assert list(failures(fleet)) == ["kill-the-pod"]
    assert_stored_once(fleet, [name for name in names if name != "kill-the-pod"])


def test_erasing_one_file_of_a_bundle_removes_its_name_and_loses_no_other(fleet):
    bundled_backlog(fleet, ["first", "zanzibar", *numbered(158)])
    plan = fleet.client.erasures.plan(oids=[fleet.client.elements.at("/zanzibar").oid])
    assert fleet.client.erasures.confirm(plan.id, wait=60).state == "done"

    async def messages(queue):
        return b"".join([each.data async for each in queue.walk("work.quick.bulk")])

    assert b"zanzibar" not in with_nats(fleet, messages)
    replica(fleet, name="quick")
    fleet.drained("quick")
    assert runs(fleet.folder) == Counter(["first", *numbered(158)])


def test_an_erasure_neither_repeats_a_slow_task_nor_strands_others_behind_it(fleet):
    bundled_backlog(fleet, names := ["first", "hang", *numbered(158)])
    replica(fleet, name="quick", concurrency=1)
    helper_pid(fleet.folder)
    fleet.until("quick", lambda worker: worker.done == 1)
    plan = fleet.client.erasures.plan(oids=[fleet.client.elements.at("/file-100").oid])
    assert fleet.client.erasures.confirm(plan.id, wait=60).state == "done"
    names.remove("file-100")
    replica(fleet, name="quick")
    fleet.until("quick", lambda worker: worker.done == len(names) - 1)
    (fleet.folder / "release").touch()
    fleet.drained("quick")
    assert runs(fleet.folder) == Counter(names)
    metrics = urllib3.request("GET", f"{fleet.url}/metrics").data.decode().splitlines()
    assert all(line.endswith(" 0.0") for line in metrics if 'outcome="retried"' in line and "_total" in line)


def test_sigterm_finishes_the_running_task_and_repeats_nothing(fleet):
    names = [*numbered(100, "early"), "hang", *numbered(100, "late")]
    put(fleet, *names)
    leaving = replica(fleet)
    helper_pid(fleet.folder)
    leaving.signal(signal.SIGTERM)
    staying = replica(fleet)
    fleet.until("w", lambda worker: worker.done == 200)
    assert leaving.running
    (fleet.folder / "release").touch()
    assert leaving.wait() == 0
    assert fleet.client.workers.get("w").done == 201
    assert runs(fleet.folder) == Counter(names)
    fleet.catalog.kill()
    fleet.nats.kill()
    assert staying.terminate() == 0
    assert list(fleet.temporary.iterdir()) == []


def test_an_old_revision_works_until_a_new_one_has_registered(fleet):
    old = replica(fleet, label="old")
    fleet.drained("w")
    fleet.declare("w", "r2")
    broken = fleet.pod("w", "r2", uses="thumbnial")
    problem = fleet.until("w", lambda worker: worker.problem).problem
    assert (problem.reason, "Did you mean thumbnail?" in problem.message) == ("UnknownWorker", True)
    assert (broken.probe("/healthz").status, broken.probe("/readyz").status) == (200, 503)
    put(fleet, "first")
    fleet.until("w", lambda worker: worker.done == 1)
    assert b'enrichd_task_seconds_count{worker="w"} 1.0' in old.probe("/metrics").data
    assert broken.terminate() == 0
    assert broken.log.read_text().count("thumbnial") == 1

    new = replica(fleet, "r3", label="new")
    fleet.declare("w", "r3")
    eventually(lambda: new.probe("/readyz").status == 200)
    eventually(lambda: "no longer takes tasks" in old.log.read_text())
    put(fleet, *(names := numbered(20)))
    fleet.drained("w")
    assert fleet.client.elements.at("/first").properties == {"old": True}
    assert all(fleet.client.elements.at(f"/{name}").properties == {"new": True} for name in names)


def test_pods_scan_read_and_write_large_files_through_the_catalog(fleet):
    assert_large_files_round_trip(fleet, {})


def test_pods_reach_s3_directly(tmp_path):
    (tmp_path / "s3").mkdir()
    with seaweedfs(tmp_path / "s3") as s3:
        environment = s3.environment | {"ENRICHD_BLOBS_URL": s3.location()}
        with Fleet(tmp_path, **environment) as fleet:
            fleet.declare("w")
            assert_large_files_round_trip(fleet, environment)
            metrics = urllib3.request("GET", f"{fleet.url}/metrics").data.decode()
    assert 'route="/blobs"' in metrics
    assert 'route="/blobs/' not in metrics and 'route="/storage' not in metrics


def assert_large_files_round_trip(fleet, environment):
    (source := fleet.folder / "source").mkdir()
    contents = {f"file-{size}": os.urandom(size) for size in (0, 10, 65_537, 70_000, 80_000, 5_000_000)}
    for name, content in contents.items():
        (source / name).write_bytes(content)
    code = """
from enrichd import Handles, Worker
class Ends(Worker):
    handles = Handles(origin="Original")
    def execute(self, work):
        with work.open() as stream:
            head = stream.read(2)
            stream.seek(work.element.size // 2)
            work.derive("half", head + stream.read())
        work.derive("whole", work.local_path())
"""
    fleet.client.batches.declare("b", BatchDeclaration("**", source="pvc:b", into="/b", revision="r1"))
    fleet.pod("scan_b", uses="glob-filter", config={"root": str(source)}, environment=environment)
    fleet.pod("w", code=code, environment=environment)
    assert fleet.client.batches.wait("b", timeout=90).ingested == len(contents)
    for name, content in contents.items():
        made = fleet.client.elements.descendants(fleet.client.elements.at(f"/b/{name}").oid)
        found = {file.derived.dtype: fleet.client.files.read(file.path) for file in made}
        assert found == {"half": content[:2] + content[len(content) // 2 :], "whole": content}
