"""Every server and worker of an install, as real processes on loopback."""

import os
import random
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import msgspec

from enrichd import Client
from enrichd.catalog.backup import Site
from enrichd.errors import Unavailable
from enrichd.wire.control import Assignment
from support.fleet import ADMIN_TOKEN, ENRICHD, WORKER_TOKEN
from support.nats import NatsServer, nats_cluster
from support.postgres import Postgres
from support.processes import Process, free_port
from support.s3 import seaweedfs

_PATIENCE_SECONDS = 180


class Stack(ExitStack):
    """`large` is PostgreSQL, S3, two catalogs and three NATS nodes. Otherwise it is as Helm's default."""

    def __init__(self, folder: Path, *, large, break_fence=False):
        super().__init__()
        self.folder, self._large = folder, large
        self._serve = [sys.executable, "-m", "chaos.unfenced"] if break_fence else [ENRICHD]
        self._environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
        self.parts = {"worker": [], "catalog": []}
        self.clients = []

    def start(self):
        (self.folder / "tmp").mkdir()
        self.site = self._start_large() if self._large else self._start_small()
        self._environment["ENRICHD_NATS_URL"] = ",".join(node.url for node in self.parts["nats"])
        for number in range(2 if self._large else 1):
            port = free_port()
            variables = {
                "ENRICHD_DATA": str(self.site.data),
                "ENRICHD_DATABASE_URL": self.site.database_url or "",
                "ENRICHD_TOKEN": ADMIN_TOKEN,
                "ENRICHD_WORKER_TOKEN": WORKER_TOKEN,
            }
            argv = [*self._serve, "serve", "--host", "127.0.0.1", "--port", port]
            self._run("catalog", f"catalog-{number}", argv, variables)
            self.clients.append(self.enter_context(Client(f"http://127.0.0.1:{port}", ADMIN_TOKEN)))

    def start_worker(self, name, uses, **assignment):
        """Replicas take turns at the catalogs."""
        number = len(self.parts["worker"])
        variables = {
            "ENRICHD_WORKER": msgspec.json.encode(Assignment(name, "1", uses, **assignment)).decode(),
            "ENRICHD_URL": self.clients[number % len(self.clients)].url,
            "ENRICHD_TOKEN": WORKER_TOKEN,
            "ENRICHD_METRICS_ADDRESS": "127.0.0.1:0",
            "TMPDIR": str(self.folder / "tmp"),
        }
        self._run("worker", f"worker-{number}-{name}", [ENRICHD, "worker"], variables)

    def ask(self, request):
        """Repeats `request(client)` on any catalog until one answers."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return request(random.choice(self.clients))
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _start_small(self):
        self.parts["nats"] = [self.enter_context(NatsServer(self.folder / "nats"))]
        return Site(self.folder / "data")

    def _start_large(self):
        s3 = self.enter_context(seaweedfs(self.folder / "s3"))
        postgres = self.enter_context(Postgres())
        nodes = self.enter_context(nats_cluster(self.folder / "nats"))
        self.parts |= {"s3": [s3.process], "postgres": [postgres], "nats": nodes}
        self._environment |= {"ENRICHD_BLOBS_URL": s3.location(), "ENRICHD_NATS_REPLICAS": "3"}
        self.enter_context(
            mock.patch.dict(os.environ, s3.environment)
        )  # For all of them, and for the checks.
        return Site(self.folder / "data", postgres.new_database(), self._environment["ENRICHD_BLOBS_URL"])

    def _run(self, kind, name, argv, variables):
        process = Process(argv, self.folder / f"{name}.log", self._environment | variables)
        self.parts[kind].append(self.enter_context(process))
