"""Two `enrichd serve` processes on one PostgreSQL database."""

import asyncio
import itertools
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest

from enrichd import Client
from enrichd.catalog import Catalog, backup
from enrichd.catalog.storage import schema
from enrichd.errors import Conflict, InvalidInput, NotFound, Unavailable
from enrichd.queue.nats import NatsQueue, NatsSettings
from enrichd.runtime.http_link import HttpLink
from enrichd.wire.control import BatchDeclaration, WorkerDeclaration
from enrichd.wire.elements import Attachment
from enrichd.wire.tasks import Registration
from support.fleet import ADMIN_TOKEN, ENRICHD, Fleet
from support.postgres import Postgres
from support.processes import Process, eventually, free_port

pytestmark = pytest.mark.xdist_group("replicas")
COPY = """
from enrichd import Handles, Worker

class Copy(Worker):
    handles = Handles(paths=["/erased/**"], origin="Original")

    def execute(self, work):
        work.derive("text", work.bytes() * 10_000, mime_type="text/plain")
"""


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def fleet(postgres, tmp_path_factory):
    """Its `replicas` and their `clients` are in the same order. They share a blob folder."""
    with Fleet(tmp_path_factory.mktemp("fleet"), ENRICHD_DATABASE_URL=postgres.new_database()) as fleet:
        port = free_port()
        serve = [ENRICHD, "serve", "--host", "127.0.0.1", "--port", port]
        eventually(lambda: leads(fleet.client))
        second = Process(serve, fleet.folder / "second.log", fleet.catalog.environment, port=port)
        fleet.replicas = [fleet.catalog, fleet.enter_context(second)]
        fleet.clients = [fleet.client, fleet.enter_context(Client(f"http://127.0.0.1:{port}", ADMIN_TOKEN))]
        fleet.site = backup.Site(fleet.data, fleet.catalog.environment["ENRICHD_DATABASE_URL"])
        yield fleet


def leads(client):
    with suppress(Unavailable):
        return b"\nenrichd_queue_up 1" in client._http.send("GET", "/metrics")
    return False


def register(client, name, **handles):
    client.workers.declare(name, WorkerDeclaration("1"))
    HttpLink(client.url, ADMIN_TOKEN).register(name, Registration("1", handles))


def writing(fleet, folder, each=60):
    """Starts three writers on each replica, and returns a future of each one's elements."""

    def write(writer):
        return [
            fleet.clients[writer % 2].files.put(f"{folder}/{writer}-{n}", f"{folder} {writer} {n}")
            for n in range(each)
        ]

    pool = ThreadPoolExecutor(6)
    futures = [pool.submit(write, writer) for writer in range(6)]
    pool.shutdown(wait=False)
    return futures


def written(futures):
    return {element.oid for future in futures for element in future.result()}


def test_a_feed_reader_misses_no_change(fleet):
    cursor, seen = fleet.client.feed.page("now").next, []
    futures = writing(fleet, "/feed")
    for client in itertools.cycle(fleet.clients):
        is_last = all(future.done() for future in futures)
        page = client.feed.page(cursor, limit=1000)
        seen, cursor = seen + page.items, page.next
        if is_last:
            break
    assert sorted(change.oid for change in seen) == sorted(written(futures))


def test_a_commit_on_one_replica_wakes_a_reader_on_the_other(fleet):
    first, second = fleet.clients
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(second.feed.page, second.feed.page("now").next, wait=120)
        element = first.files.put("/wake", "up")
        assert [change.oid for change in waiting.result(60).items] == [element.oid]


def test_a_registering_worker_misses_no_element(fleet):
    futures = writing(fleet, "/backfill")
    for number in range(4):
        eventually(lambda n=number: len(list(fleet.client.elements.list(prefix="/backfill/"))) > 40 * n)
        register(fleet.clients[number % 2], f"joins-{number}", paths=["/backfill/**"])
    oids = written(futures)
    for number in range(4):
        fleet.until(f"joins-{number}", lambda worker: not worker.backfilling)
        assert sorted(task.oid for task in fleet.client.tasks.list(worker=f"joins-{number}")) == sorted(oids)
        fleet.client.workers.remove(f"joins-{number}")


def test_an_erasure_leaves_no_derivative(fleet):
    fleet.declare("copy")
    pod = fleet.pod("copy", code=COPY, environment={"ENRICHD_URL": fleet.clients[1].url})
    fleet.drained("copy")
    originals = [fleet.client.files.put(f"/erased/{number}", f"zebra{number} ") for number in range(30)]
    attached = threading.Semaphore(0)

    def attach(writer):
        with suppress(NotFound):
            for number, source in enumerate(itertools.cycle(originals)):
                note = Attachment(source.oid, "note")
                fleet.clients[writer % 2].files.put(f"/notes/{writer}-{number}.txt", "zebra", attachment=note)
                attached.release()

    with ThreadPoolExecutor(4) as pool:
        writers = pool.map(attach, range(4))
        plan = fleet.clients[0].erasures.plan(oids=[original.oid for original in originals])
        assert all(attached.acquire(timeout=60) for _ in range(40))
        assert fleet.clients[1].erasures.confirm(plan.id, wait=120).state == "done"
        list(writers)
    pod.kill()
    for client in fleet.clients:
        assert [element.path for element in client.elements.list(origin="Derived")] == []
        assert list(client.search("zebra")) == list(client.search("zebra7")) == []
    assert [file for file in (fleet.data / "blobs").rglob("*") if file.is_file()] == []
    assert backup.verify(fleet.site).faults == []


