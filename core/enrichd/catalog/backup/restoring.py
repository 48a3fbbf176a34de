"""Makes a catalog from a backup. Blobs go first, and all rows then arrive in one transaction."""

import base64
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from enrichd.blobs import BlobStore, Store
from enrichd.catalog import DATABASE_FILE, claim, erasing, workers
from enrichd.catalog.backup import contents, receipts, tables
from enrichd.catalog.backup.archive import BLOBS, Archive, Manifest
from enrichd.catalog.backup.contents import Blob, Progress
from enrichd.catalog.backup.saving import save
from enrichd.catalog.backup.site import Site
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage import schema
from enrichd.catalog.storage.rows import as_hex, now, tasks_where
from enrichd.catalog.storage.sql import Sql, insert_into, to_json
from enrichd.catalog.writes import tasks
from enrichd.catalog.writes.transaction import Transaction
from enrichd.errors import Conflict, InvalidInput
from enrichd.wire import Message

_UNDER_WAY = "restoring"  # Names the backup whose blobs the store is receiving, so that a rerun can go on.


class Restored(Message):
    backup: Manifest
    erasures_replayed: int
    suspended: list[str]
    damaged: list[str]
    """The files that came back without their content."""


def restore(
    location: str,
    site: Site,
    *,
    erasures_from: str | None = None,
    accept_losses: bool = False,
    progress: Progress = contents.unwatched,
) -> Restored:
    """`erasures_from` is a later backup of either kind, or the newer catalog's data folder or database URL."""
    archive = Archive(location)
    manifest = archive.manifest()
    if manifest.erasures_only:
        raise InvalidInput(
            f"{location} holds only erasures. Restore a whole backup, with this as --erasures-from."
        )
    with ExitStack() as stack:
        later = stack.enter_context(_as_archive(erasures_from)) if erasures_from else None
        if later:
            receipts.check(manifest, later.manifest())
        stack.callback(claim(site.data.absolute(), exclusive=not site.database_url).release)
        ledger = Ledger(stack.enter_context(closing(site.database())), site.blobs())
        if not ledger.database.leads():
            with ledger.read():  # If the database cannot be reached, that is the thing to say.
                raise Conflict("A catalog is running on this database. Stop all of its replicas first.")
        with ledger.read() as sql:
            _check_empty(sql, manifest)
        lost = _copy_blobs(archive, manifest, ledger.blobs, progress)
        if lost and not accept_losses:
            raise InvalidInput(
                f"The backup in {location} lacks the true content of {len(lost)} file(s). Copy it again, "
                "or restore without that content by adding --accept-losses."
            )
        with schema.altering(ledger.database) as (sql, upgrade):
            _check_empty(sql, manifest)
            upgrade(manifest.format)
            _load(sql, archive, manifest)
            upgrade(schema.formats()[-1])
            replayed = receipts.adopt(sql, later, later.manifest()) if later else []
            suspended = _start_afresh(ledger, sql)
        Store(ledger.blobs.location).delete([_UNDER_WAY])
        _finish_erasures(ledger)
    return Restored(manifest, len(replayed), suspended, [*manifest.damaged, *lost])


def resume(site: Site, worker: str, *, skip_backlog: bool = False) -> int:
    """Lets a worker that a restore suspended run again. Returns how many tasks it skipped."""
    with site.ledger() as ledger:
        if not ledger.database.postgres:
            with ledger.database.maintenance() as sql:  # An erasure counts on no one else's checkpoints.
                sql.run("PRAGMA wal_autocheckpoint = 0")
        skipped = after = 0
        while True:
            with ledger.write() as tx:
                if not workers.present(tx.roster.members.get(worker), worker).restored:
                    raise Conflict(
                        f"No restore has suspended {worker}. If it is suspended, remove its `suspend`."
                    )
                unfinished = (
                    "state IN ('pending', 'delayed') AND worker = ? AND id > ? ORDER BY id LIMIT 1000"
                )
                waiting = tasks_where(tx.sql, unfinished, worker, after) if skip_backlog else []
                # With a version, no backfill takes them for missing, and `wrote` keeps any earlier outputs theirs.
                tasks.finish(tx, waiting, "skipped", "", wrote=True)
                if not waiting:
                    tx.sql.run("UPDATE workers SET restored = 0 WHERE name = ?", worker)
                    ledger.roster_changed(tx)
                    return skipped
            skipped, after = skipped + len(waiting), waiting[-1].id


