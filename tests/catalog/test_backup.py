"""Backups between both databases and both stores, and what a restore must not bring back."""

import gzip
import json
import threading
import tracemalloc
import uuid
from contextlib import ExitStack, closing

import psycopg
import pytest

from enrichd.catalog import Catalog, backup, sweep
from enrichd.catalog.backup import Site, saving, tables
from enrichd.catalog.storage import schema
from enrichd.errors import Conflict, Gone, InvalidInput, NotFound, Unavailable
from enrichd.wire.control import WorkerDeclaration
from enrichd.wire.tasks import Pulse
from support.desk import LARGE, Desk
from support.library import described, fill

ON_SERVERS = pytest.mark.xdist_group("catalog-servers")
both = pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=ON_SERVERS)])


class Places(ExitStack):
    def __init__(self, request, folder, monkeypatch):
        super().__init__()
        self._request, self._folder, self._monkeypatch = request, folder, monkeypatch

    def new(self, kind="sqlite"):
        """A folder, or for PostgreSQL an S3 prefix."""
        if kind == "sqlite":
            return str(self._folder / uuid.uuid4().hex)
        _, s3 = self._request.getfixturevalue("servers")
        for name, value in s3.environment.items():
            self._monkeypatch.setenv(name, value)
        return s3.location()

    def site(self, kind="sqlite"):
        data = self._folder / uuid.uuid4().hex
        if kind == "sqlite":
            return Site(data)
        postgres, _ = self._request.getfixturevalue("servers")
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA s{data.name}")
        return Site(data, f"{postgres.url()}?options=-csearch_path%3Ds{data.name}", self.new(kind))

    def open(self, site):
        catalog = Catalog(site.data, database_url=site.database_url, blobs_url=site.blobs_url)
        desk = Desk(self.enter_context(closing(catalog)))
        desk.site = site
        return desk

    def saved(self, desk, kind="sqlite", **options):
        backup.save(desk.site, place := self.new(kind), **options)
        return place

    def restored(self, place, kind="sqlite", **options):
        backup.restore(place, site := self.site(kind), **options)
        assert backup.verify(site, hashes=True).faults == []
        return self.open(site)


@pytest.fixture
def places(request, tmp_path, monkeypatch):
    with Places(request, tmp_path, monkeypatch) as places:
        yield places


def large(word):
    return f"{word} ".encode() * LARGE


def content(desk, path):
    return b"".join(desk.catalog.files.read(desk.catalog.elements.at(path).ref))


@pytest.mark.parametrize(
    ("source", "store", "target"),
    [
        ("sqlite", "sqlite", "sqlite"),
        pytest.param("sqlite", "sqlite", "postgres", marks=ON_SERVERS),
        pytest.param("postgres", "postgres", "sqlite", marks=ON_SERVERS),
    ],
)
def test_a_restored_catalog_holds_and_finds_all_that_the_original_did(places, source, store, target):
    desk = places.open(places.site(source))
    fill(desk)
    restored = places.restored(places.saved(desk, store), target)
    assert described(restored.catalog) == described(desk.catalog)
    assert restored.found("lighthouse") == ["/docs/report.txt"]
    with pytest.raises(Gone):
        restored.put("/again.txt", "A secret that was erased")
    restored.catalog.files.delete("/docs/report.txt")
    assert restored.found("lighthouse") == []
    restored.assert_consistent()


def test_a_backup_knows_of_every_table(places):
    with places.open(places.site()).catalog.ledger.read() as sql:
        names = sql.column(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'passage_terms%'"
        )
    assert set(names) == {*tables.COPIED, *tables.LEFT_BEHIND, "alembic_version"}


@both
def test_a_backup_has_the_blobs_of_its_snapshot_whatever_happens_meanwhile(places, monkeypatch, kind):
    desk = places.open(places.site(kind))
    for name in ("early", "late", "replaced"):
        desk.put(f"/{name}", large(name))
    once = threading.Lock()

    def while_copying(_):
        if once.acquire(blocking=False):
            desk.catalog.files.delete("/early")
            desk.put("/replaced", large("second"))
            desk.put("/new", large("new"))
            desk.chores()

    def after_the_snapshot(*arguments, **options):
        manifest = write_tables(*arguments, **options)
        for path in desk.paths():
            desk.catalog.files.delete(path)
        sweep.delete_garbage(desk.catalog.ledger)
        return manifest

    write_tables = saving._write_tables
    monkeypatch.setattr(saving, "_write_tables", after_the_snapshot)
    restored = places.restored(place := places.saved(desk, progress=while_copying))
    assert {path: content(restored, path) for path in restored.paths()} == {
        "/late": large("late"),
        "/replaced": large("second"),
        "/new": large("new"),
    }
    assert sum(map(len, Site(None, None, f"{place}/blobs").blobs().keys())) == 3
    desk.chores()
    assert desk.blobs() == []


