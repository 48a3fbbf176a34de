"""Brings a database up to this release's format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from enrichd.catalog.storage.database import Database
from enrichd.catalog.storage.sql import Sql
from enrichd.errors import Conflict, InvalidInput, Unavailable

MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x6D696772  # "migr"


def formats() -> list[str]:
    """The formats that this release knows, oldest first. A migration's file name starts with its revision."""
    return sorted(file.name.partition("_")[0] for file in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def stored_format(sql: Sql) -> str | None:
    """None for a new database. One from a newer release is refused."""
    stored = sql.value("SELECT version_num FROM alembic_version") if columns(sql, "alembic_version") else None
    if stored is not None and stored not in formats():
        raise Conflict(
            f"The catalog has format {stored}, from a newer enrichd; this one reads up to {formats()[-1]}. "
            "Upgrade enrichd, or restore a backup that this version made."
        )
    return str(stored) if stored else None


def check_not_overtaken(sql: Sql) -> None:
    """For a replica that was running when a newer one migrated the database."""
    try:
        stored_format(sql)
    except Conflict as error:  # Workers then keep their outcomes for a newer replica.
        raise Unavailable(str(error)) from None


def columns(sql: Sql, table: str) -> list[str]:
    """A table's stored columns, without those that the database computes. A missing table has none."""
    if sql.postgres:
        return sql.column(
            "SELECT a.attname FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid "
            "JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relname = ? AND n.nspname = current_schema() "
            "AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '' ORDER BY a.attnum",
            table,
        )
    return sql.column("SELECT name FROM pragma_table_info(?) ORDER BY cid", table)


def migrate(database: Database) -> None:
    with database.read() as sql:
        if stored_format(sql) == formats()[-1]:
            return
    with altering(database) as (sql, upgrade):
        if (stored := stored_format(sql)) != formats()[-1]:  # Another replica may have come first.
            if stored:  # Older replicas wait for this row, and then see that they must stop.
                sql.run("UPDATE meta SET roster = roster + 1")
            upgrade(formats()[-1])


@contextmanager
def altering(database: Database) -> Iterator[tuple[Sql, Callable[[str], None]]]:
    """One transaction, under the migrations' lock, and a function that brings it up to a format."""
    # Alembic is slow to import, and seldom needed.
    from alembic import command
    from alembic.config import Config

    with database.explained(), database.engine.connect() as connection:
        sql = Sql(connection.connection.driver_connection, database.postgres)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))

        def upgrade(to: str) -> None:
            sql.flush()
            command.upgrade(config, to)

        try:
            # Through SQLAlchemy, so that Alembic sees a transaction that is not its own to commit.
            connection.exec_driver_sql("BEGIN" if sql.postgres else "BEGIN IMMEDIATE")
            if sql.postgres:
                _lock(sql)
            yield sql, upgrade
            sql.flush()
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            connection.invalidate()  # Closing it undoes the transaction, in whatever state it is.
            raise


def _lock(sql: Sql) -> None:
    if (encoding := sql.value("SELECT current_setting('server_encoding')::text")) != "UTF8":
        raise InvalidInput(
            f"The database's encoding is {encoding!r}, which cannot hold every name. Create one with ENCODING 'UTF8'."
        )
    sql.run("SET LOCAL idle_in_transaction_session_timeout = '10min'")
    sql.run(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK}, hashtext(current_schema()))")
