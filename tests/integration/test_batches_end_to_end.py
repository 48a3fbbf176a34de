"""Batches and pipes on real NATS, with the catalog and each replica in a process of its own."""

import asyncio
import base64
import errno
import io
import json
import os
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import msgspec
import nats
import pytest
import urllib3

from enrichd import Client, Scan
from enrichd.resources import DataWorker, GlobBatch, load_manifests
from enrichd.runtime.http_link import HttpBlobs, HttpLink
from enrichd.wire.control import INPUT_FOLDER_VARIABLE
from enrichd.wire.tasks import Reservation, ScanOrder
from support.caf import BATCH, PARTIAL, expected_document
from support.nats import NatsServer
from support.processes import Process, eventually, free_port
from support.s3 import seaweedfs
from support.scanning import make_files
from support.terminal import User

EXAMPLE = Path(__file__).parents[2] / "examples/pipes"
ENRICHD = Path(sys.executable).with_name("enrichd")
TOKEN = "the-admin-token-of-this-test"


class Install:
    """What the chart and the operator would run."""

    def __init__(self, folder, stack):
        self.folder = folder
        self.input = folder / "input"
        self.nats = stack.enter_context(NatsServer(folder / "nats"))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.environment = {
            "ENRICHD_URL": self.url,
            "ENRICHD_TOKEN": TOKEN,
            "ENRICHD_NATS_URL": self.nats.url,
            INPUT_FOLDER_VARIABLE: str(self.input),
        }
        serve = [ENRICHD, "serve", "--host", "127.0.0.1", "--port", port]
        data = {"ENRICHD_DATA": str(self.input / "input-sub-folder/data")}
        stack.enter_context(Process(serve, folder / "serve.log", self.environment | data, port=port))
        self.client = stack.enter_context(Client(self.url, TOKEN))
        spec = {"uses": "glob-filter", "config": {"root": str(self.input)}}
        stack.enter_context(
            self.worker(DataWorker.parse({"metadata": {"name": "glob-filter"}, "spec": spec}))
        )

    def replica(self, assignment, environment=None):
        own = {"ENRICHD_WORKER": msgspec.json.encode(assignment).decode()}
        own["ENRICHD_METRICS_ADDRESS"] = f"127.0.0.1:{free_port()}"
        log = self.folder / f"{assignment.name}.log"
        return Process([ENRICHD, "worker"], log, self.environment | own | (environment or {}))

    def worker(self, resource):
        self.client.workers.declare(resource.name, resource.declaration())
        return self.replica(resource.assignment())

    def declare(self, name, location, rescan="", **spec):
        """Returns the assignment of the batch's scanner."""
        batch = GlobBatch.parse({"metadata": {"name": name}, "spec": spec})
        self.client.batches.declare(name, batch.declaration(str(location), rescan))
        return batch.assignment(str(location))

    def post(self, batch):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        return urllib3.request("POST", f"{self.url}/batches", json=batch, headers=headers)

    def ended(self, name, state="complete"):
        status = self.client.batches.wait(name, timeout=120)
        assert status.state == state, status
        return status

    def paths(self, prefix):
        return sorted(element.path for element in self.client.elements.list(prefix=prefix))


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batches")
    samples = {path.relative_to(EXAMPLE): path.read_bytes() for path in EXAMPLE.glob("input/**/*.txt")}
    with ExitStack() as stack:
        yield Install(make_files(folder, samples), stack)


@pytest.fixture(scope="module", autouse=True)
def s3(tmp_path_factory):
    """Started first, so that it warms up while other tests run."""
    with seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        yield server


def counts(status):
    names = ("matched", "ingested", "unchanged", "missing", "skipped", "failed", "pending")
    return {name: count for name in names if (count := getattr(status, name))}


def test_the_caf_example_reaches_a_data_worker_and_what_it_emits_reaches_the_next(install, tmp_path):
    assert json.loads((EXAMPLE / "batch.json").read_text()) == BATCH
    first, second = load_manifests([EXAMPLE / "workers.yaml"])
    with install.worker(first):
        started = User(tmp_path).json("batch", EXAMPLE / "batch.json", **install.environment)
        waiting = ["pipe record-in has no reader"]
        eventually(lambda: install.client.batches.get(started["id"]).waiting_for == waiting)
        eventually(lambda: install.client.workers.get("langdetect").done == 2)
        with install.worker(second):
            status = install.ended(started["id"])
    assert status.matched == 2
    assert status.notes == ["The source holds enrichd's own data, which was left out."]
    for path, language in {"Match.txt": "en", "archive/Carta.txt": "es"}.items():
        element = install.client.elements.at(f"/input/input-sub-folder/{path}")
        fields = expected_document(element.ref, element.name)["fields"]
        expected = {name: values[0]["data"] for name, values in fields.items()} | {"LANGUAGE": language}
        assert element.properties["fields"] == expected


