"""One install, in a namespace at the `restricted` level of an empty cluster, serves nearly every test."""

import threading

import pytest

from enrichd_workers import DEFAULT
from support import samples
from support.cluster import Cluster, Namespace, inline_worker
from support.monitoring import Prometheus
from support.processes import free_port
from support.receiver import Receiver
from support.relay import relayed

ARCHIVE = {
    "reports/budget.pdf": samples.pdf("The budget for marmalade"),
    "reports/2026/minutes.txt": b"We talked about zeppelins.\nThen we had lunch.\nThen we went home.\n",
    "reports/site.jpg": samples.photo((320, 200)),
    "private.txt": b"This matches no pattern: armadillo.",
    "caf/input-sub-folder/Match.txt": b"This one goes down the pipe.",
    "caf/input-sub-folder/Other.doc": b"This one does not.",
}


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="session")
def prometheus(cluster):
    with Prometheus(cluster, "files", free_port()) as started:
        yield started


@pytest.fixture(scope="session")
def values(prometheus):
    return {
        "prometheus": {"url": prometheus.url, "intervalSeconds": 1},
        "inputFolder": {"volume": {"persistentVolumeClaim": {"claimName": "archive"}}, "subPath": "caf"},
        "defaultWorkers": {
            "specs": {"glob-filter": {"scaling": {"idleSeconds": 1}}},
            "scaling": {"idleSeconds": 45},
        },
    }


@pytest.fixture(scope="session")
def files(cluster, values):
    with Namespace(cluster, "files") as namespace:
        namespace.fill("archive", ARCHIVE)
        namespace.install(values)
        for worker in DEFAULT:
            namespace.await_condition(worker, "Ready")
        yield namespace


@pytest.fixture(scope="session")
def archive():
    return ARCHIVE


@pytest.fixture
def workers(files):
    """Applies DataWorkers, waits until they are ready, and deletes them after the test."""
    names = []

    def start(*manifests):
        names.extend(manifest["metadata"]["name"] for manifest in manifests)
        files.apply(*manifests)
        for manifest in manifests:
            files.await_condition(manifest["metadata"]["name"], "Ready")

    yield start
    files.delete("dataworkers", *names)


class Gate:
    """Each task of its workers calls here, and lasts until the test opens the gate."""

    def __init__(self):
        self.url, self.started, self._open = None, [], threading.Event()

    def answer(self, request):
        self.started.append(request.path.strip("/"))
        self._open.wait()
        return 200, {}, {}

    def open(self):
        self._open.set()

    def worker(self, name, **spec):
        return inline_worker(name, f"urllib.request.urlopen('{self.url}/' + work.element.oid)", **spec)


@pytest.fixture
def gate(cluster):
    gate = Gate()
    with Receiver(gate.answer) as receiver, relayed(receiver.url, cluster.host) as gate.url:
        yield gate
        gate.open()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for fixture in getattr(item, "funcargs", {}).values():
            if isinstance(fixture, Namespace):
                report.sections.append((f"namespace {fixture.name}", fixture.describe()))
    return report
