"""Starts a peer over a full queue."""

import asyncio
import importlib.util
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import nats

from benchmarks.contest import ROOT, Contender
from benchmarks.peers import store
from support.nats import NatsServer
from support.processes import Process, free_port


@contextmanager
def faststream(folder: Path, *, files: int, stages: int = 1) -> Iterator[Contender]:
    with NatsServer(folder / "nats") as server:
        asyncio.run(_fill(server.url, files, stages))
        with _working(folder, "on_faststream", server, server.url, files, stages) as contender:
            yield contender


@contextmanager
def celery(folder: Path, *, files: int, stages: int = 1) -> Iterator[Contender]:
    if not (shutil.which("redis-server") and importlib.util.find_spec("celery")):
        raise SystemExit("--celery needs redis-server and Celery. `make bench` installs them.")
    port = free_port()
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
    with (
        Process(redis, folder / "redis.log", port=port) as server,
        _working(folder, "on_celery", server, f"redis://127.0.0.1:{port}", files, stages) as contender,
    ):
        yield contender


@contextmanager
def _working(
    folder: Path, module: str, server: Process, url: str, files: int, stages: int
) -> Iterator[Contender]:
    file = folder / "peer.db"
    environment = {"PEER_URL": url, "PEER_DATABASE": str(file), "PEER_STAGES": str(stages)}
    environment |= {"PYTHONPATH": ":".join([str(ROOT), *sys.path]), "C_FORCE_ROOT": "1"}
    with closing(sqlite3.connect(file)) as database:
        database.executescript(store.SCHEMA)
        with database:
            tasks = map(store.first_task, range(files if stages > 1 else 0))
            rows = ((task.item, task.path, task.sha256, store.content(n)) for n, task in enumerate(tasks))
            database.executemany("INSERT INTO files VALUES (?, NULL, ?, ?, ?)", rows)

        def done() -> int:
            assert worker.running, worker.log.read_text()
            return database.execute("SELECT coalesce(max(sequence), 0) FROM changes").fetchall()[0][0]

        with Process(
            [sys.executable, "-m", f"benchmarks.peers.{module}", files], folder / "peer.log", environment
        ) as worker:
            yield Contender(done, files * stages, {"workers": [worker.pid], "broker": [server.pid]})


async def _fill(url: str, files: int, stages: int) -> None:
    async with await nats.connect(url) as client:
        stream = client.jetstream(timeout=60)
        await stream.add_stream(name="TASKS", subjects=["stage.*"], retention="workqueue", storage="memory")
        for stage in range(stages):
            await stream.add_consumer(
                "TASKS", durable_name=f"stage-{stage}", filter_subject=f"stage.{stage}", max_ack_pending=4096
            )
        for number in range(files):
            confirmed = number % 2000 == 0 or number == files - 1
            await (stream if confirmed else client).publish(
                "stage.0", store.first_task(number).model_dump_json().encode()
            )
