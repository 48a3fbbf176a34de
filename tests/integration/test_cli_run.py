"""`enrichd run`, `batch` and the client commands on a data folder, with no server."""

import json
import subprocess

import pytest

from enrichd import Client
from enrichd.wire.control import INPUT_FOLDER_VARIABLE
from support.nats import NatsServer
from support.processes import eventually, free_port
from support.terminal import User, ending, write_samples

# It notes each file that it starts, and then holds on to `slow.txt` until a file named `go` exists.
GATED = """
import time
from pathlib import Path
from enrichd import Handles, Worker

class Gated(Worker):
    handles = Handles(origin="Original")

    def execute(self, work):
        with (Path.home() / "started").open("a") as log:
            print(work.element.name, file=log)
        while work.element.name == "slow.txt" and not (Path.home() / "go").exists():
            time.sleep(0.02)
        print("Chatter, which must stay out of the JSON", flush=True)
        work.set("seen", True)
"""
ONLY_GATED = ("--no-default-workers", "--with", "gated.py")


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path / "home")
    write_samples(user.home / "inbox")
    (user.home / "gated.py").write_text(GATED)
    (user.home / "started").touch()
    return user


def started(user):
    return sorted((user.home / "started").read_text().split())


def manifest(kind="DataWorker", name="mine", **spec):
    return json.dumps(
        {"apiVersion": "enrichd.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    )


def test_a_run_says_what_was_made_what_failed_and_what_to_do_next(user):
    (user.home / "inbox/broken\x1b[2J.pdf").write_bytes(b"%PDF-1.7\nnot really")
    (user.home / "inbox/dangling").symlink_to("nowhere")

    summary = " ".join(user.enrichd("run", "inbox").stdout.split())

    assert "into /inbox: 3 new or changed" in summary
    assert "Derived 1 text, 1 thumbnail" in summary
    assert r"failed /inbox/broken\x1b[2J.pdf The PDF" in summary
    assert "Not taken into /inbox skipped dangling" in summary
    assert "1 picture and 1 PDF have no text: add --with image-ocr" in summary
    assert "enrichd search WORDS" in summary
    assert user.enrichd("search", "lighthouse").stdout.startswith("/inbox/report.txt")


def test_a_rerun_takes_what_is_new_and_redoes_nothing(user):
    user.enrichd("run", "inbox", *ONLY_GATED)
    (user.home / "inbox/new.txt").write_text("New")

    [batch] = user.json("run", "./inbox/", *ONLY_GATED)["batches"]

    assert (batch["ingested"], batch["unchanged"]) == (1, 2)
    assert started(user) == ["new.txt", "photo.jpg", "report.txt"]


def test_a_run_shows_progress_answers_other_commands_and_resumes_after_ctrl_c(user):
    (user.home / "inbox/slow.txt").write_text("Slow")
    with user.terminal("run", "inbox", *ONLY_GATED) as screen:
        screen.expect("/3")
        eventually(lambda: screen.raw and "slow.txt" in started(user))
        assert user.json("status")["summary"]["originals"] == 3
        screen.interrupt()
        assert screen.exit_code() == 130
        assert "Run the same command to go on" in screen.raw
        assert "Traceback" not in screen.raw

    (user.home / "go").touch()
    [gated] = [it for it in user.json("run", "inbox", *ONLY_GATED)["workers"] if it["name"] == "gated"]

    assert (gated["done"], gated["failed"], gated["backlog"]) == (3, 0, 0)


def test_manifests_may_name_the_folder_and_a_run_ends_when_only_a_pipe_is_left(user):
    batch = manifest("GlobBatch", source={"folder": "inbox"}, batchDefinition="*.txt", targetPipe="out")
    (user.home / "batch.yaml").write_text(batch)

    summary = user.enrichd("run", "-f", "batch.yaml", "--no-default-workers", "--data", "elsewhere").stdout

    assert "1 file into /mine" in summary
    assert "The pipe out has no reader" in summary
    assert f"enrichd search WORDS --data {user.home}/elsewhere" in summary


def test_a_run_goes_through_the_nats_server_that_is_named(user, tmp_path):
    with NatsServer(tmp_path / "nats", "trace: true") as nats:
        user.enrichd("run", "inbox", *ONLY_GATED, "--nats", nats.url)
    assert started(user) == ["photo.jpg", "report.txt"]
    assert "enrichd.default.work.gated.bulk" in nats.log.read_text()


def test_a_caf_batch_runs_with_no_server(user):
    typed = '{"batchDefinition": "**.txt", "batchType": "GlobPattern"}'
    batch = user.json("batch", "-", *ONLY_GATED, typed=typed, **{INPUT_FOLDER_VARIABLE: "inbox"})
    assert (batch["state"], batch["ingested"], started(user)) == ("complete", 1, ["report.txt"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("kind: [DataWorker", "The YAML is not valid at line 1", id="a bad manifest"),
        pytest.param(
            manifest(uses="thumbnail", maxAtempts=2), "Did you mean maxAttempts?", id="a misspelt field"
        ),
        pytest.param(manifest(uses="thumbnial"), "Did you mean thumbnail?", id="an unknown uses"),
        pytest.param(manifest(uses="thumbnail", config={"size": "big"}), "config.size", id="a bad config"),
        pytest.param(manifest(code="import os\nclass A(:\n"), "syntax error at line 2", id="a syntax error"),
        pytest.param(
            manifest("GlobBatch", source={"folder": "gone"}), "gone, which does not exist", id="no source"
        ),
        pytest.param(None, "The folder gone does not exist", id="a missing folder"),
    ],
)
def test_a_mistake_in_what_to_run_gives_one_clear_message(user, text, message):
    (user.home / "mine.yaml").write_text(text or "")
    arguments = ["inbox", "-f", "mine.yaml"] if text else ["gone"]

    result = user.enrichd("run", *arguments, "--no-default-workers", code=2)

    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert message in result.stderr


def test_a_worker_that_needs_config_is_pointed_to_manifests(user):
    refusal = user.enrichd("run", "inbox", "--no-default-workers", "--with", "webhook", code=2).stderr
    assert "config.url: Field required. Give its config in a manifest, with -f." in refusal


def test_the_folder_to_scan_is_not_made_the_data_folder(user):
    assert "never scanned" in user.enrichd("run", "inbox", "--data", "inbox/", code=2).stderr
    assert "never scanned" in user.enrichd("run", "inbox", "--data", ".", code=2).stderr
    assert sorted(file.name for file in (user.home / "inbox").iterdir()) == ["photo.jpg", "report.txt"]


def test_a_read_command_makes_no_catalog(user):
    assert "enrichd run FOLDER" in user.enrichd("search", "cat", code=3).stderr
    assert not user.data.exists()


def test_commands_take_turns_at_the_data_folder_and_a_run_takes_up_their_tasks(user):
    both = [user.start(["enrichd", "put", f"inbox/{name}"]) for name in ("report.txt", "photo.jpg")]
    assert [process.wait(120) for process in both] == [0, 0]

    user.enrichd("run", *ONLY_GATED)

    assert started(user) == ["photo.jpg", "report.txt"]


def test_commands_of_one_shell_pipeline_do_not_wait_for_each_other(user):
    content = "More than a pipe holds.\n" * 50_000
    user.enrichd("put", "-", "/long.txt", typed=content)

    # Each second command starts only when the first has had the chance to take the data folder.
    stalled_reader = "enrichd get /long.txt | { head -c 1; enrichd ls >&2 && cat; }"
    slow_writer = "{ head -c 200000 /dev/zero; enrichd get /long.txt; } | enrichd put - /copy"
    assert user.execute(["bash", "-o", "pipefail", "-c", stalled_reader]).stdout == content
    user.execute(["bash", "-o", "pipefail", "-c", slow_writer])

    assert user.enrichd("get", "/copy").stdout == "\0" * 200_000 + content


def test_watch_misses_nothing_when_the_server_is_killed_and_its_url_is_not_believed(user):
    up = ["enrichd", "up", "--no-default-workers", "--port", str(free_port())]
    watch = ["enrichd", "watch", "--json", "--action", "created", "-n", "2"]
    with (
        user.serving(up) as first,
        ending(user.start(watch, stdout=subprocess.PIPE, stderr=subprocess.PIPE)) as watcher,
    ):
        assert b"Watching" in watcher.stderr.readline()
        Client(first.url, first.token).files.put("/before.txt", "Before")
        first.kill()
        first.wait()
        assert (
            "No workers are running" in user.enrichd("put", "-", "/meanwhile.txt", typed="Meanwhile").stderr
        )
        with user.serving(up):
            lines = watcher.communicate(timeout=120)[0].splitlines()

    assert [json.loads(line)["path"] for line in lines] == ["/before.txt", "/meanwhile.txt"]
