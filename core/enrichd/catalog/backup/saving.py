"""Backs up a catalog while it runs.

The sweep, and so the end of any erasure, waits while the snapshot is open. To keep that short the blobs are
copied beforehand, and only those that arrived meanwhile are copied under the snapshot.
"""

from collections.abc import Iterator
from contextlib import nullcontext

from enrichd.blobs import BlobStore
from enrichd.catalog.backup import contents, receipts, tables
from enrichd.catalog.backup.archive import BLOBS, SPARED, Archive, Manifest, catalog_name
from enrichd.catalog.backup.contents import Blob, Progress
from enrichd.catalog.backup.site import Site
from enrichd.catalog.storage import schema
from enrichd.catalog.storage.rows import as_hex, now
from enrichd.catalog.storage.sql import Sql
from enrichd.errors import Conflict

_MOST_DAMAGED = 100_000


def save(
    site: Site,
    location: str,
    *,
    update: bool = False,
    erasures_only: bool = False,
    progress: Progress = contents.unwatched,
) -> Manifest:
    """With `update` it replaces an earlier backup there, which stays whole until this one is."""
    archive = Archive(location)
    with site.visited() as database:
        with database.read() as sql:
            began, secret = sql.row("SELECT clock, secret FROM meta")
        archive.claim(catalog_name(secret))
        if archive.exists():
            _check_replaceable(archive, update, erasures_only)
        if erasures_only:
            with database.long_read() as sql:
                archive.finish(manifest := _write_tables(sql, archive, erasures_only=True))
            return manifest
        source, failed = site.blobs(), set[Blob]()
        for blobs in contents.named(database.read):
            failed.update(
                contents.copy(source, archive.blobs, [b for b in blobs if b.tstamp <= began], progress)
            )
            if len(failed) > _MOST_DAMAGED:
                raise Conflict(
                    f"{source.location} lacks most of the catalog's blobs. Check ENRICHD_BLOBS_URL."
                )
            if blobs[-1].oid > began:
                break
        with database.read_for_backup() as sql:
            manifest = _write_tables(sql, archive, erasures_only=False)

            def kept() -> Iterator[list[Blob]]:
                for blobs in contents.named(lambda: nullcontext(sql)):
                    late = [blob for blob in blobs if blob.tstamp > began or blob in failed]
                    damaged = contents.copy(source, archive.blobs, late, progress)
                    manifest.damaged += [as_hex(blob.oid) for blob in damaged]
                    manifest.blob_bytes += sum(blob.size for blob in blobs if blob not in damaged)
                    yield [blob for blob in blobs if blob not in damaged]

            archive.write(manifest, BLOBS, Blob._fields, kept())
            archive.finish(manifest)
            _delete_surplus(sql, archive.blobs)
    return manifest


def _check_replaceable(archive: Archive, update: bool, erasures_only: bool) -> None:
    if not update:
        raise Conflict(
            f"{archive.location} already holds a backup. Name a new place, or replace it with --update."
        )
    if erasures_only and not archive.manifest().erasures_only:
        raise Conflict(
            f"{archive.location} holds a whole backup, which this would destroy. Name a new place."
        )


def _write_tables(sql: Sql, archive: Archive, *, erasures_only: bool) -> Manifest:
    clock, secret = sql.row("SELECT clock, secret FROM meta")
    manifest = Manifest(schema.formats()[-1], catalog_name(secret), max(clock, now()), erasures_only)
    for table in tables.RECEIPTS if erasures_only else tables.COPIED:
        columns = schema.columns(sql, table)
        archive.write(manifest, table, columns, tables.pages(sql, table, columns))
    archive.write(manifest, SPARED, ["oid"], ([[oid] for oid in oids] for oids in receipts.spared(sql)))
    return manifest


def _delete_surplus(sql: Sql, blobs: BlobStore) -> None:
    """What was deleted or erased since it was copied must not live on in the backup."""
    for keys in blobs.keys():  # noqa: SIM118
        blobs.delete(list(set(keys) - set(sql.column("SELECT ref FROM elements WHERE ref IN ?", keys))))
