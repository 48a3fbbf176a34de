"""Searches the very bytes on disk and in the queue after an erasure."""

import asyncio
import random
import re
import sqlite3
import threading
from contextlib import closing, suppress

import nats
import pytest
import urllib3

from enrichd.catalog import Catalog
from enrichd.errors import Unavailable
from enrichd.wire.control import BatchDeclaration
from support.desk import Desk
from support.fleet import ADMIN_TOKEN, Fleet
from support.processes import eventually

NAME, WORD = "quixname", "zorkword"
READER = """
from enrichd import Handles, Worker

class Reader(Worker):
    handles = Handles(origin="Original")

    def execute(self, work):
        text = work.local_path().read_text()
        work.derive("text", text)
        work.set("opening", text[:30])
        work.mention(0, 8, "person", entity=work.entity("person", text[:8]))
"""
STUCK = """
import time
from enrichd import Handles, Worker

class Stuck(Worker):
    handles = Handles(origin="Original", paths=["/docs/*-large.txt"])

    def execute(self, work):
        work.derive("early", work.bytes() + b"!", mime_type="application/x-early")
        (work.scratch() / "copy").write_bytes(work.local_path().read_bytes())
        time.sleep(600)
"""
FAILING = """
from enrichd import Unprocessable, Worker

class Failing(Worker):
    def execute(self, work):
        raise Unprocessable(f"Cannot read {work.element.path}")
"""


def marked_files(folder):
    found = []
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if file.is_file() and re.search(
                f"{NAME}|{WORD}".encode(), file.name.encode() + file.read_bytes()
            ):
                found.append(file)
    return found


async def queued_messages(url):
    connection = await nats.connect(url, user="catalog", password="one")
    streams = connection.jsm()
    state, found = (await streams.stream_info("enrichd-default")).state, []
    for sequence in range(state.first_seq, state.last_seq + 1):
        with suppress(nats.js.errors.NotFoundError):
            found.append((await streams.get_msg("enrichd-default", sequence)).data)
    await connection.close()
    return b"\n".join(found)


@pytest.mark.parametrize("crash", [False, True], ids=["undisturbed", "catalog killed meanwhile"])
def test_no_marker_is_left_with_a_task_running_and_a_worker_suspended(tmp_path, crash):
    source = tmp_path / "source"
    source.mkdir()
    (source / f"{NAME}-small.txt").write_text(f"{WORD} wrote this")
    (source / f"{NAME}-large.txt").write_text(f"{WORD} " * 20_000)
    (source / "kept.txt").write_text("innocent words")

    with Fleet(tmp_path / "fleet") as fleet:

        def call(method, path, body=None):
            response = urllib3.request(
                method,
                fleet.url + path,
                json=body,
                headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
                retries=False,
            )
            assert response.status < 300, response.data
            return response.json()

        def scan(rescan):
            params = {"field:fileName": "NAME"}
            declared = BatchDeclaration(
                "**",
                task_message_params=params,
                target_pipe="unread",
                source=str(source),
                into="/docs",
                revision="r1",
                rescan=rescan,
            )
            fleet.client.batches.declare("docs", declared)

        workers = {"reader": READER, "stuck": STUCK, "failing": FAILING, "asleep": FAILING}
        for name, code in workers.items():
            fleet.declare(name)
            pod = fleet.pod(name, code=code)
        fleet.drained("asleep")
        pod.kill()
        scan("1")
        fleet.pod("scan_docs", uses="glob-filter", config={"root": str(source)})
        eventually(lambda: len(call("GET", f"/search?q={WORD}&type=text/plain")["items"]) == 2)
        eventually(lambda: list(fleet.temporary.rglob("copy")))
        fleet.until("failing", lambda worker: worker.failed >= 3)
        fleet.declare("asleep", suspend=True)
        assert NAME.encode() in asyncio.run(queued_messages(fleet.nats.url))

        erasure = call("POST", "/erasures", {"query": WORD})["id"]
        answer = call("POST", f"/erasures/{erasure}/confirm?wait=0")
        assert [location.rpartition("/")[2] for location in answer["sources"]] == [
            f"{NAME}-large.txt",
            f"{NAME}-small.txt",
        ]
        if crash:
            eventually(
                lambda: len(call("GET", "/elements?origin=Original&kind=file")["items"]) == 1, every=0.005
            )
            assert call("GET", f"/erasures/{erasure}")["state"] == "running"
            fleet.catalog.restart()
        eventually(lambda: call("GET", f"/erasures/{erasure}")["state"] == "done")

        assert marked_files(fleet.folder) == []
        queued = asyncio.run(queued_messages(fleet.nats.url))
        assert b"kept.txt" in queued
        assert NAME.encode() not in queued
        assert WORD.encode() not in queued
        assert call("GET", "/batches/docs")["pending"] <= 3  # Only those of kept.txt and its text.

        scan("2")
        status = eventually(
            lambda: (batch := call("GET", "/batches/docs")) and not batch["scanning"] and batch
        )
        assert (status["skipped"], status["unchanged"], status["ingested"]) == (2, 1, 0)
        assert marked_files(fleet.folder) == []


def test_no_marker_is_left_in_pages_that_were_rebuilt_while_others_write(tmp_path):
    chance = random.Random(1)
    with closing(Catalog(tmp_path)) as catalog:
        desk, files = Desk(catalog), {}
        for number in range(1500):
            marker = f"{chance.randrange(16**3):x}zq{number:05}x"
            files[number] = desk.put(
                f"/{marker}", marker + " " * chance.randrange(900), properties={"t": marker}
            )
            desk.attach(files[number], "note", marker + " x" * chance.randrange(300))
            if number % 3 == 0:
                desk.put(files[chance.randrange(number + 1)].path, f"replaced {number}")
        erased, over = set(chance.sample(range(1500), 750)), threading.Event()

        def keep_writing():
            while not over.wait(0.002):
                with suppress(Unavailable):
                    desk.put(f"/{chance.randrange(16**6):x}", chance.randbytes(300))

        writer = threading.Thread(target=keep_writing)
        writer.start()
        desk.erase(desk.plan(*(files[number] for number in erased)))
        over.set()
        writer.join()
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("catalog.db*"))
    assert set(map(int, re.findall(rb"zq(\d{5})x", stored))) == files.keys() - erased
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        database.execute("INSERT INTO passage_terms (passage_terms, rank) VALUES ('integrity-check', 1)")
