"""A backup as it lies in a folder or under an S3 prefix.

enrichd-data.tag                  keeps batches out, and names the catalog
blobs/                            as in the blob store
tables/<taken>/<name>.jsonl.gz    a JSON array for each row, with bytes in base64
manifest.json                     written last: without it there is no backup
"""

import gzip
import hashlib
import io
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from enrichd.blobs import CHUNK_BYTES, BlobStore, Store
from enrichd.catalog.storage import schema
from enrichd.catalog.storage.rows import as_hex
from enrichd.errors import Conflict, InvalidInput, NotFound
from enrichd.scan import DATA_FOLDER_MARKER
from enrichd.wire import Message

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOBS, SPARED = "blobs", "spared"
"""Two lists that are kept like tables: the blobs in the backup, and the files that erasures left on purpose."""

_MANIFEST = "manifest.json"
_CALLED = "The backup's store"
_GZIP = 31  # zlib's number for that framing


class Stored(Message):
    columns: list[str]
    rows: int


class Manifest(Message):
    format: str
    catalog: str
    """The same for a catalog, its backups and all that is restored from them."""
    taken: int
    """When its snapshot was taken, as a tick."""
    erasures_only: bool
    tables: dict[str, Stored] = {}
    blob_bytes: int = 0
    damaged: list[str] = []
    """The files whose content was already missing or altered in the blob store."""


def catalog_name(secret: str) -> str:
    return hashlib.sha256(f"catalog {secret}".encode()).hexdigest()[:16]


class Archive:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") or "/"

    @cached_property
    def blobs(self) -> BlobStore:
        return BlobStore(f"{self.location}/blobs", called=_CALLED)

    @cached_property
    def _store(self) -> Store:
        return Store(self.location, called=_CALLED)

    def exists(self) -> bool:
        if "://" in self.location:
            return self._store.size(_MANIFEST) is not None
        return Path(self.location, _MANIFEST).is_file()

    def manifest(self) -> Manifest:
        if not self.exists():
            raise NotFound(
                f"There is no finished backup in {self.location}: it has no {_MANIFEST}. "
                "Name the place that `enrichd backup` wrote to."
            )
        try:
            manifest = msgspec.json.decode(b"".join(self._store.read(_MANIFEST)), type=Manifest)
        except msgspec.DecodeError as error:
            raise self.damage(f"{_MANIFEST} cannot be read ({error})") from None
        if manifest.format not in schema.formats():
            raise Conflict(f"The backup has format {manifest.format}, from a newer enrichd. Upgrade enrichd.")
        return manifest

    def claim(self, catalog: str) -> None:
        """Takes a place that is empty, or that a backup of this catalog has taken before."""
        if "://" not in self.location:
            Path(self.location).mkdir(mode=0o700, parents=True, exist_ok=True)
        marker = f"This is a backup of the enrichd catalog {catalog}. Batches never scan it.\n".encode()
        if self._store.size(DATA_FOLDER_MARKER) is None and not any(self._store.names()):
            self._store.write(DATA_FOLDER_MARKER, [marker])
            self._store.flush([DATA_FOLDER_MARKER])
        elif (
            not self._store.size(DATA_FOLDER_MARKER)
            or b"".join(self._store.read(DATA_FOLDER_MARKER)) != marker
        ):
            raise Conflict(
                f"{self.location} holds something other than this catalog's backup. Name a new place."
            )

    def write(
        self, manifest: Manifest, table: str, columns: Sequence[str], pages: Iterable[list[Any]]
    ) -> None:
        stored = manifest.tables[table] = Stored(list(columns), 0)
        encoder, packer = msgspec.json.Encoder(), zlib.compressobj(1, wbits=_GZIP)

        def packed() -> Iterator[bytes]:
            for page in pages:
                stored.rows += len(page)
                yield packer.compress(encoder.encode_lines(page))
            yield packer.flush()

        self._store.write(_name(manifest, table), packed())

    def read(self, manifest: Manifest, table: str, at_once: int = 1000) -> Iterator[list[list[Any]]]:
        """Pages of rows. Damage may show only after the last one."""
        count = 0
        try:
            columns, expected = len(manifest.tables[table].columns), manifest.tables[table].rows
            stream = io.BufferedReader(_Joined(self._store.read(_name(manifest, table))), CHUNK_BYTES)
            with gzip.open(stream) as lines:
                while page := [
                    msgspec.json.decode(line, type=list) for line in itertools.islice(lines, at_once)
                ]:
                    if any(len(row) != columns for row in page):
                        raise self.damage(f"its table {table} has a row of the wrong length")
                    count += len(page)
                    yield page
        except (KeyError, NotFound):
            raise self.damage(f"its table {table} is missing") from None
        except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError, UnicodeDecodeError):
            raise self.damage(f"its table {table} cannot be read") from None
        if count != expected:
            raise self.damage(f"its table {table} has {count} rows in place of {expected}")

    def finish(self, manifest: Manifest) -> None:
        """The manifest replaces an earlier one in one step, and only then do that one's tables go."""
        current = [_name(manifest, table) for table in manifest.tables]
        self._store.flush([*current, "tables"])
        self._store.write_durably(_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        self._store.delete(
            [name for names in self._store.names("tables") for name in names if name not in current]
        )
        if self._store.folder:
            for folder in (self._store.folder / "tables").iterdir():
                if folder.is_dir() and not any(folder.iterdir()):
                    folder.rmdir()

    def damage(self, cause: str) -> InvalidInput:
        return InvalidInput(
            f"The backup in {self.location} is damaged: {cause}. Copy it again, or use another."
        )


def _name(manifest: Manifest, table: str) -> str:
    return f"tables/{as_hex(manifest.taken)}/{table}.jsonl.gz"


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, rest = memoryview(buffer), self._rest or memoryview(next(self._chunks, b""))
        count = min(len(view), len(rest))
        view[:count], self._rest = rest[:count], rest[count:]
        return count
