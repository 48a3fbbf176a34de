"""The full-text index: FTS5 on SQLite, a GIN index on PostgreSQL. Both hold terms that are already folded."""

import re
from typing import Any

from enrichd.catalog.storage.sql import Sql

NAME_MARK = " | "  # Stands between a path's folder and its name. Both indexes read it as a space.
_LEADING = 2000
_SEVERAL_LEXEMES = re.compile(" |^[0-9]+e")  # PostgreSQL reads 12e45abc as a number and a word.


def add(sql: Sql, passage: int, oid: int, root: int, field: str, terms: str, text: str) -> None:
    sql.later(
        "INSERT INTO passages (id, oid, root, field, terms, text) VALUES (?, ?, ?, ?, ?, ?)",
        (passage, oid, root, field, terms, text),
    )
    if not sql.postgres:
        sql.later("INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)", (passage, terms))


def remove(sql: Sql, condition: str, *values: Any) -> None:
    if not sql.postgres:
        sql.run(
            "INSERT INTO passage_terms (passage_terms, rowid, terms) "
            f"SELECT 'delete', id, terms FROM passages WHERE {condition} ORDER BY id",
            *values,
        )
    sql.run(f"DELETE FROM passages WHERE {condition}", *values)


def matching(sql: Sql, phrase: str, among: list[int] | None, *, scored: bool) -> tuple[str, list[Any]]:
    """A query for the `id`, `oid`, `root`, `field` and `score` of each passage with a phrase, and its values."""
    select = "SELECT p.id AS id, p.oid AS oid, p.root AS root, p.field AS field"
    if sql.postgres:
        score, key, values = "ts_rank(p.vector, query, 1)", "p.id", [phrase]
        source = "passages p, plainto_tsquery('simple', ?) query WHERE p.vector @@ query"
        # A vector keeps only 256 positions of each lexeme, so the text has to tell their order.
        if _SEVERAL_LEXEMES.search(phrase):
            source += " AND p.terms ~ ?"
            values.append(f"(^| ){phrase.replace(' ', '[ |]+')}( |$)")
    else:
        # The plus makes it one pass with a filter. Seeking each rowid would count the phrase anew for each score.
        score, key, values = "-rank", f"{'+' * scored}passage_terms.rowid", [f'"{phrase}"']
        source = (
            "passage_terms CROSS JOIN passages p ON p.id = passage_terms.rowid WHERE passage_terms MATCH ?"
        )
    query = f"{select}, {f'{score} * {_weight(sql)}' if scored else 0} AS score FROM {source}"
    values = [phrase.rpartition(" ")[2], *values] if scored else values
    return (query, values) if among is None else (f"{query} AND {key} IN ?", [*values, among])


def leading(sql: Sql, phrase: str) -> tuple[str, list[Any]] | None:
    """A query for the `root` and `score` of some passages that beat all others, without reading those others.

    For a word that is in most files, reading each passage costs more than scoring it.
    """
    if sql.postgres:
        return None
    return (
        "WITH top AS MATERIALIZED (SELECT rowid AS id, -bm25(passage_terms) AS raw FROM passage_terms "
        f"WHERE passage_terms MATCH ? ORDER BY raw DESC LIMIT {_LEADING}) "
        f"SELECT p.root AS root, raw * {_weight(sql)} AS score FROM top CROSS JOIN passages p ON p.id = top.id "
        f"WHERE score > (SELECT CASE WHEN count(*) < {_LEADING} THEN -1 ELSE min(raw) END FROM top)"
    ), [f'"{phrase}"', phrase.rpartition(" ")[2]]


def _weight(sql: Sql) -> str:
    """A folder's name is shared by all that is in it, and says little about any one file. Binds the last word."""
    find = "strpos" if sql.postgres else "instr"
    in_name = f"{find}(substr(p.terms, {find}(p.terms, '{NAME_MARK}')), ?) > 0"
    return f"CASE WHEN p.field != 'path' THEN 1 WHEN {in_name} THEN 1 ELSE 0.01 END"