async def test_every_replica_knows_what_is_running_and_which_pipes_are_read(fleet):
    settings = NatsSettings(fleet.nats.url, user="catalog", password="one")
    register(fleet.client, "holder", paths=["/held/**"])
    for number in range(3):
        fleet.client.files.put(f"/held/{number}", "content")
    (source := fleet.folder / "source").mkdir()
    (source / "a.txt").write_text("a")
    fleet.client.batches.declare(
        "piped", BatchDeclaration("**", target_pipe="out", source=str(source), into="/piped", revision="r1")
    )
    scanner = fleet.pod("scan_piped", uses="glob-filter", config={"root": str(source), "stableSeconds": 0})

    def seen():
        return [(c.workers.get("holder").running, c.batches.get("piped").waiting_for) for c in fleet.clients]

    eventually(lambda: seen() == [(0, ["pipe out has no reader"])] * 2)
    queue, held = await NatsQueue.connect(settings), []
    try:
        async with asyncio.timeout(60):
            for channel, count in (("work.holder.live", 2), ("pipe.out", 3)):
                while len(held) < count:
                    held += await queue.pull(channel, 1)
            while seen() != [(2, [])] * 2:
                await queue.keep(held)
                await asyncio.sleep(0.2)
    finally:
        await queue.close()
        scanner.kill()
    fleet.nats.kill()
    eventually(lambda: [running for running, _ in seen()] == [None, None])
    fleet.nats.start()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "freezes"])
def test_another_replica_takes_over_when_the_leader(fleet, fault):
    eventually(lambda: sorted(map(leads, fleet.clients)) == [False, True])
    leader = [leads(client) for client in fleet.clients].index(True)
    other, name = fleet.clients[1 - leader], fault.name.lower()
    fleet.replicas[leader].signal(fault)
    try:
        other.workers.declare(name, WorkerDeclaration("r1"))
        pod = fleet.pod(
            name, uses="mime-type", handles={"paths": [f"/{name}"]}, environment={"ENRICHD_URL": other.url}
        )
        other.files.put(f"/{name}", "content")
        eventually(lambda: other.workers.get(name).done == 1, 120)
        pod.kill()
    finally:
        if fault == signal.SIGKILL:
            fleet.replicas[leader].restart()
        fleet.replicas[leader].signal(signal.SIGCONT)
    eventually(lambda: [leads(fleet.clients[leader]), leads(other)] == [False, True])


def test_replicas_that_start_together_migrate_once(postgres, tmp_path):
    url = postgres.new_database()
    script = "import sys, pathlib, enrichd.catalog as c; c.Catalog(pathlib.Path(sys.argv[1]), database_url=sys.argv[2])"
    with ExitStack() as stack, psycopg.connect(url, autocommit=True) as connection:
        lock = f"({schema._MIGRATION_LOCK}, hashtext('public'))"
        connection.execute(f"SELECT pg_advisory_lock{lock}")
        starting = [
            stack.enter_context(Process([sys.executable, "-c", script, tmp_path, url], tmp_path / "log"))
            for _ in range(2)
        ]
        eventually(
            lambda: connection.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone() == (2,)
        )
        connection.execute(f"SELECT pg_advisory_unlock{lock}")
        assert [process.wait() for process in starting] == [0, 0], (tmp_path / "log").read_text()
        assert connection.execute("SELECT count(*) FROM meta").fetchone() == (1,)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_newer_format_is_refused(postgres, tmp_path, database):
    url = postgres.new_database() if database == "postgres" else None
    with closing(Catalog(tmp_path, database_url=url)) as catalog, catalog.ledger.write() as tx:
        tx.sql.run("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="format 9999, from a newer enrichd"):
        Catalog(tmp_path, database_url=url)


def test_a_running_replica_stops_writing_once_a_newer_one_has_migrated(postgres, tmp_path, monkeypatch):
    url, newer = postgres.new_database(), tmp_path / "migrations"
    shutil.copytree(schema.MIGRATIONS, newer)
    (newer / "versions" / "9999_later.py").write_text(
        f"revision, down_revision = '9999', {schema.formats()[-1]!r}\ndef upgrade(): pass"
    )
    with closing(Catalog(tmp_path / "old", database_url=url)) as old:
        old.files.put("/before", [b"1"])
        with monkeypatch.context() as patch:
            patch.setattr(schema, "MIGRATIONS", newer)
            Catalog(tmp_path / "new", database_url=url).close()
        with pytest.raises(Unavailable, match="format 9999, from a newer enrichd"):
            old.files.put("/after", [b"2"])


def test_a_servers_own_defaults_weaken_no_guarantee(postgres, tmp_path):
    url = postgres.new_database()
    risky = {
        "synchronous_commit": ("off", "on"),
        "statement_timeout": ("9s", "0"),
        "lock_timeout": ("9s", "0"),
        "default_transaction_isolation": ("serializable", "read committed"),
    }
    with psycopg.connect(url, autocommit=True) as connection:
        for name, (theirs, _) in risky.items():
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {name} = '{theirs}'")
    with closing(Catalog(tmp_path, database_url=url)) as catalog, catalog.ledger.write() as tx:
        assert [tx.sql.value(f"SHOW {name}") for name in risky] == [ours for _, ours in risky.values()]


def test_a_database_that_cannot_serve_is_refused_with_the_remedy(postgres, tmp_path):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(
            "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0"
        )
        connection.execute("CREATE USER guest")
    with pytest.raises(InvalidInput, match="ENCODING 'UTF8'"):
        Catalog(tmp_path, database_url=postgres.url("latin"))
    with pytest.raises(Unavailable, match="the owner of its schema"):
        Catalog(tmp_path, database_url=postgres.new_database().replace("enrichd@", "guest@"))
    with pytest.raises(Unavailable, match='"absent" does not exist') as refusal:
        Catalog(tmp_path, database_url=postgres.url("absent").replace("@", ":hunter2@"))
    assert "hunter2" not in str(refusal.value)
