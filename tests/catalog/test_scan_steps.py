import random

import pytest

from enrichd.catalog import progress
from enrichd.errors import Gone
from enrichd.wire.control import ScanProblem
from enrichd.wire.scans import Copied, Found, ScanStep
from support.processes import eventually

SCANNER = "scan_docs"


def step(desk, task, **reports):
    return desk.catalog.work.scan(SCANNER, ScanStep(task.id, task.run, **reports))


def begin(desk, **options):
    desk.batch(**options)
    (task,) = desk.pending(SCANNER)
    return task


def end(desk, task):
    desk.commit(SCANNER, task)
    desk.chores()
    return desk.catalog.batches.get("docs")


def copy_of(desk, found):
    return Copied(
        found, desk.content(f"{found.path} {found.raw} {found.modified}".encode().ljust(found.size))
    )


def test_steps_in_any_order_and_repeated_count_each_file_once(desk):
    chance, held = random.Random(5), {}
    for scan in range(12):
        source = {f"é/{number}": chance.randint(1, 2) for number in chance.sample(range(12), 8)}
        found = [Found(path, 40, modified) for path, modified in source.items()]
        task = begin(desk, rescan=str(scan), on_missing="Delete", into="/dócs")
        copies = []
        for offered in [*(chance.choices(found, k=5) for _ in range(3)), found]:
            copies += [
                copy_of(desk, offered[position]) for position in step(desk, task, offered=offered).wanted
            ]
            step(desk, task, copied=chance.sample(copies, len(copies) // 2))
        step(desk, task, copied=copies)
        status = end(desk, task)
        unchanged = len(source.items() & held.items())
        assert (status.matched, status.ingested, status.unchanged) == (8, 8 - unchanged, unchanged)
        assert status.missing == len(held.keys() - source.keys())
        assert sorted(desk.paths()) == sorted(f"/dócs/{path}" for path in source)
        held = source


def test_a_task_that_runs_again_queues_each_part_once(desk):
    task = begin(desk)
    step(desk, task, parts=[{"a": 1, "b": 2}, "c"])
    desk.commit(SCANNER, task, "postponed")
    (again,) = eventually(lambda: desk.chores() or [it for it in desk.pending(SCANNER) if it.id == task.id])
    step(desk, again, parts=[{"b": 2, "a": 1}, "d"])
    desk.commit(SCANNER, again)
    assert [each.scan.part for each in desk.pending(SCANNER)] == [{"a": 1, "b": 2}, "c", "d"]


def test_a_replaced_scan_stores_nothing(desk):
    task = begin(desk)
    desk.batch(rescan="now")
    with pytest.raises(Gone):
        step(desk, task, copied=[copy_of(desk, Found("a", 40, 1))])
    assert desk.paths() == []


def test_a_pipe_gets_each_version_once_for_each_batch(desk):
    desk.worker("reader", declare={"pipe": "in"})

    def sent(files, **options):
        desk.scan(files, target_pipe="in", **options)
        tasks = desk.pending("reader")
        for task in tasks:
            desk.commit("reader", task)
        return sorted(task.element.name for task in tasks)

    assert sent({"a": b"1", "b": b"2"}) == ["a", "b"]
    assert sent({"a": b"1", "b": b"2"}, rescan="same") == []
    assert sent({"a": b"1", "b": b"3"}, rescan="changed") == ["b"]
    assert sent({"a": b"1", "b": b"3"}, name="other") == ["a", "b"]


@pytest.mark.parametrize(
    ("problem", "left"),
    [
        (ScanProblem("dir/", "skipped", "Moved."), ["dir/b", "kept"]),
        (ScanProblem("dir2", "skipped", "Busy."), ["dir2", "kept"]),
        (ScanProblem("dir/", "failed", "Unreadable."), ["dir/b", "dir2", "kept"]),
    ],
)
def test_on_missing_spares_what_was_reported_and_everything_after_an_error(desk, problem, left):
    desk.scan({"dir/b": b"1", "dir2": b"2"}, on_missing="Delete")
    task = begin(desk, on_missing="Delete", rescan="again")
    step(desk, task, copied=[copy_of(desk, Found("kept", 40, 1))], problems=[problem])
    end(desk, task)
    assert sorted(desk.paths()) == [f"/docs/{path}" for path in left]


def test_on_missing_deletes_slice_after_slice(desk, monkeypatch):
    monkeypatch.setattr(progress, "_DELETED_AT_ONCE", 3)
    for step_size in (1, 2, 4):
        files = {f"{number:02}": b"x" for number in range(0, 24, step_size)}
        desk.scan(files, on_missing="Delete", rescan=str(step_size))
        assert sorted(desk.paths()) == [f"/docs/{name}" for name in files]


def test_narrowing_the_glob_deletes_nothing(desk):
    desk.scan({"a": b"1", "b": b"2"}, on_missing="Delete")
    assert desk.scan({"a": b"1"}, on_missing="Delete", batch_definition="a").missing == 0
    assert len(desk.paths()) == 2


def test_taking_a_file_clears_its_problem(desk):
    task, found = begin(desk), Found("a", 40, 1)
    step(desk, task, problems=[ScanProblem(found.path, "failed", "Unreadable.")] * 2)
    assert desk.catalog.batches.get("docs").failed == 1
    step(desk, task, copied=[copy_of(desk, found)])
    status = end(desk, task)
    assert (status.matched, status.failed) == (1, 0)


def test_a_path_that_another_owns_is_refused_by_name(desk):
    desk.put("/docs/upload", "mine")
    twins = [Found("caf\\xe9", 40, 1, "/caf%E9"), Found("caf\\xe9", 40, 1)]
    for scan in ("first", "second"):
        task = begin(desk, rescan=scan)
        offered = [Found("upload", 40, 1), *twins]
        wanted = step(desk, task, offered=offered).wanted
        step(desk, task, copied=[copy_of(desk, offered[position]) for position in wanted])
        status = end(desk, task)
        assert (status.matched, status.failed) == (3, 2)
        assert any("belongs to an upload" in problem.reason for problem in status.problems)


def test_no_problem_names_an_erased_file(desk):
    desk.scan({"ann-lee.txt": b"secret"})
    desk.erase(desk.plan(desk.catalog.elements.at("/docs/ann-lee.txt")))
    task = begin(desk, rescan="again")
    step(desk, task, problems=[ScanProblem("ann-lee.txt", "failed", "Unreadable.")])
    assert [problem.path for problem in end(desk, task).problems] == ["(erased)"]
