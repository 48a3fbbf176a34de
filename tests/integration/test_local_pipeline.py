"""The laptop engine and the runtime under it, through `enrichd.testing.Pipeline`."""

import hashlib
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
from pydantic import BaseModel

from enrichd import EnrichdError, Handles, Worker
from enrichd.resources import DataWorker, GlobBatch
from enrichd.testing import Pipeline
from enrichd.testing.pipeline import resource_of
from enrichd.wire.control import BatchRequest
from enrichd.wire.search import ErasureRequest
from support.processes import eventually, has_ended
from support.scripted import Scripted, helper_pid, runs


class Shout(Worker):
    handles = Handles(origin="Original")

    def execute(self, work):
        work.derive("text", work.text().upper())


class CountWords(Worker):
    handles = Handles(dtypes=["text"])

    class Config(BaseModel):
        name: str = "words"

    def execute(self, work):
        work.set(self.config.name, len(work.text().split()), on="source")


def changed(part, **spec):
    worker = resource_of(part)
    return worker.model_copy(update={"spec": worker.spec.model_copy(update=spec)})


def scripted(folder, **spec):
    return changed((Scripted, {"folder": str(folder)}), **spec)


def test_a_chain_of_workers_makes_a_file_searchable():
    with Pipeline(Shout, (CountWords, {"name": "length"})) as pipeline:
        pipeline.put("/a.txt", "quiet little words")
        assert pipeline.settle().ended == 2
        assert pipeline.text("/a.txt") == "QUIET LITTLE WORDS"
        assert pipeline.element("/a.txt").properties == {"length": 3}
        assert [hit.path for hit in pipeline.search("little")] == ["/a.txt"]
        assert pipeline.failures() == []


def test_a_folder_is_scanned_and_a_second_run_redoes_nothing(tmp_path):
    (folder := tmp_path / "files").mkdir()
    for number in range(30):
        (folder / f"{number}.txt").write_bytes(os.urandom(100_000) if number % 2 else b"small %d" % number)
    for expected in [(30, 0), (0, 30)]:
        with Pipeline(scripted(tmp_path), data=tmp_path / "data") as pipeline:
            pipeline.add_folder(folder)
            (batch,) = pipeline.settle().batches
            assert (batch.state, batch.ingested, batch.unchanged) == ("complete", *expected)
            assert pipeline.read("/files/7.txt") == (folder / "7.txt").read_bytes()
    assert list(runs(tmp_path).values()) == [1] * 30


def test_content_of_any_size_is_read_in_every_way_and_temporary_files_go(tmp_path):
    class Digest(Worker):
        handles = Handles(origin="Original")

        def execute(self, work):
            with work.open() as stream:
                stream.seek(-3, os.SEEK_END)
                work.set("tail", stream.read().hex())
            file = work.local_path()
            work.set("sha", hashlib.sha256(file.read_bytes()).hexdigest())
            work.set("writable", bool(file.stat().st_mode & 0o222))
            work.set("inherited", list(map(str, work.scratch().iterdir())))
            work.set("temporary", [tempfile.mkstemp()[1], str(work.scratch())])
            work.set("big", len(work.element.properties["padding"]))
            (work.scratch() / "left").write_text("behind")
            work.derive("copy", file)

    contents = {f"/{size}": os.urandom(size) for size in (3, 65_536, 65_537, 3_000_000)}
    with Pipeline(Digest, data=tmp_path) as pipeline:
        for path, content in contents.items():
            pipeline.put(path, content, properties={"padding": "x" * 20_000})
        pipeline.settle()
        for path, content in contents.items():
            found = pipeline.element(path).properties
            assert (found["sha"], found["tail"]) == (hashlib.sha256(content).hexdigest(), content[-3:].hex())
            assert (found["writable"], found["inherited"], found["big"]) == (False, [], 20_000)
            for temporary in map(Path, found["temporary"]):
                assert temporary.is_relative_to(tmp_path) and not temporary.exists()
            assert pipeline.read(pipeline.derived(path, "copy")[0]) == content
    assert list((tmp_path / "tmp").iterdir()) == []