def test_an_update_copies_only_what_is_new_and_drops_what_was_erased(places, tmp_path):
    desk = places.open(places.site())
    kept, erased = desk.put("/kept", large("kept")), desk.put("/zebra", large("zebra"))
    folder = tmp_path / "nightly"
    backup.save(desk.site, str(folder))
    (copy,) = folder.rglob(kept.ref)
    before = copy.stat().st_ino
    desk.erase(desk.plan(erased))
    desk.put("/new", large("new"))
    with pytest.raises(Conflict, match="--update"):
        backup.save(desk.site, str(folder))
    with pytest.raises(Conflict, match="would destroy"):
        backup.save(desk.site, str(folder), update=True, erasures_only=True)
    backup.save(desk.site, str(folder), update=True)
    assert copy.stat().st_ino == before
    for file in filter(lambda file: file.is_file(), folder.rglob("*")):
        assert b"zebra" not in (
            gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        )
    assert places.restored(str(folder)).paths() == ["/kept", "/new"]


def test_an_interrupted_backup_is_no_backup_until_it_is_run_again(places):
    desk, place = places.open(places.site()), places.new()
    desk.put("/a", large("a"))

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backup.save(desk.site, place, progress=interrupt)
    with pytest.raises(NotFound, match="no finished backup"):
        backup.verify_backup(place)
    backup.save(desk.site, place)
    assert content(places.restored(place), "/a") == large("a")


def test_a_backup_overwrites_nothing_else(places, tmp_path):
    desk, other = places.open(places.site()), places.open(places.site())
    (tmp_path / "letters").mkdir()
    (tmp_path / "letters/one.txt").write_text("Dear Ann")
    for place in (tmp_path / "letters", desk.site.data, places.saved(other)):
        with pytest.raises(Conflict, match="holds something other"):
            backup.save(desk.site, str(place), update=True)
    with pytest.raises(NotFound, match="no catalog"):
        backup.save(Site(tmp_path / "typo"), places.new())
    assert not (tmp_path / "typo").exists()


@both
def test_a_restore_takes_only_an_empty_target_that_is_not_running(places, kind):
    desk = places.open(places.site())
    desk.put("/a", large("a"))
    place, target = places.saved(desk), places.open(places.site(kind))
    target.worker("declared-by-the-operator")
    assert target.catalog.ledger.database.leads()
    with pytest.raises(Conflict, match=r"is running|is using"):
        backup.restore(place, target.site)
    target.catalog.close()
    target.catalog.blobs.write("0123", [b"another catalog's"])
    with pytest.raises(Conflict, match=r"blob store .* is not empty"):
        backup.restore(place, target.site)
    target.catalog.blobs.delete(["0123"])
    backup.restore(place, target.site)
    with pytest.raises(Conflict, match="catalog is not empty"):
        backup.restore(place, target.site)
    assert places.open(target.site).paths() == ["/a"]


