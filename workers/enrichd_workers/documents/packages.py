"""Opens the documents that are zip files, and refuses those that would unpack to too much."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from enrichd import Unprocessable
from enrichd_workers.documents.formats import COMPOUND_SIGNATURE
from enrichd_workers.documents.reading import Source, damaged, encrypted, size_of, stream_of

MAX_MEMBERS = 50_000
MAX_RATIO = 200  # The most repetitive real spreadsheets stay under 100.
ALWAYS_ALLOWED_BYTES = 32 * 1024 * 1024
UNZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


@contextmanager
def opened(source: Source) -> Iterator[zipfile.ZipFile]:
    """A fault in the file, here or inside the block, becomes `Unprocessable`."""
    with stream_of(source) as stream:
        if stream.read(8) == COMPOUND_SIGNATURE:  # Office wraps a document in one to encrypt it.
            raise encrypted("document")
        try:
            with zipfile.ZipFile(stream) as package:
                _check(package, size_of(source))
                yield package
        except UNZIP_ERRORS as error:
            raise damaged("document") from error


def _check(package: zipfile.ZipFile, size: int) -> None:
    members = package.infolist()
    unpacked = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS or unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * size):
        raise Unprocessable(
            f"The document looks like a zip bomb: it unpacks to over {MAX_RATIO} times its size or to "
            f"over {MAX_MEMBERS:,} files. If it is genuine, save it again from the program that made it."
        )
    if any(member.flag_bits & 1 for member in members):
        raise encrypted("document")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise damaged("document")  # The formats allow no other method, and others unpack without a bound.
    if "META-INF/manifest.xml" in package.namelist():  # OpenDocument
        with package.open("META-INF/manifest.xml") as manifest:
            if b":encryption-data" in manifest.read(ALWAYS_ALLOWED_BYTES):
                raise encrypted("document")
