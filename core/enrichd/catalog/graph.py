"""The desk for what people add to elements: properties, entities, relationships and resolutions."""

from collections.abc import Sequence
from typing import Any

from enrichd import names
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.lineage import WITH_TREE
from enrichd.catalog.storage.rows import Row, as_hex, element_named, elements_where, parse_cursor, parse_tick
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.views import paged, views
from enrichd.catalog.writes import graph, removal
from enrichd.catalog.writes.properties import Edits
from enrichd.catalog.writes.transaction import BY_A_PERSON, Transaction
from enrichd.errors import InvalidInput, NotFound, TooLarge
from enrichd.wire import Page
from enrichd.wire.elements import Element, Mention, NewElement, Resolution

MAX_NEW_ELEMENTS = 10_000


class Graph:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def set_property(self, oid: str, name: str, value: Any) -> Element:
        values = names.checked_properties({name: value})
        with self._ledger.write() as tx:
            row, edits = element_named(tx.sql, oid), Edits(tx)
            edits.set(row.oid, values, BY_A_PERSON)
            edits.apply({row.oid: row})
            return views(tx.sql, Element, [row])[0]

    def unset_property(self, oid: str, name: str) -> None:
        """Removes a person's value, which uncovers any that workers wrote."""
        with self._ledger.write() as tx:
            row, edits = element_named(tx.sql, oid), Edits(tx)
            edits.unset(row.oid, names.check_label("property's name", name), BY_A_PERSON)
            edits.apply({row.oid: row})
            tx.unreferenced.add(row.oid)

    def create(self, new: Sequence[NewElement]) -> Page[Element]:
        """Finds or makes each entity and relationship: all of them, or none."""
        if len(new) > MAX_NEW_ELEMENTS:
            raise TooLarge(f"The list has more than {MAX_NEW_ELEMENTS} elements. Send it in parts.")
        with self._ledger.write() as tx:
            rows: list[Row] = []
            edits = Edits(tx)
            for element in new:
                rows += graph.find_or_make(tx, [_draft(tx, element, rows)], BY_A_PERSON)
                edits.set(rows[-1].oid, names.checked_properties(element.properties), BY_A_PERSON)
            graph.claim(tx, {row.oid for row in rows})
            edits.apply({row.oid: row for row in rows})
            return Page(views(tx.sql, Element, rows))

    def delete(self, oid: str) -> None:
        with self._ledger.write() as tx:
            removal.remove(tx, [element_named(tx.sql, oid)], BY_A_PERSON)

    def relationships(self, oid: str, *, after: str | None = None, limit: int = 100) -> Page[Element]:
        with self._ledger.read() as sql:
            end = element_named(sql, oid).oid
            rows = elements_where(
                sql,
                "oid IN (SELECT oid FROM elements WHERE start_oid = ? "
                "UNION SELECT oid FROM elements WHERE end_oid = ?) "
                "AND oid > ? ORDER BY oid LIMIT ?",
                *(end, end, parse_cursor(after), limit + 1),
            )
            return paged(views(sql, Element, rows), limit, lambda last: last.oid)

    def mentions(self, oid: str, *, after: str | None = None, limit: int = 1000) -> Page[Mention]:
        """The mentions of an entity, or those in a file and in the texts derived from it."""
        with self._ledger.read() as sql:
            row = element_named(sql, oid)
            place, key = (
                ("entity = ?", row.oid)
                if row.kind == "entity"
                else (f"oid IN ({WITH_TREE} SELECT oid FROM tree)", [row.oid])
            )
            found = _mentions(
                sql, f"{place} AND id > ? ORDER BY id LIMIT ?", key, parse_cursor(after), limit + 1
            )
            return paged(found, limit, lambda last: last.id)

    def mentions_between(self, text: str, start: int, end: int, *, limit: int) -> list[Mention]:
        """The mentions that reach into a span of one text, in reading order."""
        with self._ledger.read() as sql:
            return _mentions(
                sql,
                "oid = ? AND end_at > ? AND start_at < ? ORDER BY start_at, end_at DESC, id LIMIT ?",
                *(parse_tick(text, "oid"), start, end, limit),
            )

    def resolve(self, mention_id: str, resolution: Resolution | None) -> Mention:
        """Says which entity a mention means, or with None that it means none. Reruns keep the answer."""
        with self._ledger.write() as tx:
            key = parse_tick(mention_id)
            mention = next(iter(_mentions(tx.sql, "id = ?", key)), None)
            if mention is None:
                raise NotFound(f"There is no mention {mention_id}. List the text's mentions again.")
            entity = _entity_meant(tx, mention, resolution).oid if resolution else None
            tx.sql.run("UPDATE mentions SET entity = ?, by_person = 1 WHERE id = ?", entity, key)
            if mention.entity:
                tx.unreferenced.add(parse_tick(mention.entity))
            graph.index_resolutions(tx, [parse_tick(mention.oid)])
            return _mentions(tx.sql, "id = ?", key)[0]


def _entity_meant(tx: Transaction, mention: Mention, resolution: Resolution) -> Row:
    if resolution.oid is None:
        concept = names.check_label("concept", resolution.concept or mention.concept)
        draft = graph.entity(concept, names.check_title(resolution.title or mention.title))
        return graph.find_or_make(tx, [draft], BY_A_PERSON)[0]
    row = element_named(tx.sql, resolution.oid)
    if row.kind != "entity":
        raise InvalidInput(f"{resolution.oid} is a {row.kind}. A mention resolves to an entity.")
    return row


def _draft(tx: Transaction, element: NewElement, earlier: Sequence[Row]) -> Row:
    concept = names.check_label("concept", element.concept)
    if element.kind == "entity":
        return graph.entity(concept, names.check_title(element.title or ""))
    if element.ends is None:
        raise InvalidInput("A relationship needs `ends`: two oids, or positions earlier in the list.")
    if any(isinstance(end, int) and not 0 <= end < len(earlier) for end in element.ends):
        raise InvalidInput(
            "A number in `ends` must be the position, from 0, of an element earlier in the list."
        )
    start, end = (
        earlier[end] if isinstance(end, int) else element_named(tx.sql, end) for end in element.ends
    )
    if "relationship" in (start.kind, end.kind):
        raise InvalidInput("A relationship cannot be the end of another. Relate files and entities.")
    return graph.relationship(concept, start.oid, end.oid)


def _mentions(sql: Sql, condition: str, *values: Any) -> list[Mention]:
    rows = sql.rows(
        f"SELECT id, oid, start_at, end_at, concept, title, score, writer, entity, by_person "
        f"FROM mentions WHERE {condition}",
        *values,
    )
    return [
        Mention(
            as_hex(key),
            as_hex(oid),
            start,
            end,
            concept,
            title,
            score,
            writer,
            entity and as_hex(entity),
            "person" if by_person else "worker" if entity else None,
        )
        for key, oid, start, end, concept, title, score, writer, entity, by_person in rows
    ]
