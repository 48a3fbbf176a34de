"""One way to run the same SQL on SQLite and PostgreSQL.

Statements are written with `?` for a value and `IN ?` for a list, and go straight to the driver: building
them through SQLAlchemy's expressions costs more than running them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from operator import iconcat
from typing import Any, TypeVar

import msgspec

R = TypeVar("R", bound=msgspec.Struct)

EACH_KEY_ONCE = "/* each key once */ "  # Starts an upsert whose held rows never repeat a key.
_ROWS_A_STATEMENT = 32
_VALUES = re.compile(r"(?<=VALUES )\([?, ]+\)")


class Sql:
    """The statements of one transaction."""

    def __init__(self, connection: Any, postgres: bool) -> None:
        self.postgres = postgres
        self._cursor = connection.cursor()
        self._later: defaultdict[str, list[Sequence[Any]]] = defaultdict(list)

    def rows(self, statement: str, *values: Any) -> list[Any]:
        self.run(statement, *values)
        rows: list[Any] = self._cursor.fetchall()
        return rows

    def records(self, kind: type[R], statement: str, *values: Any) -> list[R]:
        """Rows as structs, for the task loop's wide results.

        Python's SQLite driver gives up the GIL for each column that it reads. One JSON value costs it once.
        """
        if self.postgres:
            return [kind(*row) for row in self.rows(statement, *values)]
        packed, decoder = _packing(kind, statement)
        records: list[R] = decoder.decode(self.value(packed, *values))
        return records

    def row(self, statement: str, *values: Any) -> Any:
        """The first row, or None."""
        return next(iter(self.rows(statement, *values)), None)

    def column(self, statement: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(statement, *values)]

    def value(self, statement: str, *values: Any) -> Any:
        return next(iter(self.column(statement, *values)), None)

    def run(self, statement: str, *values: Any) -> int:
        """Returns the number of rows changed."""
        self.flush()
        self._cursor.execute(_translated(statement, self.postgres), [self._bound(value) for value in values])
        count: int = self._cursor.rowcount
        return count

    def later(self, statement: str, values: Sequence[Any]) -> None:
        """Holds a write back, to run it with others like it before the next statement.

        Different held statements run in the order of their first use, so they must not undo each other.
        """
        self._later[statement].append(values)

    def flush(self) -> None:
        held, self._later = self._later, defaultdict(list)
        for statement, rows in held.items():
            whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
            if whole and (widened := _widened(statement, self.postgres)):
                starts = range(0, whole, _ROWS_A_STATEMENT)
                groups: Iterator[list[Any]] = (
                    reduce(iconcat, rows[start : start + _ROWS_A_STATEMENT], []) for start in starts
                )
                self._cursor.executemany(widened, groups)
                rows = rows[whole:]
            if rows:
                self._cursor.executemany(_translated(statement, self.postgres), rows)

    def _bound(self, value: Any) -> Any:
        if not isinstance(value, list | set | dict):
            return value
        return list(value) if self.postgres else msgspec.json.encode(list(value)).decode()


@lru_cache(maxsize=1024)
def _translated(statement: str, postgres: bool) -> str:
    if postgres:
        return statement.replace("%", "%%").replace(" IN ?", " = ANY(?)").replace("?", "%s")
    return statement.replace(" IN ?", " IN (SELECT value FROM json_each(?))")


@lru_cache(maxsize=1024)
def _packing(kind: Any, statement: str) -> tuple[str, msgspec.json.Decoder[Any]]:
    columns = ", ".join(f"c{number}" for number in range(len(kind.__struct_fields__)))
    packed = f"WITH r({columns}) AS ({statement}) SELECT json_group_array(json_array({columns})) FROM r"
    return packed, msgspec.json.Decoder(list[kind])


@lru_cache(maxsize=256)
def _widened(statement: str, postgres: bool) -> str | None:
    """An INSERT for many rows at once, where that is both allowed and faster."""
    row = _VALUES.search(statement)
    # PostgreSQL lets a statement update a row only once, and FTS5 writes a segment for each such statement.
    repeats = "DO UPDATE" in statement and not statement.startswith(EACH_KEY_ONCE)
    if not row or (repeats if postgres else "passage_terms" in statement):
        return None
    return _translated(statement.replace(row[0], ", ".join([row[0]] * _ROWS_A_STATEMENT)), postgres)


def insert_into(table: str, columns: Sequence[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def starting_with(prefix: str) -> tuple[str, str]:
    """Bounds for `path >= ? AND path < ?`, which uses the index and needs no escaping."""
    return prefix, prefix + "\U0010ffff"


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
