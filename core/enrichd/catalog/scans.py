"""Stores the steps of a scan. A file is counted by its sighting, so a step can be repeated without harm."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from enrichd import caf, names
from enrichd.catalog.batches import Batch, add_scan_task, batches_where
from enrichd.catalog.storage.rows import TaskRow, as_hex, elements_by_oid
from enrichd.catalog.storage.sql import starting_with, to_json
from enrichd.catalog.writes import custody, files, notices, tombstones
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.catalog.writes.vetting import check_content
from enrichd.errors import InvalidInput
from enrichd.globs import Glob
from enrichd.wire.control import ScanProblem
from enrichd.wire.scans import Copied, Found, ScanAnswer, ScanStep
from enrichd.wire.tasks import ScanOrder

ERASED = "(erased)"
_MAX_NOTES = 10
_LONGEST_DELAY = 86400
_LONGEST_REASON = 2000
_LARGEST_PART = 900 * 1024  # A message that NATS refused would stop dispatch for every worker.
_SIGHT = (
    "INSERT INTO sightings (oid, batch, scan, tstamp) VALUES (?, ?, ?, ?) "
    "ON CONFLICT (oid, batch) DO UPDATE SET scan = excluded.scan, tstamp = excluded.tstamp"
)
# With `batch + 0`, PostgreSQL cannot read a whole batch in each step, as it would while its statistics lag.
_SPARE = (
    "UPDATE sightings SET scan = ? WHERE scan != ? AND batch + 0 = ? AND oid IN "
    "(SELECT oid FROM elements WHERE path = ? UNION ALL SELECT oid FROM elements WHERE path >= ? AND path < ?)"
)


class Known(NamedTuple):
    """The element at a found file's path, and this batch's last sighting of it."""

    oid: int
    tstamp: int
    size: int
    modified: int | None
    source: str | None
    maker: str | None
    ref: str
    seen_in: int | None
    seen_version: int | None


class _Order(ScanOrder):
    """A scan task's payload, with a digest of each part that it has split off."""

    queued: list[str] = []


def store(tx: Transaction, task: TaskRow, step: ScanStep, uploads: list[str]) -> ScanAnswer:
    (batch,) = batches_where(tx.sql, "id = ?", task.batch)
    for found in [*step.offered, *(copied.found for copied in step.copied)]:
        if not -(2**63) <= found.modified < 2**63:  # A date after 2262. It is only ever compared.
            found.modified %= 2**63
    scan = _Scan(tx, batch)
    scan.ingest(step.copied, custody.still_reserved(tx.sql, uploads))
    wanted = scan.wanted(step.offered)
    scan.report(step.problems)
    if step.parts:
        _split(tx, batch, task, step)
    scan.close(step.notes)
    return ScanAnswer(wanted)


def clash(path: str, source: str | None) -> str:
    """Why a file cannot have a path. An erasure of its owner finds the problem by these words."""
    owner = repr(source) if source else "an upload"
    return f"Its path {path!r} belongs to {owner}. Give the batch another `into`."[:_LONGEST_REASON]


def _split(tx: Transaction, batch: Batch, task: TaskRow, step: ScanStep) -> None:
    """Queues each part once, or a task that runs again would have all that lies below it scanned twice."""
    order = msgspec.json.decode(task.payload or "", type=_Order)
    for part in step.parts:
        encoded = msgspec.json.encode(part, order="sorted")
        if len(encoded) > _LARGEST_PART:
            raise InvalidInput(f"A scan's part is larger than {_LARGEST_PART // 1024} KiB. Split it further.")
        digest = hashlib.blake2b(encoded, digest_size=12).hexdigest()
        if digest not in order.queued:
            order.queued.append(digest)
            add_scan_task(tx, batch, part, min(max(step.delay, 0), _LONGEST_DELAY))
    tx.sql.run("UPDATE tasks SET payload = ? WHERE id = ?", to_json(order), task.id)


