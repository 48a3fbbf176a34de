"""Connections and transactions. Writes run one at a time on either database, so they commit in clock order."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from enrichd.catalog.storage.sql import Sql
from enrichd.errors import InvalidInput, Unavailable

_SQLITE_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 67108864;
"""
# Task tables swing between empty and huge faster than statistics follow, and every hot query has its index.
# A replica that freezes while it holds the write lock must not stop the others for long.
_POSTGRES_SETTINGS = """
    SET enable_seqscan = off;
    SET jit = off;
    SET client_min_messages = warning;
    SET idle_in_transaction_session_timeout = '30s';
"""
_POSTGRES_LINK = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15000,
}
_WRITER_CACHE_KIB = 48 * 1024
_DISPATCH_LOCK = 0x656E7269  # "enri"


class Database:
    def __init__(self, location: str | Path) -> None:
        """`location` is a PostgreSQL URL or an SQLite file."""
        self.postgres = isinstance(location, str)
        try:
            address = (
                make_url(location)
                if isinstance(location, str)
                else URL.create("sqlite", database=str(location))
            )
            if self.postgres and address.get_backend_name() not in ("postgres", "postgresql"):
                raise ArgumentError
            self.engine = create_engine(
                address.set(drivername="postgresql+psycopg") if self.postgres else address,
                connect_args=_POSTGRES_LINK if self.postgres else {"timeout": 30},
                isolation_level="AUTOCOMMIT",
                pool_size=8,
                max_overflow=24,
                pool_use_lifo=True,
                pool_pre_ping=self.postgres,
                hide_parameters=True,
            )
        except (ArgumentError, ValueError):
            raise InvalidInput(
                "ENRICHD_DATABASE_URL must look like postgresql://user:password@host/name."
            ) from None
        except ImportError:
            raise InvalidInput(
                "PostgreSQL needs its driver. Install enrichd with the extra [postgres]."
            ) from None
        event.listen(self.engine, "connect", self._configure)
        self._failures = (self.engine.dialect.loaded_dbapi.OperationalError, SQLAlchemyError)
        self._write_lock = threading.Lock()
        self._writer: Any = None
        self._leader: Any = None

    @contextmanager
    def read(self) -> Iterator[Sql]:
        """One consistent snapshot."""
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if self.postgres else "BEGIN"
        with self._pooled() as connection, self._transaction(connection, begin) as sql:
            yield sql

    @contextmanager
    def write(self) -> Iterator[Sql]:
        begin = "BEGIN" if self.postgres else "BEGIN IMMEDIATE"
        with self._turn() as connection, self._transaction(connection, begin) as sql:
            yield sql

    @contextmanager
    def read_between_writes(self) -> Iterator[Sql]:
        """A snapshot for the task loop. On SQLite it has the writer's warm cache, and no fight for the GIL."""
        if self.postgres:
            with self.read() as sql:
                yield sql
        else:
            with self._turn() as connection, self._transaction(connection, "BEGIN") as sql:
                yield sql

    @contextmanager
    def maintenance(self) -> Iterator[Sql]:
        """Statements that cannot run in a transaction, while this process writes nothing else."""
        with self._turn() as connection:
            yield Sql(connection, self.postgres)

    @contextmanager
    def unlocked(self) -> Iterator[Sql]:
        """Statements that cannot run in a transaction, and that writers need not wait for."""
        with self._pooled() as connection:
            yield Sql(connection, self.postgres)

    def leads(self) -> bool:
        """Whether this replica is the one that dispatches. It stays so while its session lives."""
        if not self.postgres:
            return True
        try:
            self._leader = self._leader or self.engine.raw_connection()
            sql = Sql(self._leader.driver_connection, postgres=True)
            sql.run("SET idle_session_timeout = '15s'")  # A frozen leader gives way.
            return bool(
                sql.value("SELECT pg_try_advisory_lock(?, hashtext(current_schema()))", _DISPATCH_LOCK)
            )
        except Exception:
            self.resign()
            return False

    def resign(self) -> None:
        leader, self._leader = self._leader, None
        if leader:
            leader.invalidate()

    def close(self) -> None:
        self.resign()
        with self._write_lock:
            if self._writer:
                self._writer.close()
                self._writer = None
        self.engine.dispose()

    def _configure(self, connection: Any, _: Any) -> None:
        if self.postgres:
            connection.execute(_POSTGRES_SETTINGS)
        else:
            connection.executescript(_SQLITE_SETTINGS)

    @contextmanager
    def _turn(self) -> Iterator[Any]:
        with self._write_lock:
            if self.postgres:
                with self._pooled() as connection:
                    yield connection
                return
            with self._as_unavailable():
                if self._writer is None:
                    self._writer = self.engine.raw_connection()
                    self._writer.driver_connection.execute(f"PRAGMA cache_size = -{_WRITER_CACHE_KIB}")
                yield self._writer.driver_connection

    @contextmanager
    def _pooled(self) -> Iterator[Any]:
        with self._as_unavailable():
            pooled = self.engine.raw_connection()
            try:
                yield pooled.driver_connection
            finally:
                if getattr(pooled.driver_connection, "closed", False):
                    pooled.invalidate()
                    raise Unavailable("The database closed the connection. Try again.")
                pooled.close()

    @contextmanager
    def _transaction(self, connection: Any, begin: str) -> Iterator[Sql]:
        connection.execute(begin)
        try:
            sql = Sql(connection, self.postgres)
            yield sql
            sql.flush()
            connection.execute("COMMIT")
        except BaseException:
            with suppress(*self._failures):
                connection.rollback()
            raise

    @contextmanager
    def _as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            cause = str(error).partition("\n")[0]
            raise Unavailable(
                f"The database failed: {cause}. Check its space and that it is reachable."
            ) from error
