"""Rewrites SQLite's full-text index in short steps, as deleted terms live on in its segments.

FTS5's own `optimize`, whole or as a negative `merge`, will not do. On 3.40 each one adds two levels to the
index, which reads as corrupt past 2,000. So the segments are gathered on a fixed level here, by editing the
structure record (see "FTS5 Data Structures" in SQLite's manual), and FTS5 merges them from there.
"""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import NamedTuple

from enrichd.catalog.storage.database import Database
from enrichd.catalog.storage.sql import Sql

_MERGE_PAGES = 500
_LAST_LEVEL = 32  # Far above any that merges reach by themselves.
_STRUCTURE_ROW = 10
_VARINT = re.compile(rb"[\x80-\xff]*[\x00-\x7f]")


class _Level(NamedTuple):
    merging: int
    segments: list[list[int]]
    """Each one's id, first page and last page, oldest first."""


class _Structure(NamedTuple):
    cookie: bytes
    pages_written: int
    levels: list[_Level]


def rewrite(database: Database) -> Iterator[None]:
    """Yields wherever other writers may take a turn."""
    while True:
        with database.write() as sql:
            if _gather(sql):
                more = _merge(sql)
                break
            # It takes two segments to merge. Writing a term and deleting it makes one.
            sql.run("INSERT INTO passage_terms (rowid, terms) VALUES (0, '0')")
            sql.run("INSERT INTO passage_terms (passage_terms, rowid, terms) VALUES ('delete', 0, '0')")
    while more:
        yield
        with database.write() as sql:
            more = _merge(sql)


def _gather(sql: Sql) -> bool:
    """Puts all segments on the last level, if there are several."""
    _command(sql, "usermerge", 2)  # With more, a few new segments on a lower level would halt the merge.
    _command(sql, "merge", 0)  # Makes this connection forget the structure.
    cookie, pages_written, levels = _read(sql)
    segments = [segment for level in reversed(levels) for segment in level.segments]
    if len(segments) < 2:
        return False
    _write(sql, _Structure(cookie, pages_written, [_Level(0, [])] * _LAST_LEVEL + [_Level(0, segments)]))
    return True


def _merge(sql: Sql) -> bool:
    """Returns whether the gathered segments need another step."""
    _command(sql, "merge", _MERGE_PAGES)
    return _read(sql).levels[_LAST_LEVEL].merging > 0


def _command(sql: Sql, name: str, argument: int) -> None:
    sql.run("INSERT INTO passage_terms (passage_terms, rank) VALUES (?, ?)", name, argument)


def _read(sql: Sql) -> _Structure:
    record = sql.value("SELECT block FROM passage_terms_data WHERE id = ?", _STRUCTURE_ROW)
    numbers = (
        reduce(lambda high, byte: high << 7 | byte & 0x7F, varint, 0) for varint in _VARINT.findall(record, 4)
    )
    level_count, _, pages_written = islice(numbers, 3)
    levels = []
    for _ in range(level_count):
        merging, count = islice(numbers, 2)
        levels.append(_Level(merging, [list(islice(numbers, 3)) for _ in range(count)]))
    return _Structure(record[:4], pages_written, levels)


def _write(sql: Sql, structure: _Structure) -> None:
    cookie, pages_written, levels = structure
    numbers = [len(levels), sum(len(level.segments) for level in levels), pages_written]
    for merging, segments in levels:
        numbers += merging, len(segments), *(number for segment in segments for number in segment)
    record = cookie + b"".join(map(_varint, numbers))
    sql.run("UPDATE passage_terms_data SET block = ? WHERE id = ?", record, _STRUCTURE_ROW)


def _varint(number: int) -> bytes:
    """Seven bits a byte, highest first. All but the last byte have their top bit set."""
    shifts = reversed(range(0, number.bit_length() or 1, 7))
    return bytes(number >> shift & 0x7F | (0x80 if shift else 0) for shift in shifts)