@both
def test_an_interrupted_restore_leaves_no_rows_and_can_be_run_again(places, monkeypatch, kind):
    desk = places.open(places.site())
    fill(desk)
    place, site = places.saved(desk), places.site(kind)

    def fail(*_):
        raise Unavailable("The power went.")

    with monkeypatch.context() as patch:
        patch.setattr(backup.restoring, "_start_afresh", fail)
        with pytest.raises(Unavailable):
            backup.restore(place, site)
    with closing(site.database()) as database, database.read() as sql:
        assert schema.stored_format(sql) is None
    backup.restore(place, site)
    assert described(places.open(site).catalog) == described(desk.catalog)


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("sqlite", "catalog"),
        ("sqlite", "backup"),
        ("sqlite", "receipts"),
        pytest.param("postgres", "catalog", marks=ON_SERVERS),
    ],
)
def test_later_erasures_are_replayed_exactly(places, kind, source):
    desk = places.open(places.site(kind))
    plain, twin, spared = (
        desk.put("/plain", large("plain")),
        desk.put("/twin", "twin"),
        desk.put("/spared", "twin"),
    )
    desk.attach(plain, "text", "zebra")
    lifted, relented = desk.put("/lifted", "lifted"), desk.put("/relented", "relented")
    desk.put("/moved", "moved")
    desk.put("/untouched", "untouched")
    earlier = desk.erase(desk.plan(relented))
    place = places.saved(desk)

    desk.catalog.files.delete("/moved")
    receipt = desk.erase(desk.plan(plain, twin, desk.put("/elsewhere", "moved")), exclude=[spared])
    for erasure in (earlier, desk.erase(desk.plan(lifted))):
        desk.catalog.erasures.lift(erasure.id)
    later = {
        "catalog": lambda: desk.site.database_url or str(desk.site.data),
        "backup": lambda: places.saved(desk),
        "receipts": lambda: places.saved(desk, erasures_only=True),
    }[source]()

    restored = places.restored(place, kind, erasures_from=later)
    assert restored.paths() == ["/spared", "/untouched"]
    assert (restored.blobs(), restored.found("zebra")) == ([], [])
    replayed = restored.catalog.erasures.get(receipt.id)
    assert (replayed.state, replayed.counts) == ("done", receipt.counts)
    for erased in (large("plain"), b"moved"):
        with pytest.raises(Gone):
            restored.put("/back", erased)
    for welcome in ("lifted", "relented"):
        restored.put("/back", welcome)
    assert not any(b"zebra" in file.read_bytes() for file in restored.site.data.glob("catalog.db*"))


def test_erasures_must_be_later_and_from_the_same_catalog(places):
    desk, other = places.open(places.site()), places.open(places.site())
    older, place = places.saved(desk, erasures_only=True), places.saved(desk)
    for source, cause in ((older, "older than the backup"), (str(other.site.data), "another catalog")):
        with pytest.raises(Conflict, match=cause):
            backup.restore(place, places.site(), erasures_from=source)
    with pytest.raises(InvalidInput, match="only erasures"):
        backup.restore(older, places.site())


@pytest.mark.parametrize("release", ["suspend", "resume", "skip"])
def test_a_worker_with_side_effects_stays_suspended_until_a_person_says(places, release):
    desk = places.open(places.site())
    desk.worker("hook", side_effects=True)
    desk.worker("plain")
    desk.put("/a")
    restored = places.restored(places.saved(desk))
    workers = restored.catalog.workers

    def is_active(name):
        return restored.catalog.work.pulse(name, Pulse("2" if name == "hook" else "1")).active

    restored.worker("hook", side_effects=True)
    workers.remove("hook")
    restored.worker("hook", side_effects=True, revision="2", declare={"max_attempts": 5})
    assert (workers.get("hook").suspended, is_active("hook"), is_active("plain")) == (True, False, True)
    if release == "suspend":
        for suspend in (True, False):
            workers.declare("hook", WorkerDeclaration("2", suspend=suspend))
    else:
        backup.resume(restored.site, "hook", skip_backlog=release == "skip")
    assert (workers.get("hook").suspended, is_active("hook")) == (False, True)
    assert restored.paths_for("hook") == ([] if release == "skip" else ["/a"])
    restored.assert_consistent()


def test_old_cursors_and_old_runs_are_harmless(places):
    desk = places.open(places.site())
    desk.worker("reader")
    desk.put("/a")
    (old,), cursors = desk.pending("reader"), [desk.cursor()]
    place = places.saved(desk)
    desk.put("/lost")
    cursors.append(desk.cursor())
    restored = places.restored(place)
    restored.put("/b")
    for cursor in cursors:
        with pytest.raises(Gone, match="after=now"):
            restored.changes(cursor)
    assert restored.changes() == [("created", "/b")]
    restored.commit(
        "reader", old, registration=desk.registrations["reader"], properties={"element": {"x": 1}}
    )
    assert restored.catalog.elements.at("/a").properties == {}
    assert restored.pending("reader")[0].key == old.key


