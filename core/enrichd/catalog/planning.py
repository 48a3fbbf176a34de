"""Works out what an erasure takes. A plan holds ids alone, so that it can stay on as the receipt."""

from collections.abc import Collection, Iterable
from typing import Any

from enrichd.catalog import search, terms
from enrichd.catalog.storage.rows import (
    PERSON,
    Row,
    descendants_of,
    element_named,
    elements_by_oid,
    elements_where,
)
from enrichd.catalog.storage.sql import Sql
from enrichd.errors import InvalidInput, TooLarge
from enrichd.wire import Lean
from enrichd.wire.search import ErasureRequest

MAX_ORIGINALS = 20_000
_TOO_MANY = f"The erasure would take more than {MAX_ORIGINALS} originals. Narrow it, or erase in parts."


class Item(Lean, array_like=True):
    oid: int
    tstamp: int
    reason: Any
    via: int | None = None


class Plan(Lean):
    originals: list[Item] = []
    copies: list[Item] = []
    descendants: list[Item] = []
    entities: list[Item] = []
    earlier: list[int] = []
    """Originals that had one of these paths before, and that the feed still names."""

    def groups(self) -> dict[str, list[Item]]:
        return {
            "originals": self.originals,
            "copies": self.copies,
            "descendants": self.descendants,
            "entities": self.entities,
        }


def make(sql: Sql, request: ErasureRequest) -> Plan:
    if bool(request.oids) == (request.query is not None):
        raise InvalidInput("Name what to erase with either `oids` or a `query`.")
    if len(request.oids) > MAX_ORIGINALS:
        raise TooLarge(_TOO_MANY)
    named = [element_named(sql, oid) for oid in request.oids] or _found(sql, request.query or "")
    reason = "named" if request.oids else "matched"
    entities = {row.oid: Item(row.oid, row.tstamp, reason) for row in named if row.kind != "file"}
    leads = [(row.root, reason, row.oid) for row in named if row.kind == "file"]
    leads += [(root, "mentions", entity) for entity, root in _referrers(sql, entities)]
    originals = _items(sql, leads)
    copies = _items(sql, _copies(sql, originals))
    return completed(sql, Plan(list(originals.values()), list(copies.values()), [], list(entities.values())))


def completed(sql: Sql, plan: Plan) -> Plan:
    """Adds what goes with the plan's files: their descendants, and the entities that only they refer to."""
    roots = {item.oid for item in (*plan.originals, *plan.copies)}
    if len(roots) > MAX_ORIGINALS:
        raise TooLarge(_TOO_MANY)
    descendants = [Item(row.oid, row.tstamp, "derived", row.parent) for row in descendants_of(sql, roots)]
    chosen = [item for item in plan.entities if item.reason != "orphaned"]
    going = roots | {item.oid for item in (*descendants, *chosen)}
    return Plan(plan.originals, plan.copies, descendants, chosen + _orphans(sql, going, roots))


def _found(sql: Sql, query: str) -> list[Row]:
    phrases = terms.phrases(query)
    if not phrases:
        raise InvalidInput("The query holds no word to search for.")
    roots = [root for root, _ in search.best_roots(sql, phrases, search.Filters(), MAX_ORIGINALS + 1)]
    rows = elements_by_oid(sql, roots)
    return [rows[root] for root in roots]


def _items(sql: Sql, leads: Iterable[tuple[int, str, int]]) -> dict[int, Item]:
    first: dict[int, tuple[str, int]] = {}
    for root, reason, via in leads:
        first.setdefault(root, (reason, via))
    rows = elements_by_oid(sql, first)
    return {
        root: Item(root, rows[root].tstamp, reason, None if via == root else via)
        for root, (reason, via) in first.items()
    }


def _referrers(sql: Sql, entities: Collection[int]) -> list[tuple[int, int]]:
    """Each entity with the originals that mention it, name it or are related to it."""
    oids = list(entities)
    return sql.rows(
        """SELECT DISTINCT r.entity, e.root FROM (
            SELECT entity, oid AS file FROM mentions WHERE entity IN ?
            UNION ALL SELECT oid, claimant FROM claims WHERE oid IN ?
            UNION ALL SELECT start_oid, end_oid FROM elements WHERE start_oid IN ?
            UNION ALL SELECT end_oid, start_oid FROM elements WHERE end_oid IN ?
        ) r JOIN elements e ON e.oid = r.file WHERE e.kind = 'file' ORDER BY 2""",
        *(oids, oids, oids, oids),
    )


def _copies(sql: Sql, originals: Collection[int]) -> list[tuple[int, str, int]]:
    """Originals with the same bytes, and those that hold such a file, as a mail holds its attachment."""
    by_hash = {row.sha256: row.oid for row in elements_by_oid(sql, originals).values() if row.size}
    if not by_hash:
        return []
    same = sql.rows(
        "SELECT root, sha256 FROM elements WHERE sha256 IN ? AND (parent IS NULL OR dtype != 'text') ORDER BY oid",
        by_hash,
    )
    return [(root, "copy", by_hash[sha256]) for root, sha256 in same if root not in originals]


def _orphans(sql: Sql, going: set[int], roots: set[int]) -> list[Item]:
    oids = list(going)
    touched = dict(
        sql.rows(
            """SELECT entity, oid FROM mentions WHERE oid IN ? AND entity IS NOT NULL
            UNION ALL SELECT c.oid, t.oid FROM tasks t JOIN claims c ON c.task = t.id WHERE t.oid IN ?
            UNION ALL SELECT end_oid, start_oid FROM elements WHERE start_oid IN ?
            UNION ALL SELECT start_oid, end_oid FROM elements WHERE end_oid IN ?""",
            *(oids, oids, oids, oids),
        )
    )
    candidates = {
        row.oid: row for row in elements_where(sql, "oid IN ? AND kind = 'entity'", touched.keys() - going)
    }
    kept = {entity for entity, root in _referrers(sql, candidates) if root not in roots}
    ties = sql.rows(
        f"""SELECT r.start_oid, r.end_oid FROM elements r JOIN claims c ON c.oid = r.oid AND c.task = {PERSON}
        WHERE r.start_oid IN ? OR r.end_oid IN ?""",
        *(candidates, candidates),
    )
    # An entity also stays if a person tied it to something that stays.
    while newly := {
        this
        for start, end in ties
        for this, other in ((start, end), (end, start))
        if this in candidates
        and this not in kept
        and other not in going
        and (other in kept or other not in candidates)
    }:
        kept |= newly
    return [
        Item(oid, row.tstamp, "orphaned", touched[oid]) for oid, row in candidates.items() if oid not in kept
    ]
