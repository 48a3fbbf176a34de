"""Workers and batches that are changed or removed while work is under way."""

import pytest

from enrichd.queue import pipe_channel
from enrichd.wire.control import Problem, Reprocess, WorkerDeclaration
from enrichd.wire.scans import Found, ScanStep
from enrichd.wire.tasks import Emission


def test_a_scan_that_loses_its_scanner_fails_and_deletes_nothing(desk):
    desk.scan({"a.txt": b"a", "b.txt": b"b"}, on_missing="Delete")
    desk.batch(on_missing="Delete", rescan="again")
    (task,) = desk.pending("scan_docs")
    first = desk.catalog.elements.at("/docs/a.txt")
    seen = Found("a.txt", 1, int(first.sha256[:8], 16))
    desk.catalog.work.scan("scan_docs", ScanStep(task.id, task.run, offered=[seen]))
    desk.catalog.workers.remove("scan_docs")
    desk.chores()
    batch = desk.catalog.batches.get("docs")
    assert desk.paths() == ["/docs/a.txt", "/docs/b.txt"]
    assert (batch.state, batch.error) == ("failed", "The worker was removed.")


def test_a_new_target_pipe_gets_the_files_and_the_old_one_no_more(desk):
    desk.scan({"a.txt": b"a"}, target_pipe="old")
    desk.scan({"a.txt": b"a"}, target_pipe="new")
    assert desk.paths_for(pipe_channel("new")) == ["/docs/a.txt"]
    assert desk.paths_for(pipe_channel("old")) == []


def test_a_new_message_goes_to_the_pipes_present_reader(desk):
    desk.worker("sender")
    desk.worker("first", declare={"pipe": "p"})
    desk.put("/a")
    desk.run("sender", emissions=[Emission("p", {"n": 1})])
    desk.run("first")
    desk.catalog.workers.remove("first")
    desk.worker("second", declare={"pipe": "p"})
    desk.catalog.tasks.reprocess(Reprocess(worker="sender"))
    desk.run("sender", emissions=[Emission("p", {"n": 2})])
    assert desk.run("second").message == {"n": 2}
    assert desk.catalog.tasks.idle()


@pytest.mark.parametrize(
    "revised", [{"settles_type": True, "paths": ["/other/**"]}, {}, {"kinds": []}, {"declare": {"pipe": "p"}}]
)
def test_a_file_stops_waiting_for_a_type_that_no_one_will_give(desk, revised):
    desk.worker("typer", settles_type=True)
    desk.worker("pictures", mime_types=["image/*"])
    desk.put("/a.png")
    assert desk.paths_for("pictures") == []
    desk.worker("typer", revision="2", **revised)
    assert desk.paths_for("pictures") == ["/a.png"]


def test_reprocessing_sends_a_worker_only_what_it_handles_now(desk):
    desk.worker("cloud")
    desk.put("/private/done")
    desk.run("cloud")
    desk.put("/private/waiting")
    desk.put("/public/a")
    desk.worker("cloud", revision="2", paths=["/public/**"])
    desk.run("cloud")
    assert desk.catalog.tasks.reprocess(Reprocess(worker="cloud")).tasks == 1
    assert desk.paths_for("cloud") == ["/public/a"]


def test_a_batch_names_a_worker_whose_new_revision_cannot_register(desk):
    desk.worker("w")
    desk.catalog.workers.declare("w", WorkerDeclaration("2"))
    desk.catalog.work.report("w", Problem("2", "BadConfig", "No."))
    assert desk.scan({"a.txt": b"a"}).waiting_for == ["worker w is not yet registered (BadConfig)"]