def test_damage_to_a_backup_is_named_and_nothing_is_restored_by_mistake(places, tmp_path):
    desk = places.open(places.site())
    hurt, _ = desk.put("/hurt", large("hurt")), desk.put("/whole", large("whole"))
    backup.save(desk.site, place := str(tmp_path / "backup"))
    next(tmp_path.glob(f"backup/**/{hurt.ref}")).write_bytes(large("HURT"))
    assert backup.verify_backup(place).faults == []
    assert [fault.examples for fault in backup.verify_backup(place, hashes=True).faults] == [[hurt.oid]]
    with pytest.raises(InvalidInput, match="--accept-losses"):
        backup.restore(place, site := places.site())
    assert backup.restore(place, site, accept_losses=True).damaged == [hurt.oid]

    table = next(tmp_path.glob("backup/**/elements.jsonl.gz"))
    whole = table.read_bytes()
    for data in (whole[:-10], b"", gzip.compress(b"[1]\n"), b"not gzip"):
        table.write_bytes(data)
        with pytest.raises(InvalidInput, match="is damaged: its table elements"):
            backup.restore(place, places.site(), accept_losses=True)
    manifest = tmp_path / "backup/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": "9999"}))
    with pytest.raises(Conflict, match="newer enrichd"):
        backup.restore(place, places.site())
    manifest.unlink()
    with pytest.raises(NotFound, match="no finished backup"):
        backup.restore(place, places.site())


def test_a_backup_goes_on_past_content_that_was_already_lost(places):
    desk = places.open(places.site())
    lost, _ = desk.put("/lost", large("lost")), desk.put("/whole", large("whole"))
    desk.catalog.blobs.delete([lost.ref])
    assert backup.save(desk.site, place := places.new()).damaged == [lost.oid]
    assert backup.restore(place, site := places.site()).damaged == [lost.oid]
    assert content(places.open(site), "/whole") == large("whole")


def test_memory_does_not_grow_with_the_catalog(places):
    desk = places.open(places.site())
    desk.catalog.files.put("/film", [bytes(2**20)] * 64)
    desk.scan({f"{number}": number.to_bytes(4) * 2000 for number in range(4000)})
    tracemalloc.start()
    try:
        backup.restore(places.saved(desk), places.site())
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20  # Of a 64 MB blob, and 32 MB of rows
    finally:
        tracemalloc.stop()


@both
def test_verify_finds_each_kind_of_damage(places, kind):
    desk = places.open(places.site(kind))
    fill(desk)
    missing, short, altered = (desk.put(f"/{name}", large(name)) for name in ("missing", "short", "altered"))
    small, source = desk.put("/small", "small"), desk.put("/source", "source")
    child = desk.attach(source, "note", "A note")
    assert backup.verify(desk.site, hashes=True).faults == []

    blobs = desk.catalog.blobs
    with desk.catalog.ledger.write() as tx:
        orphan = tx.new_ref()
        tx.sql.run("UPDATE contents SET data = ? WHERE oid = ?", b"SMALL", int(small.oid, 16))
        tx.sql.run("DELETE FROM elements WHERE oid = ?", int(source.oid, 16))
        tx.sql.run("UPDATE tallies SET pending = pending + 1 WHERE batch = 0 AND worker = 'hook'")
    blobs.delete([missing.ref])
    for key, data in ((short.ref, b"short"), (altered.ref, large("ALTERED")), (orphan, b"orphan")):
        blobs.write(key, [data])

    verdict = backup.verify(desk.site, hashes=True)
    found = {fault.problem: fault.examples for fault in verdict.faults}
    assert found["A file's content is missing"] == [missing.oid]
    assert found["A file's content is of the wrong size"] == [short.oid]
    assert found["A file's content is altered"] == [small.oid, altered.oid]
    assert found["A derived file's source is gone"] == [child.oid]
    assert found["The table contents has rows for an element that is gone"] == [source.oid]
    assert found["A tally differs from its tasks"][0].startswith("hook: ")
    assert "A file's content is altered" not in {fault.problem for fault in backup.verify(desk.site).faults}
    assert verdict.orphans == sweep.delete_orphans(desk.catalog.ledger) == 1


@both
def test_an_upload_that_lands_after_its_source_was_erased_is_swept(places, kind):
    desk = places.open(places.site(kind))
    source = desk.put("/source")
    key = desk.content(large("derived"), source.oid).key
    desk.erase(desk.plan(source))
    desk.catalog.blobs.write(
        key, [large("derived")]
    )  # As a worker does, straight to S3, before it is killed.
    sweep.hasten_second_looks(desk.catalog.ledger)
    desk.chores()
    assert desk.blobs() == []
