"""Entities, relationships and mentions."""

import hashlib
from collections.abc import Collection, Sequence

import msgspec

from enrichd.catalog import terms
from enrichd.catalog.storage.rows import PERSON, Row, TaskRow, elements_by_oid, elements_where
from enrichd.catalog.storage.sql import insert_into
from enrichd.catalog.writes import index, notices
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.wire.tasks import MentionOutput

INSERT_ELEMENT = insert_into("elements", Row.__struct_fields__)
_INSERT_MENTION = insert_into(
    "mentions",
    ("id", "oid", "task", "writer", "start_at", "end_at", "concept", "title", "score", "entity", "by_person"),
)


def entity(concept: str, title: str) -> Row:
    """An entity that is yet to be found or made. Its title counts without case, width or extra spaces."""
    title = " ".join(title.split())
    identity = _identity("entity", concept, terms.normalised(title).casefold())
    return Row(0, 0, 0, "entity", concept, title=title, identity=identity)


def relationship(concept: str, start: int, end: int) -> Row:
    identity = _identity("relationship", concept, f"{start} {end}")
    return Row(0, 0, 0, "relationship", concept, identity=identity, start_oid=start, end_oid=end)


def _identity(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()


def find_or_make(tx: Transaction, drafts: Sequence[Row], cause: Cause, makers: str = "") -> list[Row]:
    if not drafts:
        return []
    known = {
        row.identity: row for row in elements_where(tx.sql, "identity IN ?", [row.identity for row in drafts])
    }
    for row in drafts:
        if known.setdefault(row.identity, row) is row:
            row.oid = row.tstamp = row.root = tx.tick()
            row.maker, row.makers, row.batch = cause.writer, makers, cause.batch
            tx.sql.later(INSERT_ELEMENT, msgspec.structs.astuple(row))
            index.add(tx, row, index.TITLE, row.title or "")
            notices.created(tx, row, cause)
    return [known[row.identity] for row in drafts]


def claim(tx: Transaction, oids: Collection[int], task: TaskRow | None = None) -> None:
    """Records that a task, or else a person, names these. A task's earlier claims lapse."""
    if task and task.wrote:
        tx.unreferenced.update(tx.sql.column("DELETE FROM claims WHERE task = ? RETURNING oid", task.id))
    for oid in oids:
        tx.sql.later(
            "INSERT INTO claims (oid, task, claimant) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (oid, task.id, task.oid) if task else (oid, PERSON, PERSON),
        )


def replace_mentions(
    tx: Transaction, task: TaskRow, outputs: Sequence[MentionOutput], entities: Sequence[Row]
) -> None:
    """A mention that is found again keeps its id. One that a person resolved stays as it is."""
    ids: dict[tuple[int, int, str], int] = {}
    resolved: set[tuple[int, int]] = set()
    relinked = any(output.entity is not None for output in outputs)
    if task.wrote:
        condition = "FROM mentions WHERE oid = ? AND task = ?"
        for mention, start, end, concept, oid, by_person in tx.sql.rows(
            f"SELECT id, start_at, end_at, concept, entity, by_person {condition}", task.oid, task.id
        ):
            if by_person:
                resolved.add((start, end))
            else:
                ids[start, end, concept] = mention
                relinked |= oid is not None
        if ids:
            tx.sql.run(f"DELETE {condition} AND by_person = 0", task.oid, task.id)
    for span, output in {(m.start, m.end, m.concept): m for m in outputs}.items():
        if span[:2] not in resolved:
            oid = None if output.entity is None else entities[output.entity].oid
            mention = ids.get(span) or tx.tick()
            tx.sql.later(
                _INSERT_MENTION,
                (mention, task.oid, task.id, task.worker, *span, output.title, output.score, oid, 0),
            )
    if relinked:
        index_resolutions(tx, [task.oid])


def drop_mentions(tx: Transaction, oids: Collection[int], task_ids: list[int] | None = None) -> None:
    """Removes the texts' mentions: all of them, or those that some tasks made."""
    condition, values = ("oid IN ?", ()) if task_ids is None else ("oid IN ? AND task IN ?", (task_ids,))
    dropped = tx.sql.rows(
        f"DELETE FROM mentions WHERE {condition} RETURNING oid, entity", list(oids), *values
    )
    tx.unreferenced.update(named for _, named in dropped if named)
    index_resolutions(tx, {text for text, named in dropped if named} - tx.removed)


def unresolve(tx: Transaction, entities: list[int]) -> None:
    if entities:
        texts = tx.sql.column(
            "UPDATE mentions SET entity = NULL, by_person = 0 WHERE entity IN ? RETURNING oid", entities
        )
        index_resolutions(tx, set(texts) - tx.removed)


def index_resolutions(tx: Transaction, texts: Collection[int]) -> None:
    """Makes a text findable by the titles of the entities that its mentions mean."""
    for row in elements_by_oid(tx.sql, texts).values():
        index.remove(tx, [row.oid], index.ENTITIES)
        titles = tx.sql.column(
            "SELECT title FROM elements WHERE oid IN (SELECT entity FROM mentions WHERE oid = ?)", row.oid
        )
        index.add(tx, row, index.ENTITIES, ", ".join(titles))
