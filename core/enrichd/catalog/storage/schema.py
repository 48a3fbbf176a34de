"""Brings a database up to this release's format."""

from pathlib import Path

from enrichd.catalog.storage.database import Database
from enrichd.catalog.storage.sql import Sql
from enrichd.errors import Conflict

MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x6D696772  # "migr"


def formats() -> list[str]:
    """The formats that this release knows, oldest first. A migration's file name starts with its revision."""
    return sorted(file.name.partition("_")[0] for file in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def stored_format(sql: Sql) -> str | None:
    exists = (
        "SELECT to_regclass('alembic_version')"
        if sql.postgres
        else "SELECT name FROM sqlite_master WHERE name = 'alembic_version'"
    )
    return sql.value("SELECT version_num FROM alembic_version") if sql.value(exists) else None


def migrate(database: Database) -> None:
    with database.read() as sql:
        stored = stored_format(sql)
    known = formats()
    if stored == known[-1]:
        return
    if stored is not None and stored not in known:
        raise Conflict(
            f"The catalog has format {stored}, from a newer enrichd; this one reads up to {known[-1]}. "
            "Upgrade enrichd, or restore a backup that this version made."
        )
    # Alembic is slow to import, and seldom needed.
    from alembic import command
    from alembic.config import Config

    with database.engine.connect() as connection:
        if database.postgres:
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        else:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
        connection.exec_driver_sql("COMMIT")
