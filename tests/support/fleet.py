"""NATS, `enrichd serve` and `enrichd worker` as real processes on loopback, as a cluster would run them."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
import urllib3

from enrichd import Client
from enrichd.errors import Unavailable
from enrichd.wire.control import Assignment, WorkerDeclaration
from support.nats import LEAST_PRIVILEGE, NatsServer
from support.processes import Process, eventually, free_port

ENRICHD = Path(sys.executable).with_name("enrichd")
ADMIN_TOKEN, WORKER_TOKEN = "admin-token-for-tests", "worker-token-for-tests"


class Pod(Process):
    def probe(self, path):
        return urllib3.request("GET", f"http://127.0.0.1:{self.port}{path}", retries=False)


class Fleet(ExitStack):
    """Workers get the least rights: the worker token, and a NATS user that can only pull and ack."""

    def __init__(self, folder: Path, **catalog_environment):
        super().__init__()
        self.folder, self.data, self.temporary = folder, folder / "data", folder / "tmp"
        self.temporary.mkdir(parents=True)
        self.nats = NatsServer(folder / "nats", LEAST_PRIVILEGE)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        environment = {
            "ENRICHD_DATA": str(self.data),
            "ENRICHD_TOKEN": ADMIN_TOKEN,
            "ENRICHD_WORKER_TOKEN": WORKER_TOKEN,
            "ENRICHD_NATS_URL": self.nats.url,
            "ENRICHD_NATS_USER": "catalog",
            "ENRICHD_NATS_PASSWORD": "one",
        }
        serve = [ENRICHD, "serve", "--host", "127.0.0.1", "--port", port]
        self.catalog = Process(serve, folder / "catalog.log", environment | catalog_environment, port=port)
        self.client = Client(self.url, ADMIN_TOKEN)

    def __enter__(self):
        with ExitStack() as starting:
            for part in (self.nats, self.catalog, self.client):
                starting.enter_context(part)
            self.push(starting.pop_all())
        return self

    def declare(self, name, revision="r1", **declaration):
        self.client.workers.declare(name, WorkerDeclaration(revision, **declaration))

    def pod(self, name, revision="r1", *, environment=None, command=None, **assignment) -> Pod:
        """Starts a replica, which need not be ready yet. Another `command` need serve no probes."""
        port = free_port()
        variables = {
            "ENRICHD_WORKER": msgspec.json.encode(Assignment(name, revision, **assignment)).decode(),
            "ENRICHD_URL": self.url,
            "ENRICHD_TOKEN": WORKER_TOKEN,
            "ENRICHD_NATS_URL": self.nats.url,
            "ENRICHD_NATS_USER": "worker",
            "ENRICHD_NATS_PASSWORD": "two",
            "ENRICHD_METRICS_ADDRESS": f"127.0.0.1:{port}",
            "TMPDIR": str(self.temporary),
        }
        log = self.folder / f"pod-{port}.log"
        pod = Pod(
            command or [ENRICHD, "worker"],
            log,
            variables | (environment or {}),
            port=None if command else port,
        )
        return self.enter_context(pod)

    def until(self, name, condition, seconds=90):
        """Returns the worker's status once it meets the condition. The catalog may be away meanwhile."""

        def status():
            with suppress(Unavailable):
                return condition(found := self.client.workers.get(name)) and found

        return eventually(status, seconds)

    def drained(self, name):
        return self.until(name, lambda worker: worker.ready and not worker.backlog and not worker.backfilling)
