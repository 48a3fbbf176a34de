"""The desk for search. Every word must occur somewhere in an original or in what derives from it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from enrichd.catalog import terms
from enrichd.catalog.elements import hits_of
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage import fulltext
from enrichd.catalog.storage.lineage import WITH_TREE
from enrichd.catalog.storage.rows import PERSON, as_hex, elements_by_oid
from enrichd.catalog.storage.sql import Sql, starting_with, to_json
from enrichd.catalog.writes import index
from enrichd.errors import InvalidInput
from enrichd.wire import Page
from enrichd.wire.search import Hit, Match

_MATCHES_SHOWN = 5
_RARE = 3000  # passages

# As in the plain view: the person's value or else the latest, but all of them if all are lists.
_HAS_PROPERTY = rf"""EXISTS (
    SELECT 1 FROM properties v WHERE v.oid = e.oid AND v.name = ?
    AND (v.value IN (?, ?) OR (v.value LIKE '[%' AND {{contains}}(v.value, ?) > 0))
    AND (v.task = {PERSON} OR NOT EXISTS (
        SELECT 1 FROM properties w WHERE w.oid = v.oid AND w.name = v.name
        AND (w.task = {PERSON} OR w.written > v.written)
    ) OR NOT EXISTS (
        SELECT 1 FROM properties w WHERE w.oid = v.oid AND w.name = v.name AND w.value NOT LIKE '[%'
    ))
)"""


@dataclass(frozen=True)
class Filters:
    """Each applies to the original."""

    type: str | None = None
    """A MIME type, which may hold `*`."""
    path: str | None = None
    """A folder or a file."""
    concept: str | None = None
    properties: Mapping[str, str] | Sequence[tuple[str, str]] = ()
    """As pairs, a name can come twice, to ask for two items of a list."""

    def conditions(self, sql: Sql) -> tuple[str, list[Any]]:
        parts: list[str] = []
        values: list[Any] = []
        if self.type:
            pattern = self.type.lower() if "/" in self.type else f"{self.type.lower()}/*"
            parts.append(r"e.mime_type LIKE ? ESCAPE '\'")
            values.append(re.sub(r"[\\%_]", r"\\\g<0>", pattern).replace("*", "%"))
        if self.path:
            parts.append("(e.path = ? OR (e.path >= ? AND e.path < ?))")
            values += self.path, *starting_with(f"{self.path.rstrip('/')}/")
        if self.concept:
            parts.append("e.concept = ?")
            values.append(self.concept)
        for name, text in (
            self.properties.items() if isinstance(self.properties, Mapping) else self.properties
        ):
            parts.append(_HAS_PROPERTY.format(contains="strpos" if sql.postgres else "instr"))
            values += name, to_json(text), text, to_json(text)
        return "".join(f" AND {part}" for part in parts), values


def property_pairs(filters: Iterable[str]) -> list[tuple[str, str]]:
    """Reads filters as a URL has them: `name=value`."""
    parts = [text.partition("=") for text in filters]
    if not all(equals for _, equals, _ in parts):
        raise InvalidInput("Write a property filter as name=value, such as language=es.")
    return [(name, value) for name, _, value in parts]


class Search:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def find(
        self, query: str, filters: Filters | None = None, *, after: str | None = None, limit: int = 20
    ) -> Page[Hit]:
        """The best first. With no query, the newest files that pass the filters."""
        if after and not re.fullmatch(r"[0-9]{1,9}", after):
            raise InvalidInput("That is not a valid cursor. Pass `next` back as it came.")
        offset, phrases, filters = int(after or 0), terms.phrases(query), filters or Filters()
        with self._ledger.read() as sql:
            if phrases:
                ranked = best_roots(sql, phrases, filters, limit + 1, offset)
            else:
                ranked = [] if query.strip() else _newest(sql, filters, limit + 1, offset)
            scores = dict(ranked[:limit])
            rows = elements_by_oid(sql, scores)
            hits, found = hits_of(sql, [rows[oid] for oid in scores]), matches(sql, phrases, list(scores))
        for (oid, score), hit in zip(scores.items(), hits, strict=True):
            hit.score, hit.matches = float(score), found.get(oid, [])
        return Page(hits, str(offset + limit) if len(ranked) > limit else None)


def _newest(sql: Sql, filters: Filters, limit: int, offset: int) -> list[tuple[int, float]]:
    conditions, values = filters.conditions(sql)
    kinds = "e.kind != 'relationship'" if filters.concept else "e.kind = 'file'"
    return sql.rows(
        f"SELECT e.oid, 0 FROM elements e WHERE e.parent IS NULL AND {kinds}{conditions} "
        "ORDER BY e.oid DESC LIMIT ? OFFSET ?",
        *(*values, limit, offset),
    )


def best_roots(
    sql: Sql, phrases: Sequence[str], filters: Filters, limit: int, offset: int = 0
) -> list[tuple[int, float]]:
    """Originals and entities that hold every phrase, scored by the best passage for each."""
    leading = len(phrases) == 1 and not filters.conditions(sql)[0] and fulltext.leading(sql, phrases[0])
    if leading and len(page := _ranked(sql, [leading], filters, limit, offset)) == limit:
        return page
    among = _shortlist(sql, phrases) if len(phrases) > 1 else None
    scored = [fulltext.matching(sql, phrase, among, scored=True) for phrase in phrases]
    return _ranked(sql, scored, filters, limit, offset)


def _ranked(
    sql: Sql, scored: Sequence[tuple[str, list[Any]]], filters: Filters, limit: int, offset: int
) -> list[tuple[int, float]]:
    queries, bound = zip(*scored, strict=True)
    each = " UNION ALL ".join(
        f"SELECT root, max(score) AS best FROM ({query}) m GROUP BY root" for query in queries
    )
    conditions, values = filters.conditions(sql)
    passing = (
        f"WHERE EXISTS (SELECT 1 FROM elements e WHERE e.oid = r.root{conditions})" if conditions else ""
    )
    return sql.rows(
        f"SELECT root, score FROM (SELECT root, sum(best) AS score FROM ({each}) b GROUP BY root "
        f"HAVING count(*) = ?) r {passing} ORDER BY score DESC, root LIMIT ? OFFSET ?",
        *(*itertools.chain(*bound), len(scored), *values, limit, offset),
    )


def _shortlist(sql: Sql, phrases: Sequence[str]) -> list[int] | None:
    """With a rare phrase beside a common one, the passages of the few originals that hold the rare one."""
    rare = [set(roots) for phrase in phrases if len(roots := _sample(sql, phrase)) < _RARE]
    return _passages_under(sql, list(set.intersection(*rare))) if 0 < len(rare) < len(phrases) else None


def _sample(sql: Sql, phrase: str) -> list[int]:
    query, bound = fulltext.matching(sql, phrase, None, scored=False)
    return sql.column(f"SELECT root FROM ({query}) m LIMIT ?", *bound, _RARE)


def _passages_under(sql: Sql, roots: list[int]) -> list[int]:
    return sql.column(f"{WITH_TREE} SELECT p.id FROM tree JOIN passages p ON p.oid = tree.oid", roots)


def matches(sql: Sql, phrases: Sequence[str], roots: list[int]) -> dict[int, list[Match]]:
    """For each root, the passages that hold the most phrases: one for each element and field."""
    held: Counter[tuple[int, int, str, int]] = Counter()
    among = _passages_under(sql, roots) if phrases else []
    for phrase in phrases:
        query, bound = fulltext.matching(sql, phrase, among, scored=False)
        held.update(sql.rows(f"SELECT root, oid, field, id FROM ({query}) m", *bound))
    chosen: dict[int, dict[tuple[int, str], int]] = {}
    for root, oid, place, passage in sorted(held, key=lambda key: (-held[key], key[2] != index.TEXT, key[3])):
        if len(chosen.setdefault(root, {})) < _MATCHES_SHOWN:
            chosen[root].setdefault((oid, place), passage)
    details = {
        passage: rest
        for passage, *rest in sql.rows(
            "SELECT p.id, e.path, e.dtype, p.text FROM passages p JOIN elements e ON e.oid = p.oid WHERE p.id IN ?",
            [passage for places in chosen.values() for passage in places.values()],
        )
    }

    def match(oid: int, place: str, passage: int) -> Match:
        path, dtype, text = details[passage]
        return Match(as_hex(oid), path, dtype, place, *terms.snippet(text, phrases))

    return {
        root: [match(*key, passage) for key, passage in places.items()] for root, places in chosen.items()
    }
