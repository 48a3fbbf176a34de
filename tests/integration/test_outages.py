"""A full disk and unreachable stores: a clear error, no attempt charged, and recovery with no one's help."""

import shutil
import socket
import sqlite3
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest
import urllib3

from enrichd.catalog import backup
from enrichd.errors import NotFound, Unavailable
from support.desk import LARGE
from support.fleet import ADMIN_TOKEN, WORKER_TOKEN, Fleet
from support.postgres import Postgres
from support.processes import eventually
from support.s3 import seaweedfs

# It tells when it has begun, and waits until the test has broken something. Like much code around a
# parser, it blames one file for any error, and makes nothing of another.
WORKER = """
import time
from pathlib import Path
from enrichd import Handles, Unprocessable, Worker

class Reverse(Worker):
    handles = Handles(origin="Original")

    def execute(self, work):
        Path("{folder}/begun").touch()
        while not Path("{folder}/go").exists():
            time.sleep(0.05)
        try:
            work.derive("reversed", work.bytes()[::-1], mime_type="application/x-reversed")
        except Exception as error:
            if "forgetful" in work.element.path:
                raise Unprocessable("The file is damaged.") from None
            if "quiet" not in work.element.path:
                raise
        finally:
            Path("{folder}/tried").touch()
"""
FILES = {"/forgetful": b"fo" * LARGE, "/large": b"la" * LARGE, "/quiet": b"qu" * LARGE, "/small": b"small"}


def begin_work(fleet, **environment):
    """With one attempt each, a file that is charged for the outage fails."""
    fleet.declare("reverse", max_attempts=1)
    pod = fleet.pod("reverse", code=WORKER.format(folder=fleet.folder), environment=environment)
    fleet.drained("reverse")
    for path, content in FILES.items():
        fleet.client.files.put(path, content)
    eventually((fleet.folder / "begun").exists)
    return pod


def assert_recovered(fleet):
    assert fleet.drained("reverse").done == len(FILES)
    assert [task.attempts for task in fleet.client.tasks.list(worker="reverse")] == [0] * len(FILES)
    for path, content in FILES.items():
        assert fleet.client.files.read(f"{path}.reversed.bin") == content[::-1]
    fleet.client.files.put("/afterwards", bytes(LARGE))
    assert fleet.catalog.running


def probe(fleet, path):
    return urllib3.request("GET", f"{fleet.url}{path}", retries=False).status


def test_a_full_disk(tmp_path):
    fleet = Fleet(tmp_path)
    fleet.data.mkdir()
    # The small disk exists only for the catalog's process, and ends with it.
    mounted = 'mount -t tmpfs -o size=16m tmpfs "$ENRICHD_DATA" && exec "$@"'
    fleet.catalog.argv[:0] = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounted, "sh"]
    with fleet:
        disk = Path(f"/proc/{fleet.catalog.pid}/root{fleet.data}")
        with pytest.raises(Unavailable, match=r"No space left on device.*Check its space"):
            fleet.client.files.put("/too-large", bytes(17 * 2**20))
        eventually(
            lambda: shutil.disk_usage(disk).free > 12 * 2**20
        )  # The failed upload gives its space back.
        pod = begin_work(fleet)

        with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        (fleet.folder / "go").touch()
        with pytest.raises(Unavailable, match=r"disk is full.*Check its space"):
            fleet.client.files.put("/refused", b"small")
        eventually(lambda: "disk is full" in pod.log.read_text())
        assert fleet.client.files.read("/large") == FILES["/large"]
        assert probe(fleet, "/healthz") == probe(fleet, "/readyz") == 200

        (disk / "filler").unlink()
        assert_recovered(fleet)
        assert [element.path for element in fleet.client.elements.list(origin="Original")] == [
            *FILES,
            "/afterwards",
        ]


def test_reads_do_not_wait_behind_a_crowd_of_commits(tmp_path):
    with Fleet(tmp_path) as fleet, closing(sqlite3.connect(fleet.data / "catalog.db")) as writer:
        fleet.client.files.put("/a", "content")
        writer.execute("BEGIN IMMEDIATE")  # As a stalled disk would, this keeps every commit waiting.
        headers = {"Authorization": f"Bearer {WORKER_TOKEN}"}
        crowd = [HTTPConnection("127.0.0.1", fleet.catalog.port) for _ in range(200)]
        for connection in crowd:
            connection.request("POST", "/work/any/commit", '{"revision": "1", "outcomes": []}', headers)
        for _ in range(3):
            assert fleet.client.files.read("/a") == b"content"
        writer.rollback()
        for connection in crowd:
            with closing(connection):
                assert connection.getresponse().status == 200


def test_unreachable_s3(tmp_path, monkeypatch):
    with seaweedfs(tmp_path / "s3") as s3:
        store = s3.environment | {"ENRICHD_BLOBS_URL": s3.location()}
        with Fleet(tmp_path, **store) as fleet:
            begin_work(fleet, **store)
            s3.process.kill()
            (fleet.folder / "go").touch()
            for request in (
                lambda: fleet.client.files.put("/refused", bytes(LARGE)),
                lambda: fleet.client.files.read("/large"),
            ):
                with pytest.raises(Unavailable, match=r"The blob store failed.*that it is reachable"):
                    request()
            eventually(
                lambda: sum("blob store" in (task.error or "") for task in fleet.client.tasks.list()) == 3
            )
            assert fleet.client.files.read("/small") == b"small"

            s3.process.start()
            assert_recovered(fleet)
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        assert (
            backup.verify(backup.Site(fleet.data, None, store["ENRICHD_BLOBS_URL"]), hashes=True).faults == []
        )


def test_unreachable_postgres(tmp_path):
    with Postgres() as postgres, Fleet(tmp_path, ENRICHD_DATABASE_URL=postgres.new_database()) as fleet:
        pod = begin_work(fleet)
        postgres.kill()
        (fleet.folder / "go").touch()
        with pytest.raises(Unavailable, match=r"The database failed.*that it is reachable"):
            fleet.client.files.put("/refused", b"small")
        eventually(lambda: "The database failed" in pod.log.read_text() and (fleet.folder / "tried").exists())
        assert (probe(fleet, "/healthz"), probe(fleet, "/readyz"), probe(fleet, "/metrics")) == (
            200,
            503,
            200,
        )

        postgres.start()
        assert_recovered(fleet)


def test_a_request_that_a_stop_cuts_short_is_told_to_try_again(tmp_path):
    with Fleet(tmp_path) as fleet, socket.create_connection(("127.0.0.1", fleet.catalog.port)) as upload:
        headers = f"Authorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: 100\r\nExpect: 100-continue"
        upload.sendall(f"PUT /files/slow HTTP/1.1\r\nHost: catalog\r\n{headers}\r\n\r\n".encode())
        answer = upload.makefile("rb")
        assert answer.readline().startswith(b"HTTP/1.1 100")
        upload.sendall(b"the first part")
        assert fleet.catalog.terminate() == 0
        rest = answer.read()
        assert b"HTTP/1.1 503" in rest
        assert b"The catalog is stopping" in rest
        fleet.catalog.start()
        with pytest.raises(NotFound):
            fleet.client.elements.at("/slow")
