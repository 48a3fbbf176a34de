"""Checks a catalog, running or not, against its blob store and against itself. It changes nothing."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

from enrichd.catalog import sweep
from enrichd.catalog.backup import contents, tables
from enrichd.catalog.backup.archive import BLOBS, Archive
from enrichd.catalog.backup.contents import Blob, Progress
from enrichd.catalog.backup.site import Site
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.rows import as_hex
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.writes.tasks import STATES
from enrichd.wire import Message

_EXAMPLES = 10


def _without(table: str, column: str, other: str = "elements", key: str = "oid", unless: str = "") -> str:
    return (
        f"SELECT t.oid FROM {table} t WHERE t.{column} != 0 {f'AND NOT ({unless})' if unless else ''} "
        f"AND NOT EXISTS (SELECT 1 FROM {other} o WHERE o.{key} = t.{column})"
    )


_CHILDREN = "SELECT e.oid FROM elements e JOIN elements p ON p.oid = e.parent WHERE"
# Each query gives the oids that break a rule.
_RULES = {
    "A derived file's source is gone": _without("elements", "parent"),
    "A file names the wrong original": f"{_CHILDREN} e.root != p.root "
    "UNION ALL SELECT oid FROM elements WHERE parent IS NULL AND root != oid",
    "A worker's file was made from content that has been replaced": f"{_CHILDREN} e.maker IS NOT NULL "
    "AND e.parent_tstamp != p.tstamp",
    "A worker made the same file twice": "SELECT max(oid) AS oid FROM elements WHERE maker IS NOT NULL "
    "AND parent IS NOT NULL GROUP BY parent, maker, dtype, ordinal HAVING count(*) > 1",
    "A worker's file has no task": _without("elements", "task", "tasks", "id"),
    "A worker's property has no task": _without("properties", "task", "tasks", "id"),
    "A relationship has lost an end": " UNION ALL ".join(
        _without("elements", end) for end in ("start_oid", "end_oid")
    ),
    "A mention's entity is gone": _without("mentions", "entity"),
    "A task's element is gone": _without("tasks", "oid", unless="t.trigger LIKE 'deleted:%'"),
    "A task is stored twice": "SELECT oid FROM tasks WHERE oid != 0 GROUP BY oid, worker, trigger HAVING count(*) > 1",
    "A file's blob is marked for the sweep": "SELECT e.oid FROM loose_blobs l JOIN elements e ON e.ref = l.ref",
} | {
    f"The table {table} has rows for an element that is gone": _without(table, "oid")
    for table in ("contents", "properties", "claims", "mentions", "passages", "sightings")
}


class Fault(Message):
    problem: str
    count: int
    examples: list[str]
    """The first few, by oid where they have one."""


class Verdict(Message):
    elements: int = 0
    blobs: int = 0
    blob_bytes: int = 0
    orphans: int = 0
    """Blobs that nothing names. They harm nothing but space."""
    faults: list[Fault] = []

    def note(self, problem: str, examples: Iterable[str], count: int = 1) -> None:
        fault = next((fault for fault in self.faults if fault.problem == problem), None)
        if fault is None:
            self.faults.append(fault := Fault(problem, 0, []))
        fault.count, fault.examples = fault.count + count, [*fault.examples, *examples][:_EXAMPLES]

    def note_blobs(self, blobs: list[Blob], faults: dict[Blob, str]) -> None:
        self.blobs += len(blobs)
        self.blob_bytes += sum(blob.size for blob in blobs)
        for blob, wrong in faults.items():
            self.note(f"A file's content is {wrong}", [as_hex(blob.oid)])


def verify(site: Site, *, hashes: bool = False, progress: Progress = contents.unwatched) -> Verdict:
    verdict = Verdict()
    with site.ledger() as ledger:
        if not ledger.database.postgres:
            with ledger.database.unlocked() as sql:  # So that grouping a whole table takes no memory.
                sql.run("PRAGMA temp_store = FILE")
        with ledger.database.long_read() as sql:
            _check_rows(sql, verdict)
            _check_small_contents(sql, verdict, hashes)
        for blobs in contents.named(ledger.read):
            verdict.note_blobs(
                blobs, _still(ledger, contents.check(ledger.blobs, blobs, progress, hashes=hashes))
            )
        verdict.orphans = sum(1 for _ in orphans(ledger))
    return verdict


def verify_backup(location: str, *, hashes: bool = False, progress: Progress = contents.unwatched) -> Verdict:
    """Reads every table, and raises if one is damaged."""
    archive = Archive(location)
    manifest, verdict = archive.manifest(), Verdict()
    for table in manifest.tables:
        for page in archive.read(
            manifest, table, tables.COPIED[table].page if table in tables.COPIED else 1000
        ):
            if table == BLOBS:
                blobs = [Blob(*row) for row in page]
                verdict.note_blobs(blobs, contents.check(archive.blobs, blobs, progress, hashes=hashes))
            elif table == "elements":
                verdict.elements += len(page)
    if manifest.damaged:
        verdict.note("A file's content was lost before the backup", manifest.damaged, len(manifest.damaged))
    return verdict


def orphans(ledger: Ledger) -> Iterator[str]:
    for keys in ledger.blobs.keys():  # noqa: SIM118
        with ledger.read() as sql:
            unknown = sweep.unaccounted(sql, keys)
        # Some were swept since the listing.
        yield from (key for key in unknown if ledger.blobs.size(key) is not None)


def _still(ledger: Ledger, faults: dict[Blob, str]) -> dict[Blob, str]:
    """Leaves out the blobs whose files were replaced or deleted while they were being checked."""
    with ledger.read() as sql:
        named = set(sql.column("SELECT ref FROM elements WHERE ref IN ?", [blob.ref for blob in faults]))
    return {blob: wrong for blob, wrong in faults.items() if blob.ref in named}


def _check_rows(sql: Sql, verdict: Verdict) -> None:
    if sql.postgres:
        sql.run("SET LOCAL enable_seqscan = on")
    elif (damage := sql.column(f"PRAGMA quick_check({_EXAMPLES})")) != ["ok"]:
        verdict.note("The database's file is damaged", damage, len(damage))
    verdict.elements = sql.value("SELECT count(*) FROM elements")
    for problem, query in _RULES.items():
        if count := sql.value(f"SELECT count(*) FROM ({query}) broken"):
            verdict.note(
                problem, map(as_hex, sql.column(f"SELECT * FROM ({query}) broken LIMIT {_EXAMPLES}")), count
            )
    _check_tallies(sql, verdict)


def _check_tallies(sql: Sql, verdict: Verdict) -> None:
    batches, counted = {0, *sql.column("SELECT id FROM batches")}, Counter[tuple[int, str, str]]()
    for batch, worker, state, count in sql.rows(
        "SELECT batch, worker, state, count(*) FROM tasks GROUP BY 1, 2, 3"
    ):
        for key in {0, batch} & batches:
            counted[key, worker, state] += count
    tallied = {
        (batch, worker, state): count
        for batch, worker, *counts in sql.rows(f"SELECT batch, worker, {', '.join(STATES)} FROM tallies")
        for state, count in zip(STATES, counts, strict=True)
        if batch in batches
    }
    for batch, worker, state in sorted(counted.keys() | tallied.keys()):
        tally, rows = tallied.get((batch, worker, state), 0), counted[batch, worker, state]
        # Some tasks, such as a scan's, leave no row when they end well.
        if tally < rows or (tally > rows and state not in ("done", "skipped")):
            verdict.note("A tally differs from its tasks", [f"{worker}: {tally} {state} for {rows} tasks"])


def _check_small_contents(sql: Sql, verdict: Verdict, hashes: bool) -> None:
    after = 0
    while rows := sql.rows(
        f"SELECT c.oid, e.size = length(c.data), e.sha256, {'c.data' if hashes else 'NULL'} FROM contents c "
        "JOIN elements e ON e.oid = c.oid WHERE c.oid > ? AND e.oid > ? ORDER BY c.oid LIMIT ?",
        *(after, after, tables.COPIED["contents"].page),
    ):
        for oid, fits, sha256, data in rows:
            if not fits or (hashes and hashlib.sha256(data).hexdigest() != sha256):
                verdict.note(
                    f"A file's content is {'altered' if fits else 'of the wrong size'}", [as_hex(oid)]
                )
        after = rows[-1][0]