async def fetch(install, pipe, count, *, ack):
    """Takes `count` messages as any NATS client would."""
    async with await nats.connect(install.nats.url) as connection, asyncio.timeout(60):
        jetstream, messages = connection.jetstream(), []
        while len(messages) < count:
            try:
                subscription = await jetstream.pull_subscribe_bind(f"pipe-{pipe}", "enrichd-default")
                messages += await subscription.fetch(count - len(messages), timeout=1)
            except (TimeoutError, nats.errors.Error):
                await asyncio.sleep(0.1)
        for message in messages[:ack]:
            await message.ack_sync()
    return [json.loads(message.data) for message in messages]


def test_a_plain_reader_loses_no_message_when_nats_is_killed(install):
    names = [f"{number}.txt" for number in range(10)]
    make_files(install.input / "plain", names)
    answer = install.post(BATCH | {"batchDefinition": "plain/**.txt", "targetPipe": "plain-in"})
    batch = answer.json()["id"]
    before = asyncio.run(fetch(install, "plain-in", 6, ack=4))
    eventually(lambda: install.client.batches.get(batch).pending == 6)
    install.nats.restart()
    after = asyncio.run(fetch(install, "plain-in", 6, ack=6))
    assert counts(install.ended(batch)) == {"matched": 10, "ingested": 10}
    assert all(message in after for message in before[4:])
    received = []
    for message in before[:4] + after:
        assert (message["version"], message["to"]) == (3, "plain-in")
        data = json.loads(base64.b64decode(message["taskData"]))
        reference, name = (data["fields"][field][0]["data"] for field in ("CONTENT", "FILE_NAME"))
        assert data == expected_document(uuid.UUID(reference.removeprefix(f"{PARTIAL}/")), name)
        headers = {"Authorization": f"Bearer {TOKEN}"}
        received.append(urllib3.request("GET", f"{install.url}/storage/{reference}", headers=headers).data)
    assert sorted(received) == [name.encode() for name in names]


def test_the_example_reader_completes_a_batch(install, tmp_path):
    batch = install.post(BATCH | {"targetPipe": "example-in"}).json()["id"]
    eventually(lambda: install.client.batches.get(batch).waiting_for == ["pipe example-in has no reader"])
    printed = User(tmp_path).execute(["python", EXAMPLE / "reader.py", "example-in"], **install.environment)
    assert sorted(printed.stdout.splitlines()) == ["Carta.txt 76", "Match.txt 74"]
    install.ended(batch)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"batchDefinition": "*.{txt"}, "'{' is never closed"),
        ({"batchDefinition": "../**"}, "can never match"),
        ({"batchType": "Zip"}, "batchType 'Zip'"),
        ({"taskMessageType": "Text"}, "taskMessageType 'Text'"),
        ({"taskMessageParams": {"xx:a": "b"}}, "'xx:a' has no known prefix"),
        ({"taskMessageParams": {"pi:datastorePartialReference": "../a"}}, "escapes the store"),
    ],
)
def test_a_bad_batch_is_refused_with_its_cause(install, changes, cause):
    answer = install.post(BATCH | changes)
    assert answer.status == 400
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize(
    ("pattern", "note"), [("*.none", "'*.none' matched no file"), ("**/Other.txt", "'{,**/}Other.txt'")]
)
def test_a_pattern_that_matches_nothing_completes_and_says_so(install, pattern, note):
    status = install.ended(install.post({"batchDefinition": pattern}).json()["id"])
    assert counts(status) == {}
    assert note in " ".join(status.notes)


def test_awkward_entries_are_taken_or_counted(install):
    root = make_files(install.input / "awkward", ["line\nbreak", os.fsdecode(b"caf\xe9")])
    (root / "dangling").symlink_to("nothing")
    (root / "out").symlink_to(install.folder / "serve.log")
    (root / "fresh").write_bytes(bytes(100_000))
    status = install.ended(install.post({"batchDefinition": "awkward/*"}).json()["id"])
    assert counts(status) == {"matched": 5, "ingested": 3, "skipped": 2}
    assert sorted(problem.path for problem in status.problems) == ["awkward/dangling", "awkward/out"]
    assert install.client.files.read("/input/awkward/caf\\xe9") == b"caf\xe9"
    assert install.client.files.read("/input/awkward/line\nbreak") == b"line\nbreak"
    assert install.client.files.read("/input/awkward/fresh") == bytes(100_000)
    again = install.ended(install.post({"batchDefinition": "awkward/*"}).json()["id"])
    assert counts(again) == {"matched": 5, "unchanged": 3, "skipped": 2}


def test_a_read_error_during_an_upload_is_not_taken_for_a_lost_catalog(install):
    class BadSector(io.BytesIO):
        def read(self, size):
            if self.tell() > 0:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    (key,) = HttpLink(install.url, TOKEN).reserve(Reservation())
    blobs = HttpBlobs(install.url, TOKEN)
    backend = SimpleNamespace(upload=lambda stream, _: blobs.write(key, iter(lambda: stream.read(1000), b"")))
    with pytest.raises(OSError, match="Input/output error"):
        Scan(1, 1, ScanOrder("**"), backend).copy(BadSector(bytes(100_000)))


