"""`backup`, `restore`, `resume` and `verify` as a user runs them, beside a catalog that is running."""

import asyncio

import msgspec
import pytest

from enrichd.catalog import backup
from enrichd.queue.nats import NatsQueue, NatsSettings
from enrichd.runtime.http_link import HttpLink
from enrichd.wire.control import BatchDeclaration
from enrichd.wire.tasks import Registration, Task
from support.desk import LARGE
from support.fleet import ADMIN_TOKEN, Fleet
from support.processes import eventually
from support.terminal import User


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path / "fleet") as fleet:
        fleet.declare("hook")
        HttpLink(fleet.url, ADMIN_TOKEN).register("hook", Registration("r1", {}, side_effects=True))
        yield fleet


def replace_catalog(fleet, data):
    fleet.catalog.environment["ENRICHD_DATA"] = str(data)
    fleet.catalog.restart()


def test_a_running_catalog_is_backed_up_verified_and_restored(fleet, tmp_path):
    user, client = User(tmp_path / "home"), fleet.client
    kept, erased = client.files.put("/kept", bytes(LARGE)), client.files.put("/erased", "secret")
    saved = user.enrichd("backup", "files/monday", "--data", fleet.data).stdout
    assert saved.startswith("Saved 2 elements and 1 blob (65.5 kB) as of 20")
    assert client.erasures.confirm(client.erasures.plan(oids=[erased.oid]).id, wait=120).state == "done"

    restored = user.enrichd("restore", "files/monday", "--erasures-from", fleet.data)
    assert "Repeated 1 later erasure." in restored.stdout
    assert "`enrichd resume hook`" in restored.stderr
    replace_catalog(fleet, user.data)
    fleet.declare("hook")
    assert client.workers.get("hook").suspended
    assert user.json("resume", "hook", "--skip-backlog") == {"worker": "hook", "skipped": 1}
    assert not client.workers.get("hook").suspended

    (user.home / "files/note.txt").write_text("The only file here that is not the backup's.")
    declaration = BatchDeclaration("**", source="files", into="/files", revision="r1")
    client.batches.declare("files", declaration)
    fleet.pod("scan_files", uses="glob-filter", config={"root": str(user.home / "files"), "stableSeconds": 0})
    eventually(lambda: not client.batches.get("files").scanning)
    assert [element.path for element in client.elements.list()] == ["/kept", "/files/note.txt"]

    next(user.data.rglob(kept.ref)).unlink()
    assert f"A file's content is missing (1): {kept.oid}" in user.enrichd("verify", code=1).stdout


def test_a_server_is_not_mistaken_for_the_local_catalog(tmp_path):
    refusal = User(tmp_path).enrichd("backup", "here", code=2, ENRICHD_URL="http://127.0.0.1:1")
    assert "Run it where the catalog runs" in refusal.stderr


async def test_the_old_catalogs_messages_leave_the_queue(fleet, tmp_path):
    fleet.client.files.put("/kept", "kept")
    backup.save(backup.Site(fleet.data), str(tmp_path / "backup"))
    fleet.client.files.put("/later", "later")
    queue = await NatsQueue.connect(NatsSettings(fleet.nats.url, user="catalog", password="one"))

    async def until_queued(*paths):
        async with asyncio.timeout(60):
            while True:
                tasks = [msgspec.json.decode(m.data, type=Task) async for m in queue.walk("work.hook.live")]
                if tuple(task.element.path for task in tasks) == paths:
                    return tasks
                await asyncio.sleep(0.05)

    try:
        old, _ = await until_queued("/kept", "/later")
        backup.restore(str(tmp_path / "backup"), site := backup.Site(tmp_path / "restored"))
        replace_catalog(fleet, site.data)
        await until_queued()
        backup.resume(site, "hook")
        (new,) = await until_queued("/kept")
        assert (new.key, new.run > old.run) == (old.key, True)
    finally:
        await queue.close()
