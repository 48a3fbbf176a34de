"""The only holder of truth, and the only code that touches SQL.

`Catalog` is a row of desks, one for each kind of request. Their methods block and are safe in any thread.
`service.running` adds what goes on by itself: dispatch and chores.
"""

import os
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from enrichd.blobs import BlobStore
from enrichd.catalog.batches import Batches
from enrichd.catalog.elements import Elements
from enrichd.catalog.erasures import Erasures
from enrichd.catalog.feed import Feed
from enrichd.catalog.files import Files
from enrichd.catalog.graph import Graph
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.search import Search
from enrichd.catalog.storage.database import Database
from enrichd.catalog.storage.schema import migrate
from enrichd.catalog.tasks import Tasks
from enrichd.catalog.work import WorkDesk
from enrichd.catalog.workers import Workers
from enrichd.errors import Conflict, InvalidInput
from enrichd.scan import DATA_FOLDER_MARKER

DATABASE_FILE = "catalog.db"
BLOB_FOLDER = "blobs"


class Catalog:
    def __init__(self, data: Path, *, database_url: str | None = None, blobs_url: str | None = None) -> None:
        self.data = data = data.absolute()
        self._lock = claim(data, exclusive=not database_url)
        try:
            database = Database(database_url or data / DATABASE_FILE)
            migrate(database)
            self.blobs = BlobStore(blobs_url or str(data / BLOB_FOLDER))
        except BaseException:
            self._lock.release()
            raise
        self.ledger = ledger = Ledger(database, self.blobs)
        self.files = Files(ledger)
        self.elements = Elements(ledger)
        self.graph = Graph(ledger)
        self.search = Search(ledger)
        self.feed = Feed(ledger)
        self.workers = Workers(ledger)
        self.batches = Batches(ledger)
        self.tasks = Tasks(ledger)
        self.erasures = Erasures(ledger)
        self.work = WorkDesk(ledger)

    @classmethod
    def from_environment(cls, data: Path) -> Self:
        """With the database in ENRICHD_DATABASE_URL and the store in ENRICHD_BLOBS_URL, if they are set."""
        return cls(
            data, database_url=os.getenv("ENRICHD_DATABASE_URL"), blobs_url=os.getenv("ENRICHD_BLOBS_URL")
        )

    def close(self) -> None:
        self.ledger.database.close()
        self._lock.release()


def claim(data: Path, *, exclusive: bool) -> FileLock:
    lock = FileLock(data / "lock", thread_local=False)
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (data / DATA_FOLDER_MARKER).exists():
            (data / DATA_FOLDER_MARKER).write_text("This is enrichd's data folder. Batches never scan it.\n")
        if exclusive:
            lock.acquire(timeout=1)
    except Timeout:
        raise Conflict(
            f"Another enrichd is using the data folder {data}. Wait for it to end, or name another in ENRICHD_DATA."
        ) from None
    except OSError as error:
        raise InvalidInput(
            f"The data folder {data} cannot be used: {error.strerror}. Name a writable one in ENRICHD_DATA."
        ) from None
    return lock
