"""Carries erasures that were made after a backup over to what is restored from it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from enrichd.catalog import erasures
from enrichd.catalog.backup import tables
from enrichd.catalog.backup.archive import SPARED, Archive, Manifest
from enrichd.catalog.routing import Roster
from enrichd.catalog.storage.sql import Sql, to_json
from enrichd.catalog.writes import tombstones
from enrichd.catalog.writes.transaction import Transaction
from enrichd.errors import Conflict


def spared(sql: Sql) -> Iterator[set[int]]:
    """Originals that are here though a tombstone matches them, such as a copy that someone excluded."""
    doomed: set[int] = set()
    for key in sql.column("SELECT id FROM erasures WHERE state = 'running'"):
        plan = erasures.load(sql, key)[1]
        doomed.update(item.oid for item in (*plan.originals, *plan.copies))
    return (roots.keys() - doomed for roots in _buried(sql))


def check(manifest: Manifest, later: Manifest) -> None:
    if later.catalog != manifest.catalog:
        raise Conflict("The erasures are from another catalog than the backup. Name the same catalog's.")
    if later.taken < manifest.taken:
        raise Conflict(
            "The erasures are older than the backup, which already has them. Name later ones, or none."
        )


def adopt(sql: Sql, archive: Archive, later: Manifest) -> list[int]:
    """Takes over the later tombstones, and sets each later erasure running. Returns those erasures."""
    known = set(sql.column("SELECT id FROM erasures WHERE state != 'planned'"))
    replayed = []
    for row in _rows(archive, later, "erasures"):
        if row["state"] != "planned" and row["id"] not in known:
            replayed.append(row["id"])
            sql.run("DELETE FROM erasures WHERE id = ?", row["id"])
            sql.run("INSERT INTO erasures (id, state, plan) VALUES (?, 'running', ?)", row["id"], row["plan"])
    sql.run("DELETE FROM tombstones")  # Some may have been lifted.
    for count, row in enumerate(_rows(archive, later, "tombstones"), 1):
        sql.later("INSERT INTO tombstones (digest, erasure) VALUES (?, ?)", (row["digest"], row["erasure"]))
        if count % 1000 == 0:
            sql.flush()
    _add_lookalikes(sql, replayed, {row["oid"] for row in _rows(archive, later, SPARED)})
    return replayed


def _add_lookalikes(sql: Sql, replayed: list[int], kept: set[int]) -> None:
    """What was erased may be in the backup under another oid, if it was deleted and brought in again."""
    found: dict[int, set[int]] = {key: set() for key in replayed}
    for roots in _buried(sql, replayed):
        for root in roots.keys() - kept:
            found[roots[root]].add(root)
    for key, lookalikes in found.items():
        plan = erasures.load(sql, key)[1]
        if extra := lookalikes - {item.oid for item in (*plan.originals, *plan.copies)}:
            plan = msgspec.structs.replace(plan, earlier=sorted({*plan.earlier, *extra}))
            sql.run("UPDATE erasures SET plan = ? WHERE id = ?", to_json(plan), key)


def _buried(sql: Sql, by: list[int] | None = None) -> Iterator[dict[int, int]]:
    """Pages of the originals that are, or hold, something with a tombstone, each with its erasure."""
    if by == [] or not sql.value("SELECT 1 FROM tombstones LIMIT 1"):
        return
    keyed = Transaction(sql, 0, Roster(0, ()), bytes.fromhex(sql.value("SELECT secret FROM meta")))
    wanted = None if by is None else set(by)
    for rows in tables.pages(sql, "elements", ("oid", "root", "dtype", "sha256", "source")):
        roots: dict[str, list[int]] = {}
        for _, root, dtype, *marks in rows:
            for mark in filter(None, marks if dtype != "text" else ()):  # As a plan finds its copies.
                roots.setdefault(tombstones.digest(keyed, mark), []).append(root)
        matches = sql.rows("SELECT digest, erasure FROM tombstones WHERE digest IN ?", roots)
        yield {
            root: key for digest, key in matches if wanted is None or key in wanted for root in roots[digest]
        }


def _rows(archive: Archive, manifest: Manifest, table: str) -> Iterator[dict[str, Any]]:
    for page in archive.read(manifest, table, tables.COPIED["erasures"].page):
        yield from (dict(zip(manifest.tables[table].columns, row, strict=True)) for row in page)