def test_each_bad_file_fails_alone_with_its_reason(tmp_path, monkeypatch, caplog, capfd):
    monkeypatch.setenv("ENRICHD_TASK_MEMORY_MB", "200")
    reasons = {
        "crash": "crashed (Segmentation fault)",
        "exit": "SystemExit: 3",
        "bomb": "more than 200 MB",
        "greedy-helper": "more than 200 MB",
        "fills-the-disk": "own temporary files filled the disk",
        "broken": "The file is broken.",
        "flaky": "ValueError: secret words",
    }
    names = [name for bad in [*reasons, "busy"] for name in (*(f"{bad}-{n}" for n in range(20)), bad)]
    with Pipeline(data=tmp_path / "data") as pipeline:
        for name in names:
            pipeline.put(f"/{name}", name)
    with (
        caplog.at_level("DEBUG", "enrichd"),
        Pipeline(scripted(tmp_path, max_attempts=1), data=tmp_path / "data") as pipeline,
    ):
        pipeline.settle()
        failures = {task.path[1:]: task for task in pipeline.failures()}
    assert failures.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert reason in failures[name].error
    assert "in execute" in failures["flaky"].traceback
    assert runs(tmp_path) == Counter([*names, "busy"])
    assert "secret" not in caplog.text + "".join(capfd.readouterr())


def test_an_error_is_retried_and_unprocessable_is_not(tmp_path):
    with Pipeline(scripted(tmp_path)) as pipeline:
        pipeline.put("/flaky", "1")
        pipeline.put("/broken", "2")
        pipeline.settle()
        assert [task.path for task in pipeline.failures()] == ["/broken"]
    assert runs(tmp_path) == {"flaky": 2, "broken": 1}


def test_a_hung_task_is_stopped_with_the_programs_that_it_started(tmp_path):
    with Pipeline(scripted(tmp_path, max_attempts=1, timeout_seconds=1.5)) as pipeline:
        pipeline.put("/hang", "1")
        pipeline.settle()
        (failure,) = pipeline.failures()
        assert "time limit of 1.5 s" in failure.error
        eventually(lambda: has_ended(helper_pid(tmp_path)))


def test_a_worker_that_is_stuck_on_every_core_delays_no_other(tmp_path):
    stuck = scripted(tmp_path, handles=Handles(paths=["/stuck/**"]))
    with Pipeline(stuck, Shout) as pipeline:
        for number in range(os.cpu_count() + 1):
            pipeline.put(f"/stuck/{number}/hang", "1")
        helper_pid(tmp_path)
        pipeline.put("/a.txt", "through")
        eventually(lambda: pipeline.derived("/a.txt", "text"))
        assert pipeline.catalog.workers.get("scripted").done == 0


def test_a_model_is_loaded_in_one_process_that_no_other_worker_uses(tmp_path):
    class Light(Worker):
        def execute(self, work):
            time.sleep(0.02)
            work.set(type(self).__name__, os.getpid())

    class Heavy(Light):
        def prepare(self):
            self.weights = b"x" * 200_000_000
            (tmp_path / f"loaded-{os.getpid()}").touch()

    with Pipeline(Heavy, Light) as pipeline:
        paths = [pipeline.put(f"/{number}", "1").path for number in range(30)]
        pipeline.settle()
        heavy, light = (
            {pipeline.element(path).properties[name] for path in paths} for name in ("Heavy", "Light")
        )
    assert [file.name for file in tmp_path.iterdir()] == [f"loaded-{pid}" for pid in heavy]
    assert len(heavy) == 1 and not heavy & light


def test_a_worker_that_stops_loading_holds_its_tasks_and_is_named(tmp_path):
    class Fickle(Worker):
        def prepare(self):
            (tmp_path / "once").mkdir()

        def execute(self, work):
            os._exit(1)

    with Pipeline(Fickle) as pipeline:
        pipeline.put("/a", "1")
        with pytest.raises(EnrichdError, match=r"worker fickle no longer starts. prepare\(\) failed"):
            pipeline.settle()
        assert pipeline.failures() == []


