"""The desk for erasure: a plan, its confirmation, and the receipt. `erasing` carries it out."""

from collections.abc import Sequence

import msgspec

from enrichd.catalog import planning, search, terms
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.planning import Item, Plan
from enrichd.catalog.storage.rows import as_hex, as_time, elements_by_oid, parse_cursor, parse_tick
from enrichd.catalog.storage.sql import Sql, to_json
from enrichd.catalog.views import paged, thumbnails
from enrichd.catalog.writes import graph, tombstones
from enrichd.errors import Conflict, InvalidInput, NotFound
from enrichd.wire import Page
from enrichd.wire.search import Doomed, Erasure, ErasureRequest

_WHOLE = slice(None)


class Erasures:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def plan(self, request: ErasureRequest) -> Erasure:
        with self._ledger.read() as sql:
            plan = planning.make(sql, request)
        with self._ledger.write() as tx:
            key = tx.tick()
            tx.sql.run("INSERT INTO erasures (id, state, plan) VALUES (?, 'planned', ?)", key, to_json(plan))
        with self._ledger.read() as sql:
            return _view(sql, key, terms.phrases(request.query or ""))

    def get(self, erasure: str) -> Erasure:
        with self._ledger.read() as sql:
            return _view(sql, parse_tick(erasure))

    def review(self, erasure: str, query: str, part: slice) -> Erasure:
        """With the same part of each of its lists, and there the matches of `query`. The counts are whole."""
        with self._ledger.read() as sql:
            return _view(sql, parse_tick(erasure), terms.phrases(query), part)

    def latest(self, *, before: str | None = None, limit: int = 100) -> Page[Erasure]:
        """As `list`, but newest first."""
        with self._ledger.read() as sql:
            keys = sql.column(
                "SELECT id FROM erasures WHERE id < ? AND state != 'planned' ORDER BY id DESC LIMIT ?",
                parse_cursor(before) or 2**63 - 1,
                limit + 1,
            )
            return paged([_view(sql, key, part=slice(0)) for key in keys], limit, lambda last: last.id)

    def state(self, erasure: str) -> str:
        with self._ledger.read() as sql:
            return str(sql.value("SELECT state FROM erasures WHERE id = ?", parse_tick(erasure)))

    def list(self, *, after: str | None = None, limit: int = 100) -> Page[Erasure]:
        """Confirmed erasures, oldest first, with their counts and without their ids."""
        with self._ledger.read() as sql:
            keys = sql.column(
                "SELECT id FROM erasures WHERE id > ? AND state != 'planned' ORDER BY id LIMIT ?",
                parse_cursor(after),
                limit + 1,
            )
            brief = [_view(sql, key, part=slice(0)) for key in keys]
        return paged(brief, limit, lambda last: last.id)

    def confirm(self, erasure: str, exclude: Sequence[str] = ()) -> Erasure:
        """Commits to the plan, less the excluded originals, copies and entities. Confirming again changes nothing."""
        key, spared = parse_tick(erasure), {parse_tick(oid, "oid") for oid in exclude}
        with self._ledger.read() as sql:
            state, plan, _ = load(sql, key)
            if state != "planned":
                return _view(sql, key)
            final = _narrowed(sql, plan, spared)
        files = {item.oid: item.tstamp for item in (*final.originals, *final.copies)}
        with self._ledger.write() as tx:
            rows = elements_by_oid(tx.sql, files).values()
            if any(row.tstamp != files[row.oid] for row in rows):
                raise Conflict(
                    "A file in the plan has new content, which no one has reviewed. Make a new plan."
                )
            if tx.sql.run(
                "UPDATE erasures SET state = 'running', plan = ? WHERE id = ? AND state = 'planned'",
                to_json(final),
                key,
            ):
                tombstones.bury(tx, key, rows)
                graph.claim(tx, elements_by_oid(tx.sql, spared & {item.oid for item in plan.entities}))
        return msgspec.structs.replace(
            self.get(erasure), sources=sorted(row.source for row in rows if row.source)
        )

    def lift(self, erasure: str) -> Erasure:
        """Removes the erasure's tombstones, so that its files can be brought in again."""
        with self._ledger.write() as tx:
            if load(tx.sql, parse_tick(erasure))[0] == "running":
                raise Conflict("The erasure is still running. Lift its tombstones when it is done.")
            tx.sql.run("DELETE FROM tombstones WHERE erasure = ?", parse_tick(erasure))
        return self.get(erasure)


def load(sql: Sql, key: int) -> tuple[str, Plan, int | None]:
    row = sql.row("SELECT state, plan, finished FROM erasures WHERE id = ?", key)
    if row is None:
        raise NotFound(
            f"There is no erasure {as_hex(key)}. A plan that is not confirmed lapses; make a new one."
        )
    return row[0], msgspec.json.decode(row[1], type=Plan), row[2]


def _narrowed(sql: Sql, plan: Plan, spared: set[int]) -> Plan:
    for oid in spared - {item.oid for item in (*plan.originals, *plan.copies, *plan.entities)}:
        raise InvalidInput(
            f"{as_hex(oid)} is not one of the plan's originals, copies or entities. "
            "A derived file goes with its original, so exclude that."
        )

    def without(items: list[Item]) -> list[Item]:
        return [item for item in items if item.oid not in spared]

    final = planning.completed(
        sql, Plan(without(plan.originals), without(plan.copies), [], without(plan.entities))
    )
    reviewed = {item.oid for item in without(plan.entities)}
    final.entities = [item for item in final.entities if item.oid in reviewed]
    return final


def _view(sql: Sql, key: int, phrases: Sequence[str] = (), part: slice = _WHOLE) -> Erasure:
    state, whole, finished = load(sql, key)
    plan = Plan(whole.originals[part], whole.copies[part], whole.descendants[part], whole.entities[part])
    groups = plan.groups()
    # Names are looked up, never stored, and only while the plan is under review.
    oids = [item.oid for items in groups.values() for item in items] if state == "planned" else []
    rows, pictures = elements_by_oid(sql, oids), thumbnails(sql, oids)
    matches = search.matches(sql, phrases, [item.oid for item in (*plan.originals, *plan.entities)])

    def shown(items: list[Item]) -> list[Doomed]:
        listed = []
        for item in items:
            doomed = Doomed(as_hex(item.oid), item.reason, as_hex(item.via) if item.via else None)
            if row := rows.get(item.oid):
                doomed.path, doomed.title, doomed.mime_type = row.path, row.title, row.mime_type
                doomed.thumbnail, doomed.matches = pictures.get(item.oid), matches.get(item.oid, [])
            listed.append(doomed)
        return listed

    return Erasure(
        id=as_hex(key),
        state="planned" if state == "planned" else "running" if state == "running" else "done",
        planned_at=as_time(key),
        finished_at=as_time(finished) if finished else None,
        counts={name: len(items) for name, items in whole.groups().items()},
        originals=shown(plan.originals),
        copies=shown(plan.copies),
        descendants=shown(plan.descendants),
        entities=shown(plan.entities),
        warnings=_warnings(sql) if state == "planned" else [],
        tombstones=sql.value("SELECT count(*) FROM tombstones WHERE erasure = ?", key),
    )


def _warnings(sql: Sql) -> list[str]:
    unfinished, failed = sql.row("SELECT sum(pending + delayed), sum(failed) FROM tallies WHERE batch = 0")
    warnings = []
    if unfinished:
        warnings.append(
            f"{unfinished} unfinished task(s) may yet find more. Plan again when they have ended."
        )
    if failed:
        warnings.append(f"{failed} task(s) failed, so their files may hold matches that search cannot see.")
    return warnings
