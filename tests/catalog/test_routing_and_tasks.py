import pytest

from enrichd.catalog import backfill
from enrichd.errors import Conflict
from enrichd.wire.control import Reprocess, WorkerDeclaration
from enrichd.wire.tasks import Emission, MentionOutput, Pulse, Run
from support.desk import LARGE
from support.processes import eventually


def test_workers_that_name_types_wait_for_the_typing_worker(desk):
    desk.worker("typer", settles_type=True)
    desk.worker("pictures", mimeTypes=["image/*"])
    desk.worker("documents", mimeTypes=["application/pdf"])
    desk.put("/misnamed.jpg")
    assert desk.pending("pictures") == desk.pending("documents") == []
    desk.run("typer", mime_type="application/pdf")
    assert (desk.paths_for("pictures"), desk.paths_for("documents")) == ([], ["/misnamed.jpg"])


@pytest.mark.parametrize("ending", ["failed", "skipped", "removed"])
def test_the_extension_decides_when_the_typing_worker_gives_no_answer(desk, catalog, ending):
    desk.worker("typer", settles_type=True)
    desk.worker("pictures", mimeTypes=["image/*"])
    desk.put("/a.jpg")
    if ending == "removed":
        catalog.workers.remove("typer")
        desk.chores()
    else:
        desk.run("typer", ending)
    assert desk.paths_for("pictures") == ["/a.jpg"]


def test_a_corrected_type_takes_back_what_was_made_on_the_wrong_one(desk):
    desk.worker("pictures", mimeTypes=["image/*"], origin="Original")
    desk.put("/misnamed.jpg")
    desk.run("pictures", derived=[desk.file("label", "wrong")])
    desk.worker("typer", settles_type=True)
    desk.run("typer", mime_type="application/pdf")
    assert desk.paths() == ["/misnamed.jpg"]


def test_previews_and_a_workers_own_descendants_are_kept_from_workers(desk):
    desk.worker("encoder")
    desk.put("/a.mov")
    desk.worker("any")
    desk.worker("asks", dtypes=["small"])
    desk.run(
        "encoder",
        derived=[desk.file("small", "s", "video/mp4", preview=True), desk.file("sound", "t", "audio/mpeg")],
    )
    assert desk.paths_for("any") == ["/a.mov", "/a.mov.sound.mp3"]
    assert desk.paths_for("asks") == ["/a.mov.small.mp4"]
    desk.commit("any", desk.pending("any")[0], derived=[desk.file("text", "words")])
    assert "/a.mov.sound.mp3.text.txt" in desk.paths()
    assert desk.pending("encoder") == []


def test_a_concept_sets_off_its_workers(desk):
    desk.worker("mapper")
    desk.worker("invoices", concepts=["invoice"])
    desk.put("/a.pdf")
    assert desk.pending("invoices") == []
    desk.run("mapper", concept="invoice")
    assert (desk.paths_for("invoices"), desk.pending("mapper")) == (["/a.pdf"], [])


def test_a_property_worker_fires_when_it_changes_or_goes(desk, catalog):
    desk.worker("watcher", properties=["colour"])
    oid = desk.put("/a", properties={"size": 1}).oid
    assert desk.pending("watcher") == []
    catalog.graph.set_property(oid, "colour", "red")
    first = desk.run("watcher")
    catalog.graph.set_property(oid, "colour", "red")
    assert desk.pending("watcher") == []
    catalog.graph.unset_property(oid, "colour")
    second = desk.run("watcher")
    assert (first.property, first.element.properties["colour"], second.element.properties) == (
        "colour",
        "red",
        {"size": 1},
    )
    assert first.key != second.key


def test_a_change_while_a_task_runs_is_not_missed(desk, catalog):
    desk.worker("watcher", properties=["colour"])
    oid = desk.put("/a", properties={"colour": "red"}).oid
    (running,) = desk.pending("watcher")
    catalog.graph.set_property(oid, "colour", "blue")
    assert catalog.work.pulse("watcher", Pulse("1", [Run(running.id, running.run)])).stale == [running.id]
    desk.commit("watcher", running, properties={"element": {"saw": "red"}})
    assert "saw" not in catalog.elements.get(oid).properties
    assert desk.run("watcher").element.properties == {"colour": "blue"}