def test_stopping_charges_no_attempt_and_the_next_run_resumes(tmp_path):
    worker = scripted(tmp_path, max_attempts=1)
    with Pipeline(worker, data=tmp_path / "data") as pipeline:
        pipeline.put("/hang", "1")
        helper = helper_pid(tmp_path)
    eventually(lambda: has_ended(helper))
    (tmp_path / "release").touch()
    with Pipeline(worker, data=tmp_path / "data") as pipeline:
        pipeline.settle()
        assert pipeline.element("/hang").properties == {"ok": True}


def test_an_erasure_stops_a_running_task_and_removes_its_files(tmp_path):
    with Pipeline(scripted(tmp_path), data=tmp_path / "data") as pipeline:
        element = pipeline.put("/hang", "the-marker")
        helper = helper_pid(tmp_path)
        (copy,) = (tmp_path / "data").rglob("copy")
        erasures = pipeline.catalog.erasures
        erasures.confirm(erasures.plan(ErasureRequest([element.oid])).id)
        pipeline.settle()
        eventually(lambda: not copy.exists() and has_ended(helper))
        assert pipeline.failures() == []


def test_settle_names_a_suspended_worker_and_a_pipe_with_no_reader(tmp_path):
    (tmp_path / "a.txt").write_text("words")
    spec = {"source": {"folder": str(tmp_path)}, "targetPipe": "onward"}
    batch = GlobBatch.parse({"metadata": {"name": "files"}, "spec": spec})
    with Pipeline(changed(Shout, suspend=True), batch) as pipeline, pytest.raises(EnrichdError) as raised:
        pipeline.settle()
    assert "worker shout is suspended" in str(raised.value)
    assert "pipe onward has no reader" in str(raised.value)


def test_what_is_no_longer_given_is_removed_and_its_outputs_stay(tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "a.txt").write_text("kept")
    with Pipeline(Shout, changed(CountWords, suspend=True), data=tmp_path / "data") as pipeline:
        pipeline.add_folder(folder)
        eventually(lambda: pipeline.catalog.workers.get("count-words").backlog)
    with Pipeline(data=tmp_path / "data") as pipeline:
        assert pipeline.settle().workers == pipeline.catalog.batches.list() == []
        assert pipeline.text("/files/a.txt") == "KEPT"


def test_env_reaches_its_own_worker_only_and_the_standing_scanner_runs(tmp_path, monkeypatch):
    code = (
        "import os\nfrom enrichd import Worker\n"
        "class Echo(Worker):\n    def execute(self, work): work.set('seen', [os.environ.get('GREETING')])"
    )
    workers = [
        DataWorker.parse({"metadata": {"name": name}, "spec": {"code": code, "env": env}})
        for name, env in {"with": [{"name": "GREETING", "value": "hello"}], "without": []}.items()
    ]
    (tmp_path / "a.txt").write_text("words")
    monkeypatch.setenv("CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER", str(tmp_path))
    with Pipeline(*workers) as pipeline:
        pipeline.catalog.batches.submit(BatchRequest("*.txt"), str(tmp_path))
        pipeline.settle()
        written = pipeline.element(f"/{tmp_path.name}/a.txt").written
    assert {each.writer: each.value for each in written} == {"with": ["hello"], "without": [None]}


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        (
            DataWorker,
            {"uses": "thumbnial"},
            "DataWorker x: There is no worker named .* Did you mean thumbnail",
        ),
        (DataWorker, {"code": "import os; os.abort()"}, "While the worker was loading, its process crashed"),
        (DataWorker, {"uses": "thumbnail", "image": "mine"}, "only a cluster can run"),
        (DataWorker, {"uses": "a", "env": [{"name": "NO_KEY", "valueFrom": {"a": 1}}]}, "export NO_KEY"),
        (GlobBatch, {"source": {"volume": {"emptyDir": {}}}}, "only a cluster has"),
        (GlobBatch, {"source": {"folder": "/no/such/folder"}}, "/no/such/folder, which does not exist"),
        (GlobBatch, {}, "has no source"),
    ],
)
def test_what_cannot_run_is_refused_with_one_message(kind, spec, message):
    before = set(psutil.Process().children())
    with pytest.raises(EnrichdError, match=message) as raised:
        Pipeline(kind.parse({"metadata": {"name": "x"}, "spec": spec})).__enter__()
    assert "\n" not in str(raised.value)
    assert set(psutil.Process().children()) == before
