"""Where a catalog keeps things, and a way in that does not disturb one that is running."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from enrichd.blobs import BlobStore
from enrichd.catalog import BLOB_FOLDER, DATABASE_FILE
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage import schema
from enrichd.catalog.storage.database import Database
from enrichd.errors import Conflict, NotFound


@dataclass(frozen=True)
class Site:
    data: Path
    database_url: str | None = field(default=None, repr=False)
    blobs_url: str | None = None

    @classmethod
    def from_environment(cls, data: Path) -> Self:
        return cls(data, os.getenv("ENRICHD_DATABASE_URL"), os.getenv("ENRICHD_BLOBS_URL"))

    def database(self) -> Database:
        return Database(self.database_url or self.data.absolute() / DATABASE_FILE)

    def blobs(self) -> BlobStore:
        return BlobStore(self.blobs_url or str(self.data / BLOB_FOLDER))

    @contextmanager
    def visited(self) -> Iterator[Database]:
        """An existing catalog's database. It takes no lock, and neither makes nor migrates anything."""
        place = "the database that is named" if self.database_url else self.data
        absent = NotFound(
            f"There is no catalog in {place}. Name yours with ENRICHD_DATA or ENRICHD_DATABASE_URL."
        )
        if not self.database_url and not (self.data / DATABASE_FILE).is_file():
            raise absent
        with closing(self.database()) as database:
            with database.read() as sql:
                stored = schema.stored_format(sql)
            if stored is None:
                raise absent
            if stored != schema.formats()[-1]:
                raise Conflict(
                    f"The catalog has format {stored}, from an older enrichd. Use that version, "
                    "or start this one once to upgrade it."
                )
            yield database

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        with self.visited() as database:
            yield Ledger(database, self.blobs())