@pytest.mark.parametrize("meanwhile", ["replaced", "deleted", "erased"])
def test_a_late_outcome_is_dropped_with_its_uploads(desk, catalog, meanwhile):
    desk.worker("reader", origin="Original")
    element = desk.put("/a")
    (task,) = desk.pending("reader")
    output = desk.file("text", "late " * LARGE, owner=element.oid)
    if meanwhile == "replaced":
        desk.put("/a", "other")
    elif meanwhile == "deleted":
        catalog.files.delete("/a")
    else:
        desk.erase(desk.plan(element))
    desk.commit("reader", task, derived=[output])
    desk.chores()
    assert (desk.found("late"), desk.blobs()) == ([], [])


def test_a_repeated_commit_stores_once_and_keeps_its_blob(desk, catalog):
    desk.worker("reader", origin="Original")
    output = desk.file("text", "word " * LARGE, owner=desk.put("/a").oid)
    task = desk.run("reader", derived=[output])
    desk.commit("reader", task, derived=[output])
    desk.chores()
    assert (desk.paths(), desk.blobs()) == (["/a", "/a.text.txt"], [output.content.key])
    assert catalog.workers.get("reader").done == 1


def test_a_rerun_replaces_its_outputs_and_tells_only_of_differences(desk, catalog):
    desk.worker("reader", origin="Original")
    desk.put("/a")
    same = desk.file("same", "unchanged")
    desk.run(
        "reader",
        derived=[same, desk.file("text", "one"), desk.file("gone", "x")],
        properties={"element": {"a": 1, "b": 2}},
    )
    cursor = desk.cursor()
    catalog.tasks.reprocess(Reprocess(worker="reader"))
    desk.run("reader", derived=[same, desk.file("text", "two")], properties={"element": {"a": 1}})
    assert desk.changes(cursor) == [
        ("deleted", "/a.gone.txt"),
        ("updated", "/a.text.txt"),
        ("property", "/a"),
    ]
    assert (desk.found("one"), desk.found("two")) == ([], ["/a"])
    assert catalog.elements.at("/a").properties == {"a": 1}


def test_retries_wait_and_end_with_the_reason(desk, catalog):
    desk.worker("flaky", declare={"max_attempts": 2})
    desk.put("/a")
    for state in ("postponed", "retry"):
        desk.run("flaky", state, error="busy")
        assert (desk.pending("flaky"), catalog.workers.get("flaky").backlog) == ([], 1)
        eventually(lambda: desk.chores() or desk.pending("flaky"))
    assert desk.run("flaky", "retry", error="broken\0", traceback="Traceback").attempts == 1
    (failed,) = catalog.tasks.list(state="failed").items
    assert (failed.path, failed.attempts, failed.error, failed.traceback) == ("/a", 2, "broken", "Traceback")


def test_a_task_that_kills_its_worker_fails_after_its_attempts(desk, catalog):
    desk.worker("doomed")
    desk.put("/a")
    (task,) = desk.pending("doomed")
    assert [catalog.work.start("doomed", Run(task.id, task.run)) for _ in range(5)] == [True] * 3 + [
        False
    ] * 2
    assert "died" in catalog.tasks.list(state="failed").items[0].error


def test_a_bad_outcome_fails_its_own_task(desk, catalog):
    desk.worker("careless", origin="Original")
    desk.put("/a")
    desk.run("careless", derived=[desk.file("ok", "x")], mentions=[MentionOutput(5, 2, "person", "Ann")])
    assert desk.paths() == ["/a"]
    assert "mention" in catalog.tasks.list(state="failed").items[0].error


def test_workers_that_set_each_other_off_stop_at_sixteen_hops(desk, catalog):
    desk.worker("ping", properties=["a"])
    desk.worker("pong", properties=["b"])
    desk.put("/a", properties={"a": [-1]})
    for hop in range(16):
        desk.run(("ping", "pong")[hop % 2], properties={"element": {"ba"[hop % 2]: [hop]}})
    assert "16 hops" in catalog.tasks.list(state="failed").items[0].error
    assert catalog.tasks.idle()


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("Never", ["/failed"]),
        ("Missing", ["/failed", "/unseen.x"]),
        ("Outdated", ["/done", "/failed", "/unseen.x"]),
    ],
)
def test_a_new_revision_backfills_by_its_policy_and_retries_failures(desk, monkeypatch, policy, expected):
    monkeypatch.setattr(backfill, "SLICE", 2)
    desk.worker("w", paths=["/done", "/failed"])
    for path, state in (("/done", "done"), ("/failed", "failed")):
        desk.put(path)
        desk.run("w", state)
    desk.put("/unseen.x")
    desk.worker("w", revision="2", version="2", declare={"backfill": policy})
    assert desk.paths_for("w") == expected


