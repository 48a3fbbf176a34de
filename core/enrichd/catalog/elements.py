"""The desk for reading elements: one by one, by folder, and along their lineage."""

from collections.abc import Iterable, Sequence

import msgspec

from enrichd import names
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.lineage import WITH_TREE
from enrichd.catalog.storage.rows import (
    Row,
    as_hex,
    element_at,
    element_named,
    elements_by_oid,
    elements_where,
    parse_cursor,
    parse_tick,
)
from enrichd.catalog.storage.sql import Sql, starting_with
from enrichd.catalog.views import paged, thumbnails, views
from enrichd.wire import Page
from enrichd.wire.elements import Element, ElementDetail, Written
from enrichd.wire.search import Hit, Listing, Summary

_ORIGINS = {"Original": "parent IS NULL", "Derived": "parent IS NOT NULL"}
_UNDER = "path >= ? AND path < ?"
# A text of its own, or one of a file derived from it, such as a video's sound track.
_HAS_TEXT = """EXISTS (
    SELECT 1 FROM elements d WHERE d.parent = e.oid AND (
        (d.mime_type = 'text/plain' AND d.size > 0)
        OR EXISTS (SELECT 1 FROM elements t WHERE t.parent = d.oid AND t.mime_type = 'text/plain' AND t.size > 0)
    )
)"""


class Elements:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, oid: str) -> ElementDetail:
        with self._ledger.read() as sql:
            return _detail(sql, element_named(sql, oid))

    def at(self, path: str) -> ElementDetail:
        with self._ledger.read() as sql:
            return _detail(sql, element_at(sql, names.check_path(path)))

    def several(self, oids: Iterable[str]) -> dict[str, Hit]:
        """Those of the elements that exist, with their thumbnails."""
        with self._ledger.read() as sql:
            rows = elements_by_oid(sql, {parse_tick(oid, "oid") for oid in oids})
            return {hit.oid: hit for hit in hits_of(sql, [*rows.values()])}

    def list(
        self,
        *,
        path: str | None = None,
        prefix: str | None = None,
        kind: str | None = None,
        concept: str | None = None,
        origin: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[Element]:
        """With a prefix, files in the order of their paths; otherwise elements in the order they came."""
        exact = {"path": path, "kind": kind, "concept": concept}
        conditions = [f"{column} = ?" for column, value in exact.items() if value is not None]
        values: tuple[object, ...] = tuple(value for value in exact.values() if value is not None)
        if origin in _ORIGINS:
            conditions.append(_ORIGINS[origin])
        if prefix:
            low, high = starting_with(prefix)
            conditions.append(f"{_UNDER} AND path != ? ORDER BY path")
            values += max(low, after or ""), high, after or ""
        else:
            conditions.append("oid > ? ORDER BY oid")
            values += (parse_cursor(after),)
        with self._ledger.read() as sql:
            rows = elements_where(sql, f"{' AND '.join(conditions)} LIMIT ?", *values, limit + 1)
            return paged(views(sql, Element, rows), limit, lambda last: last.path if prefix else last.oid)

    def descendants(self, oid: str, *, after: str | None = None, limit: int = 1000) -> Page[Element]:
        cursor = parse_cursor(after)
        with self._ledger.read() as sql:
            source = element_named(sql, oid).oid
            oids = sql.column(
                f"{WITH_TREE} SELECT oid FROM tree WHERE oid != ? AND oid > ? ORDER BY oid LIMIT ?",
                *([source], source, cursor, limit + 1),
            )
            rows = elements_where(sql, "oid IN ? ORDER BY oid", oids)
            return paged(views(sql, Element, rows), limit, lambda last: last.oid)

    def lineage(self, oid: str) -> Page[Element]:
        """The way back up: the source first and the original last."""
        with self._ledger.read() as sql:
            chain = [element_named(sql, oid)]
            while parent := chain[-1].parent:
                chain.append(elements_by_oid(sql, [parent])[parent])
            return Page(views(sql, Element, chain[1:]))

    def folder(self, path: str, *, after: str | None = None, limit: int = 100) -> Listing:
        """A folder's subfolders and originals. Each subfolder costs one step in the index, whatever it holds."""
        prefix = f"{path.rstrip('/')}/"
        low, high = starting_with(prefix)
        position = max(low, after or "")
        folders, rows = [], []
        with self._ledger.read() as sql:
            for _ in range(limit):
                found = elements_where(
                    sql, f"{_UNDER} AND parent IS NULL ORDER BY path LIMIT 1", position, high
                )
                if not found:
                    position = ""
                    break
                name, slash, _ = (found[0].path or "").removeprefix(prefix).partition("/")
                if slash:
                    folders.append(prefix + name)
                else:
                    rows += found
                position = prefix + name + ("0" if slash else "\x01")  # "0" is the character after "/".
            return Listing(folders, hits_of(sql, rows), position or None)

    def summary(self, prefix: str = "/") -> Summary:
        bounds = starting_with(prefix or "/")
        with self._ledger.read() as sql:
            originals = sql.rows(
                f"SELECT mime_type, count(*), sum(size), sum(CASE WHEN {_HAS_TEXT} THEN 0 ELSE 1 END) "
                f"FROM elements e WHERE {_UNDER} AND parent IS NULL GROUP BY 1 ORDER BY 2 DESC",
                *bounds,
            )
            derived = sql.rows(
                f"SELECT dtype, count(*) FROM elements WHERE {_UNDER} AND parent IS NOT NULL "
                "GROUP BY 1 ORDER BY 2 DESC",
                *bounds,
            )
        return Summary(
            originals=sum(count for _, count, _, _ in originals),
            bytes=sum(int(size) for _, _, size, _ in originals),
            by_type={mime_type: count for mime_type, count, _, _ in originals},
            by_dtype=dict(derived),
            without_text={mime_type: int(silent) for mime_type, _, _, silent in originals if silent},
        )


def hits_of(sql: Sql, rows: Sequence[Row]) -> list[Hit]:
    """The elements' views, with their thumbnails."""
    hits, pictures = views(sql, Hit, rows), thumbnails(sql, (row.oid for row in rows))
    for row, hit in zip(rows, hits, strict=True):
        hit.thumbnail = pictures.get(row.oid)
    return hits


def _detail(sql: Sql, row: Row) -> ElementDetail:
    (detail,) = views(sql, ElementDetail, [row])
    detail.source, detail.preview, detail.maker = row.source, bool(row.preview), row.maker
    for dtype, oid in sql.rows(
        "SELECT dtype, oid FROM elements WHERE parent = ? ORDER BY dtype, ordinal, oid", row.oid
    ):
        detail.derivatives.setdefault(dtype, []).append(as_hex(oid))
    detail.written = [
        Written(name, msgspec.json.decode(value), writer)
        for name, value, writer in sql.rows(
            "SELECT name, value, writer FROM properties WHERE oid = ? ORDER BY name, task", row.oid
        )
    ]
    return detail