@contextmanager
def _as_archive(source: str) -> Iterator[Archive]:
    is_database = source.startswith("postgres") and "://" in source
    if is_database or Path(source, DATABASE_FILE).is_file():
        with tempfile.TemporaryDirectory() as folder:
            save(Site(Path(), source) if is_database else Site(Path(source)), folder, erasures_only=True)
            yield Archive(folder)
    else:
        yield Archive(source)


def _check_empty(sql: Sql, manifest: Manifest) -> None:
    """A catalog that has only been started counts as empty."""
    remedy = "Restore into a new data folder or database."
    if stored := schema.stored_format(sql):
        if sql.rows("SELECT 1 FROM elements LIMIT 1") or sql.rows("SELECT 1 FROM tombstones LIMIT 1"):
            raise Conflict(f"The catalog is not empty, and is never overwritten. {remedy}")
        if stored > manifest.format:
            raise Conflict(f"The backup is older than this catalog's format. {remedy}")


def _copy_blobs(archive: Archive, manifest: Manifest, target: BlobStore, progress: Progress) -> list[str]:
    notes, mark = Store(target.location), f"{manifest.catalog} {manifest.taken}".encode()
    is_resumed = notes.size(_UNDER_WAY) and b"".join(notes.read(_UNDER_WAY)) == mark
    if not is_resumed and any(target.keys()):
        raise Conflict(
            f"The blob store {target.location} is not empty, and two catalogs would delete each other's blobs. "
            "Empty it, or name another in ENRICHD_BLOBS_URL."
        )
    notes.write_durably(_UNDER_WAY, mark)
    return [
        as_hex(blob.oid)
        for page in archive.read(manifest, BLOBS)
        for blob in contents.copy(archive.blobs, target, [Blob(*row) for row in page], progress)
    ]


def _load(sql: Sql, archive: Archive, manifest: Manifest) -> None:
    for table in tables.LEFT_BEHIND:
        sql.run(f"DELETE FROM {table}")
    for table, shape in tables.COPIED.items():
        if not (expected := schema.columns(sql, table)):
            continue  # A later format added it.
        if table not in manifest.tables or sorted(columns := manifest.tables[table].columns) != sorted(
            expected
        ):
            raise archive.damage(f"its table {table} does not have the columns of format {manifest.format}")
        sql.run(f"DELETE FROM {table}")
        insert, binary = insert_into(table, columns), [columns.index(name) for name in shape.binary]
        for page in archive.read(manifest, table, shape.page):
            for row in page:
                for position in binary:
                    row[position] = base64.b64decode(row[position])
                sql.later(insert, row)
            sql.flush()
    if sql.postgres:  # Its index has filled itself.
        sql.run(f"ANALYZE {', '.join(table for table in tables.COPIED if table in manifest.tables)}")
    else:
        sql.run("INSERT INTO passage_terms (passage_terms) VALUES ('rebuild')")


def _start_afresh(ledger: Ledger, sql: Sql) -> list[str]:
    """Cuts all ties to what the old catalog did after the backup. Returns the workers that it suspended."""
    born = now()
    tx = Transaction(sql, sql.value("SELECT clock FROM meta"), ledger.roster(sql), b"")
    # New runs fence out the messages that are still queued, and the pods that are still working on them.
    after = 0
    while pending := tasks_where(sql, "state = 'pending' AND id > ? ORDER BY id LIMIT 200", after):
        for task in pending:
            tasks.again(tx, task)
        after = pending[-1].id
    held = [member for member in tx.roster.present if member.side_effects]
    for member in held:
        # Stored without `suspend`, a declaration that has it is a change, and takes over.
        declaration = msgspec.structs.replace(member.declaration, suspend=False)
        sql.run(
            "UPDATE workers SET restored = 1, declaration = ? WHERE name = ?",
            to_json(declaration),
            member.name,
        )
    ledger.roster_changed(tx)
    tasks.store_tallies(tx)
    # Every cursor of the old feed lies before `pruned`, so its reader is told to start over.
    sql.run("UPDATE meta SET born = ?, clock = ?, pruned = ?", born, tx.tick(), tx.clock)
    return [member.name for member in held]


def _finish_erasures(ledger: Ledger) -> None:
    """If this is cut short, the catalog carries on with them when it starts."""
    if keys := erasing.running(ledger):
        with ledger.read() as sql:
            lifted = set(keys) - set(sql.column("SELECT DISTINCT erasure FROM tombstones"))
        for steps in (*(erasing.remove_rows(ledger, key) for key in keys), erasing.clear_traces(ledger)):
            for _ in steps:
                pass
        with ledger.write() as tx:
            tx.sql.run("DELETE FROM tombstones WHERE erasure IN ?", lifted)
        erasing.finish(ledger, keys)