# The real scanner with small tasks. Each task does its work, signs it, and then waits while a file says so.
PACED_SCANNER = """
import os, time
from pathlib import Path
from enrichd_workers.sources import folder, glob_filter, parts

parts.PART_FILES, folder.PART_FILES, folder.TASK_ENTRIES = 20, 20, 40

class Paced(glob_filter.GlobFilter):
    def execute(self, work):
        super().execute(work)
        work.scan.flush()
        control = self.config.root.with_name("control")
        with (control / f"signed-{os.getppid()}").open("a") as signed:
            print(repr(work.scan.part), file=signed)
        while (control / "hold").exists():
            time.sleep(0.02)
"""


def test_a_killed_scan_resumes_and_two_replicas_share_it(install, tmp_path):
    names = [f"{a}/{b}/{c}" for a in range(5) for b in range(5) for c in range(16)]
    names += [f"flat/{number}" for number in range(200)]
    root, control = make_files(tmp_path / "tree", names), make_files(tmp_path / "control", ["hold"])
    assignment = install.declare("tree", root)
    assignment.uses, assignment.code = None, PACED_SCANNER
    with install.replica(assignment):
        eventually(lambda: list(control.glob("signed-*")))
    assert 0 < install.client.batches.get("tree").ingested < len(names)
    with install.replica(assignment), install.replica(assignment):
        eventually(lambda: len(list(control.glob("signed-*"))) == 3)  # Both hold a part at the same time.
        (control / "hold").unlink()
        status = install.ended("tree")
    assert counts(status) == {"matched": 600, "ingested": 600}
    assert install.paths("/tree/") == sorted(f"/tree/{name}" for name in names)
    parts = [line for signed in control.glob("signed-*") for line in signed.read_text().splitlines()]
    assert len(parts) == len(set(parts)) + 1  # Only the killed task ran twice.


def test_the_life_of_a_declared_batch(install, tmp_path):
    root, client = tmp_path / "share", install.client

    def scanned(**spec):
        install.declare("share", root, rescan=uuid.uuid4().hex, into="/kept/here", **spec)
        return install.ended("share")

    with install.replica(install.declare("share", root, into="/kept/here")):
        assert "does not exist" in install.ended("share", "failed").error

        make_files(root, ["a", "b", "c", "docs/d"])
        assert counts(scanned()) == {"matched": 4, "ingested": 4}

        make_files(root, {"a": "new", "b": "b"})
        (root / "c").unlink()
        assert counts(scanned()) == {"matched": 3, "ingested": 1, "unchanged": 2, "missing": 1}
        assert [client.files.read(f"/kept/here/{name}") for name in "ac"] == [b"new", b"c"]

        root.rename(tmp_path / "unmounted")
        root.mkdir()
        assert "No missing file was deleted" in scanned(onMissing="Delete").notes[-1]
        (tmp_path / "unmounted").replace(root)

        (root / "docs").rename(tmp_path / "docs")
        (root / "docs").symlink_to(tmp_path / "docs")
        assert counts(scanned(onMissing="Delete")).items() >= {"missing": 1, "skipped": 1}.items()
        assert install.paths("/kept/") == ["/kept/here/a", "/kept/here/b", "/kept/here/docs/d"]

        make_files(root, ["while-suspended"])
        install.declare("share", root, into="/kept/here", suspend=True, interval=1)
        status = client.batches.wait("share", timeout=1)
        assert (status.state, status.matched) == ("running", 0)
        assert status.waiting_for == ["worker scan_share is suspended"]

        install.declare("share", root, into="/kept/here", interval=1)
        eventually(lambda: install.paths("/kept/here/while-suspended"))
        eventually(lambda: not client.batches.get("share").scanning)
        make_files(root, ["later"])
        eventually(lambda: install.paths("/kept/here/later"))
    client.batches.remove("share")
    assert len(install.paths("/kept/")) == 5


def test_an_s3_prefix_is_scanned_and_rescanned(install, s3):
    url = s3.location()
    store = s3.store(url)
    for key, content in {"a.txt": b"a", "b.txt": b"b", "in/large.txt": bytes(100_000), "c.pdf": b"c"}.items():
        store.put(key, content)
    spec = {"batchDefinition": "**.txt", "onMissing": "Delete"}
    with install.replica(install.declare("bucket", url, **spec), s3.environment):
        assert counts(install.ended("bucket")) == {"matched": 3, "ingested": 3}
        store.put("a.txt", b"A")
        store.delete("b.txt")
        install.declare("bucket", url, rescan="again", **spec)
        assert counts(install.ended("bucket")) == {"matched": 2, "ingested": 1, "unchanged": 1, "missing": 1}
    assert {path: install.client.files.read(path) for path in install.paths("/bucket/")} == {
        "/bucket/a.txt": b"A",
        "/bucket/in/large.txt": bytes(100_000),
    }
