"""Connections and transactions. Writes run one at a time on either database, so they commit in clock order."""

import fcntl
import os
import secrets
import sqlite3
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from enrichd.catalog.storage.sql import Sql
from enrichd.errors import InvalidInput, TooLarge, Unavailable

_SQLITE_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 67108864;
"""
# Task tables swing between empty and huge faster than statistics follow, and every hot query has its index.
# A replica that freezes while it holds the write lock must not stop the others for long.
# A server's own defaults must not weaken a commit, cut an erasure short or change how writers wait.
_POSTGRES_SETTINGS = """
    SET enable_seqscan = off;
    SET jit = off;
    SET client_min_messages = warning;
    SET idle_in_transaction_session_timeout = '30s';
    SET statement_timeout = 0;
    SET lock_timeout = 0;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
"""
_POSTGRES_LINK = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15000,
}
_WRITER_CACHE_KIB = 16 * 1024
# Advisory locks belong to a database, and each schema in it may hold a catalog.
_DISPATCH_LOCK = f"{0x656E7269}, hashtext(current_schema())"
_BACKUP_LOCK = f"{0x656E7262}, hashtext(current_schema())"
_READ_ONLY = "25006"  # The SQLSTATE of a write to a server that a failover has demoted.
_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

# The driver searches at length for a way to adapt each None, unless it is given one. This one changes nothing.
sqlite3.register_adapter(type(None), {None: None}.get)


class Database:
    def __init__(self, location: str | Path) -> None:
        """`location` is a PostgreSQL URL or an SQLite file."""
        self.postgres = isinstance(location, str)
        self._backup_lock = Path(f"{location}-backup")
        self._name = secrets.token_hex(8)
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
        self._driver = self.engine.dialect.loaded_dbapi
        self._write_lock = threading.Lock()
        self._writer: Any = None
        self._file: int | None = None
        self._leader: Any = None

    @contextmanager
    def read(self) -> Iterator[Sql]:
        """One consistent snapshot."""
        begin = _SNAPSHOT if self.postgres else "BEGIN"
        with self._pooled() as connection, self._transaction(connection, begin) as sql:
            yield sql

    @contextmanager
    def write(self) -> Iterator[Sql]:
        begin = f"BEGIN; NOTIFY enrichd, '{self._name}'" if self.postgres else "BEGIN IMMEDIATE"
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

    def raw_file(self) -> int:
        """A descriptor of the SQLite file. Closing one drops all of a process's locks, so it lasts until `close`."""
        if self._file is None:
            self._file = os.open(str(self.engine.url.database), os.O_RDWR)
        return self._file

    @contextmanager
    def long_read(self) -> Iterator[Sql]:
        """A snapshot that may stay open for as long as it is needed."""
        if not self.postgres:
            with self.read() as sql:
                yield sql
            return
        with self._own_session() as connection, self._transaction(connection, _SNAPSHOT) as sql:
            yield sql

    @contextmanager
    def read_for_backup(self) -> Iterator[Sql]:
        """A long snapshot during which `is_backing_up` is true in every process. A crash ends both."""
        if self.postgres:
            with self._own_session() as connection:
                connection.execute(f"SELECT pg_advisory_lock_shared({_BACKUP_LOCK})")
                with self._transaction(connection, _SNAPSHOT) as sql:
                    yield sql
        else:
            with self._backup_lock.open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)
                with self.read() as sql:
                    yield sql

    def is_backing_up(self) -> bool:
        if self.postgres:
            with self.unlocked() as sql:
                return not sql.value(f"SELECT pg_try_advisory_xact_lock({_BACKUP_LOCK})")
        try:
            with suppress(FileNotFoundError), self._backup_lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def commits_elsewhere(self, seconds: float) -> Generator[bool, None, None]:
        """Yields True once it listens and whenever another replica has committed, and else False after `seconds`."""
        with self._own_session() as connection:
            connection.execute("LISTEN enrichd")
            yield True
            while True:
                notices = list(connection.notifies(timeout=seconds, stop_after=1))
                yield any(notice.payload != self._name for notice in notices)

    def leads(self) -> bool:
        """Whether this replica is the one that dispatches. It stays so while its session lives."""
        if not self.postgres:
            return True
        try:
            self._leader = self._leader or self.engine.raw_connection()
            sql = Sql(self._leader.driver_connection, postgres=True)
            sql.run("SET idle_session_timeout = '15s'")  # A frozen leader gives way.
            if sql.value("SELECT pg_is_in_recovery()"):
                raise Unavailable("The server is a standby.")
            return bool(sql.value(f"SELECT pg_try_advisory_lock({_DISPATCH_LOCK})"))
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
        if self._file is not None:
            os.close(self._file)
            self._file = None

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the driver's errors about the database's state into ours. Those about a statement are bugs."""
        try:
            yield
        except (self._driver.Error, SQLAlchemyError) as wrapped:
            error = getattr(wrapped, "orig", None) or wrapped
            if _state_of(error).startswith("54"):  # Trying again would never help.
                raise TooLarge(f"The database cannot hold this: {_first_line(error)}. Shorten it.") from error
            if _state_of(error) in ("42501", "3F000"):
                raise Unavailable(
                    f"The database refused: {_first_line(error)}. Make enrichd's user the owner of its schema."
                ) from error
            if type(error) is sqlite3.DatabaseError:
                raise Unavailable(f"The catalog's file is damaged: {error}. Restore a backup.") from error
            if isinstance(error, self._driver.OperationalError | SQLAlchemyError):
                raise _unavailable(error) from error
            raise

    def _configure(self, connection: Any, _: Any) -> None:
        if self.postgres:
            if connection.info.server_version < 140000:
                raise InvalidInput("enrichd needs PostgreSQL 14 or later. Upgrade the server.")
            connection.execute(_POSTGRES_SETTINGS)
        elif sqlite3.sqlite_version_info < (3, 35):
            raise InvalidInput(
                f"enrichd needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. Use a newer one."
            )
        else:
            connection.executescript(_SQLITE_SETTINGS)

    @contextmanager
    def _turn(self) -> Iterator[Any]:
        with self._write_lock:
            if self.postgres:
                with self._pooled() as connection:
                    yield connection
                return
            with self.explained():
                if self._writer is None:
                    self._writer = self.engine.raw_connection()
                    self._writer.driver_connection.execute(f"PRAGMA cache_size = -{_WRITER_CACHE_KIB}")
                yield self._writer.driver_connection

    @contextmanager
    def _pooled(self) -> Iterator[Any]:
        with self.explained():
            pooled = self.engine.raw_connection()
            try:
                yield pooled.driver_connection
            except self._driver.Error as error:
                if getattr(pooled.driver_connection, "closed", False) or _state_of(error) == _READ_ONLY:
                    pooled.invalidate()
                    raise _unavailable(error) from error
                raise
            finally:
                pooled.close()

    @contextmanager
    def _own_session(self) -> Iterator[Any]:
        """A PostgreSQL connection that may idle, and whose locks and settings end with it."""
        with self.explained():
            pooled = self.engine.raw_connection()
            try:
                assert pooled.driver_connection
                pooled.driver_connection.execute("SET idle_in_transaction_session_timeout = 0")
                yield pooled.driver_connection
            finally:
                pooled.invalidate()

    @contextmanager
    def _transaction(self, connection: Any, begin: str) -> Iterator[Sql]:
        try:
            connection.execute(begin)
            sql = Sql(connection, self.postgres)
            yield sql
            sql.flush()
            connection.execute("COMMIT")
        except BaseException:
            with suppress(self._driver.Error):
                connection.rollback()
            raise


def _state_of(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or ""


def _unavailable(error: BaseException) -> Unavailable:
    return Unavailable(
        f"The database failed: {_first_line(error)}. Check its space and that it is reachable."
    )


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0].rstrip(".")  # Later lines quote rows.