class _Scan:
    def __init__(self, tx: Transaction, batch: Batch) -> None:
        self._tx = tx
        self._batch = batch
        self._declared = batch.declared
        self._into = f"{self._declared.into.rstrip('/')}/"
        self._source = f"{self._declared.source.rstrip('/')}/"
        self._cause = Cause("bulk", batch.id)
        self._counted: set[int] = set()
        self._taken: list[Found] = []

    def wanted(self, offered: Sequence[Found]) -> list[int]:
        if not offered or self._sight_steady(offered):
            self._taken += offered
            return []
        known = self._known(offered)
        changed: dict[int, str] = {}
        for position, found in enumerate(offered):
            location = self._source + (found.raw or found.path)
            old = known.get(self._into + found.path)
            if old and old.source == location and old.size == found.size and old.modified == found.modified:
                self._unchanged(found, old)
            elif self._may_take(found, old, location):
                changed[position] = location
        erased = tombstones.erased_among(self._tx, changed.values())
        for location in erased:
            self._refuse_erased(location)
        return [position for position, location in changed.items() if location not in erased]

    def ingest(self, copies: Sequence[Copied], reserved: set[str]) -> None:
        tx, known = self._tx, self._known([copied.found for copied in copies])
        locations = [self._source + (copied.found.raw or copied.found.path) for copied in copies]
        erased = tombstones.erased_among(tx, [*locations, *(copied.content.sha256 for copied in copies)])
        paths = {self._into + copied.found.path for copied in copies}
        for copied, location in zip(copies, locations, strict=True):
            found, content, path = copied.found, copied.content, self._into + copied.found.path
            check_content(content)
            old = known.get(path)
            row = elements_by_oid(tx.sql, [old.oid])[old.oid] if old and not old.maker else None
            # This comes first, as a copy that an erasure excluded has erased content and yet stays.
            if old and row and (row.source, row.sha256) == (location, content.sha256):
                tx.sql.later("UPDATE elements SET modified = ? WHERE oid = ?", (found.modified, old.oid))
                self._unchanged(found, old)
                continue
            if erasure := erased.get(location) or erased.get(content.sha256):
                if location not in erased:
                    tombstones.add(tx, erasure, location)  # So that later scans need not read it again.
                self._refuse_erased(location)
                continue
            if not self._may_take(found, old, location):
                continue
            if content.key and content.key not in reserved:
                reason = "Its copy was swept away before it was stored. Scan again."
                self.report([ScanProblem(found.path, "failed", reason)])
                continue
            if row:
                row.modified = found.modified
                files.replace(tx, row, content, None, self._cause)
            else:
                if old:
                    files.make_way(tx, path, self._cause, paths)
                old, row = None, files.draft(tx, path)
                row.source, row.modified = location, found.modified
                files.create(tx, row, content, None, self._cause)
            self._batch.ingested += not (old and old.seen_in == self._batch.scan)
            self._sight(found, row.oid, row.tstamp, row.ref or "")
            known[path] = Known(
                row.oid,
                row.tstamp,
                content.size,
                found.modified,
                location,
                None,
                row.ref or "",
                self._batch.scan,
                row.tstamp,
            )

    def report(self, problems: Sequence[ScanProblem]) -> None:
        """A folder's path ends in a slash. What the batch saw there before is not taken for missing."""
        batch, glob = self._batch, Glob(self._declared.batch_definition)
        paths = [names.storable(problem.path) for problem in problems]
        erased = tombstones.erased_among(self._tx, [self._source + path for path in paths])
        for problem, path in zip(problems, paths, strict=True):
            if (location := self._source + path) in erased:
                self._refuse_erased(location)
                continue
            matched = not path.endswith("/") and glob.matches(path)
            self._store_problem(location, path, problem.kind, names.storable(problem.reason), matched)
            whole = self._into + path.rstrip("/")
            self._tx.sql.later(
                _SPARE, (-batch.scan, batch.scan, batch.id, whole, *starting_with(f"{whole}/"))
            )

    def close(self, notes: Sequence[str]) -> None:
        sql, batch = self._tx.sql, self._batch
        if self._taken and sql.value("SELECT 1 FROM scan_problems WHERE batch = ? LIMIT 1", batch.id):
            paths = [found.raw or found.path for found in self._taken]
            solved = [tombstones.digest(self._tx, self._source + path) for path in paths]
            sql.run("DELETE FROM scan_problems WHERE batch = ? AND digest IN ?", batch.id, solved)
        all_notes = list(dict.fromkeys([*msgspec.json.decode(batch.notes), *notes]))[:_MAX_NOTES]
        sql.run(
            "UPDATE batches SET ingested = ?, unchanged = ?, notes = ? WHERE id = ?",
            *(batch.ingested, batch.unchanged, to_json(all_notes), batch.id),
        )

    def _sight_steady(self, offered: Sequence[Found]) -> bool:
        """Marks the files that are just as the last scan left them. Returns whether that was all of them.

        Nearly all of a rescan ends here, so it is one statement, and no row comes back.
        """
        sql, batch, into = self._tx.sql, self._batch, self._into
        stamps = {into + found.path: f"{found.size} {found.modified}" for found in offered if not found.raw}
        pairs = "json_each_text(CAST(? AS json))" if sql.postgres else "json_each(?)"
        # One look-up for each file. Given a join, PostgreSQL may read every element instead.
        same = (
            "SELECT (SELECT e.oid FROM elements e WHERE e.path = j.key "
            f"AND j.value = e.size || ' ' || e.modified AND e.source = ? || substr(e.path, ?)) FROM {pairs} j"
        )
        steady = sql.run(
            "UPDATE sightings SET scan = ? WHERE batch + 0 = ? AND scan != ? "
            f"AND oid {f'= ANY(ARRAY({same}))' if sql.postgres else f'IN ({same})'} "
            "AND tstamp = (SELECT e.tstamp FROM elements e WHERE e.oid = sightings.oid)",
            *(batch.scan, batch.id, batch.scan, self._source, len(into) + 1, to_json(stamps)),
        )
        batch.unchanged += steady
        return steady == len(offered)

    def _known(self, found: Sequence[Found]) -> dict[str, Known]:
        if not found:
            return {}
        rows = self._tx.sql.rows(
            "SELECT e.path, e.oid, e.tstamp, e.size, e.modified, e.source, e.maker, e.ref, s.scan, s.tstamp "
            "FROM elements e LEFT JOIN sightings s ON s.oid = e.oid AND s.batch + 0 = ? WHERE e.path IN ?",
            *(self._batch.id, [self._into + file.path for file in found]),
        )
        return {row[0]: Known._make(row[1:]) for row in rows}

    def _may_take(self, found: Found, old: Known | None, location: str) -> bool:
        try:
            names.check_path(self._into + found.path)
        except InvalidInput as error:
            self._store_problem(location, names.storable(found.path), "failed", str(error))
            return False
        if old and not old.maker and old.source != location:
            self._store_problem(location, found.path, "failed", clash(self._into + found.path, old.source))
            return False
        return True

    def _unchanged(self, found: Found, old: Known) -> None:
        if old.seen_in == self._batch.scan or old.oid in self._counted:
            self._taken.append(found)
        else:
            self._counted.add(old.oid)
            self._batch.unchanged += 1
            self._sight(found, old.oid, old.tstamp, old.ref, is_news=old.seen_version != old.tstamp)

    def _sight(self, found: Found, oid: int, tstamp: int, ref: str, *, is_news: bool = True) -> None:
        """The file goes to the pipe when the batch first sees this version."""
        batch, declared = self._batch, self._declared
        self._tx.sql.later(_SIGHT, (oid, batch.id, batch.scan, tstamp))
        self._taken.append(found)
        if declared.target_pipe and is_news:
            data = caf.document(
                declared.task_message_params, ref=ref, file_name=found.path.rpartition("/")[2]
            )
            payload = notices.PipePayload(declared.target_pipe, f"{batch.name}.{tstamp}", data)
            notices.send(self._tx, oid, as_hex(batch.id), payload, self._cause)

    def _refuse_erased(self, location: str) -> None:
        self._store_problem(location, ERASED, "skipped", "It was erased, and is still in the source.")

    def _store_problem(self, location: str, path: str, kind: str, reason: str, matched: bool = True) -> None:
        self._tx.sql.later(
            "INSERT INTO scan_problems (batch, digest, kind, matched, path, reason) VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (batch, digest) DO UPDATE "
            "SET kind = excluded.kind, path = excluded.path, reason = excluded.reason",
            (
                self._batch.id,
                tombstones.digest(self._tx, location),
                kind,
                int(matched),
                path[:1000],
                reason[:_LONGEST_REASON],
            ),
        )