def test_a_worker_with_side_effects_gets_only_what_came_after_its_declaration(desk, catalog):
    desk.put("/before")
    catalog.workers.declare("hook", WorkerDeclaration("1"))
    desk.put("/while-starting")
    desk.worker("hook", side_effects=True)
    assert desk.run("hook", "failed").element.path == "/while-starting"
    desk.worker("hook", revision="2", side_effects=True)
    assert catalog.tasks.reprocess(Reprocess(failed=True)).tasks == 0
    assert desk.pending("hook") == []
    (task,) = catalog.tasks.list().items
    assert catalog.tasks.reprocess(Reprocess(task=task.id, dry_run=True)).tasks == 1
    assert catalog.tasks.reprocess(Reprocess(worker="hook")).tasks == 1


def test_the_old_revision_works_until_the_new_one_registers(desk, catalog):
    desk.worker("w")
    old = desk.registrations["w"]
    desk.put("/a")
    (task,) = desk.pending("w")
    catalog.workers.declare("w", WorkerDeclaration("2"))
    assert catalog.work.register("w", old).active
    desk.worker("w", revision="2")
    assert not desk.commit("w", task, "failed", registration=old).active
    assert desk.paths_for("w") == ["/a"]
    with pytest.raises(Conflict):
        catalog.work.register("w", old)


def test_removing_a_worker_keeps_its_outputs_and_it_catches_up_when_it_returns(desk, catalog):
    desk.worker("w")
    desk.put("/a")
    desk.run("w", properties={"element": {"kept": True}})
    desk.put("/b")
    catalog.workers.remove("w")
    desk.chores()
    assert catalog.tasks.idle()
    assert catalog.elements.at("/a").properties == {"kept": True}
    desk.worker("w")
    assert desk.paths_for("w") == ["/b"]


def test_deletions_reach_the_workers_that_ask(desk, catalog):
    desk.worker("mirror", actions=["deleted"])
    desk.put("/a")
    assert desk.pending("mirror") == []
    catalog.files.delete("/a")
    task = desk.run("mirror", properties={"element": {"ignored": 1}})
    assert (task.deleted, task.element.path, catalog.tasks.list().items) == (True, "/a", [])


def test_reprocess_selects_and_a_dry_run_changes_nothing(desk, catalog):
    desk.worker("w")
    for path, state in (("/x/a.txt", "done"), ("/x/b.pdf", "failed"), ("/y/c.txt", "done")):
        desk.put(path)
        desk.run("w", state)

    def chosen(**selection):
        return catalog.tasks.reprocess(Reprocess(dry_run=True, **selection)).tasks

    assert (chosen(worker="w"), chosen(path="/x"), chosen(path="**.txt"), chosen(failed=True)) == (3, 2, 2, 1)
    assert desk.pending("w") == []
    desk.worker("w", revision="2", version="2")
    desk.run("w")
    assert catalog.tasks.reprocess(Reprocess(outdated=True)).by_worker == {"w": 2}
    assert desk.paths_for("w") == ["/x/a.txt", "/y/c.txt"]


def test_an_emission_waits_on_its_pipe_for_a_reader_and_a_rerun_does_not_repeat_it(desk, catalog):
    desk.worker("sender")
    desk.put("/a")
    emissions = [Emission("next", {"n": 1})]
    desk.run("sender", emissions=emissions)
    desk.worker("reader", declare={"pipe": "next"})
    assert desk.run("reader").message == {"n": 1}
    catalog.tasks.reprocess(Reprocess(worker="sender"))
    desk.run("sender", emissions=emissions)
    assert catalog.tasks.idle()
    with pytest.raises(Conflict, match="one reader"):
        desk.worker("rival", declare={"pipe": "next"})


def test_follow_on_work_keeps_its_lane_and_holds_its_batch_open(desk, catalog):
    desk.worker("first", origin="Original")
    desk.worker("second", origin="Derived")
    assert desk.scan({"a": b"a"}).state == "running"
    desk.run("first", derived=[desk.file("text", "t")])
    desk.chores()
    assert (catalog.batches.get("docs").state, desk.pending("second", ["live"])) == ("running", [])
    catalog.workers.declare("late", WorkerDeclaration("1"))
    desk.run("second")
    desk.chores()
    assert catalog.batches.get("docs").waiting_for == ["worker late is not yet registered"]
    desk.worker("late", origin="Original")
    assert catalog.batches.get("docs").pending == 1
    desk.run("late")
    desk.chores()
    assert catalog.batches.get("docs").state == "complete"


def test_large_properties_stay_out_of_the_queue(desk):
    desk.worker("w")
    desk.put("/a", properties={"vector": [0.123456] * 5000})
    task = desk.run("w")
    assert (task.partial, task.element.properties) == (True, {})
