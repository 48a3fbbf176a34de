"""Starts enrichd over a catalog that already holds a backlog."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import msgspec

from benchmarks.contest import Contender
from benchmarks.peers.store import content
from enrichd.catalog import Catalog
from enrichd.resources import DataWorker
from enrichd.runtime.loading import prepared
from enrichd.wire.control import BatchDeclaration, scanner_name
from enrichd.wire.scans import Copied, Found, ScanStep
from enrichd.wire.tasks import Commit, Content, Outcome
from support.fleet import Fleet
from support.postgres import Postgres

_STEP_FILES = 1000


def inline_worker(name: str, statement: str, **handles: object) -> DataWorker:
    code = (
        f"from enrichd import Worker\nclass Job(Worker):\n    def execute(self, work):\n        {statement}\n"
    )
    return DataWorker.parse({"metadata": {"name": name}, "spec": {"code": code, "handles": handles}})


def start_pod(fleet: Fleet, worker: DataWorker) -> int:
    return fleet.pod(**msgspec.structs.asdict(worker.assignment())).pid


@contextmanager
def enrichd(
    folder: Path,
    *,
    busy: Sequence[DataWorker],
    files: int,
    backlog: int = 0,
    others: Sequence[DataWorker] = (),
    postgres: bool = False,
    laptop: bool = False,
) -> Iterator[Contender]:
    """Runs `serve` with a pod for each busy worker, or for a `laptop`, `up --nats`. The `others` only register."""
    with Postgres(fsync="on") if postgres else nullcontext() as server:
        database_url = server and server.new_database()
        fleet = Fleet(folder, ENRICHD_DATABASE_URL=database_url or "")
        with closing(Catalog(fleet.data, database_url=database_url)) as catalog:
            _seed(catalog, [*busy, *others], max(files, backlog))
        if laptop:
            manifests = folder / "workers.yaml"
            manifests.write_text("\n---\n".join(json.dumps(_manifest(each)) for each in (*busy, *others)))
            fleet.catalog.argv[1:2] = [
                "up",
                "--no-default-workers",
                "-f",
                str(manifests),
                "--nats",
                fleet.nats.url,
            ]
        with fleet:
            processes = {"broker": [fleet.nats.pid], "workers" if laptop else "catalog": [fleet.catalog.pid]}
            if not laptop:
                processes["workers"] = [start_pod(fleet, worker) for worker in busy]

            def done() -> int:
                workers = [each for each in fleet.client.workers.list() if each.name != scanner_name("seed")]
                assert not any(worker.failed or worker.problem for worker in workers), workers
                return sum(worker.done for worker in workers)

            yield Contender(done, files * len(busy), processes)


def _manifest(worker: DataWorker) -> dict[str, object]:
    spec = worker.spec.model_dump(by_alias=True, exclude_unset=True)
    return {
        "apiVersion": worker.api_version,
        "kind": worker.kind,
        "metadata": {"name": worker.name},
        "spec": spec,
    }


def _seed(catalog: Catalog, workers: Sequence[DataWorker], files: int) -> None:
    """Registers the workers, and then brings files in as a scanner would."""
    for worker in workers:
        catalog.workers.declare(worker.name, worker.declaration())
        catalog.work.register(worker.name, prepared(worker.assignment())[1])
    catalog.batches.declare("seed", BatchDeclaration("**", source="seed", into="/originals", revision="1"))
    scanner = scanner_name("seed")
    task = int(catalog.tasks.list(worker=scanner).items[0].id, 16)  # A first run has its task's number.
    for start in range(0, files, _STEP_FILES):
        copied = []
        for number in range(start, min(start + _STEP_FILES, files)):
            data = content(number)
            stored = Content(len(data), hashlib.sha256(data).hexdigest(), data)
            copied.append(Copied(Found(f"{number:024d}.png", len(data), 1), stored))
        catalog.work.scan(scanner, ScanStep(task, task, copied=copied))
    catalog.work.commit(scanner, Commit("1", [Outcome(task, task)]))
