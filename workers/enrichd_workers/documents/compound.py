"""Reads what xberg leaves in Microsoft's older container: pictures, and an Outlook message's attachments."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import olefile

from enrichd_workers.documents.formats import UNKNOWN
from enrichd_workers.documents.reading import Attachment, Source, damaged, encrypted, stream_of

# [MS-ODRAW]: a JPEG or PNG record has an 8-byte header, one or two 16-byte ids and a tag, then the file.
_PICTURE_RECORD = re.compile(rb"[\x1d\x1e\x2a]\xf0(.{4})(?:.{17}|.{33})(?=\xff\xd8\xff|\x89PNG)", re.DOTALL)
_PICTURE_STREAMS = ("WordDocument", "Data", "Pictures")
# [MS-OXMSG]: each property of an attachment is a stream, named by its id and type.
_CONTENT = "__substg1.0_37010102"
_NAMES = {"3707001F": "utf-16-le", "3707001E": "cp1252", "3704001F": "utf-16-le", "3704001E": "cp1252"}


def check_readable(source: Source) -> None:
    with _opened(source):
        pass


def pictures_in(source: Source) -> Iterator[bytes]:
    with _opened(source) as container:
        for name in filter(container.exists, _PICTURE_STREAMS):
            data, position = container.openstream(name).read(), 0
            while record := _PICTURE_RECORD.search(data, position):
                position = max(record.end(), record.end(1) + int.from_bytes(record[1], "little"))
                yield data[record.end() : position]


def attachments_in(source: Source) -> Iterator[Attachment]:
    with _opened(source) as container:
        for *folders, name in container.listdir():
            if name == _CONTENT:
                content = container.openstream([*folders, name]).read()
                yield Attachment(_file_name(container, folders), content, UNKNOWN)


def _file_name(container: olefile.OleFileIO, folders: list[str]) -> str:
    for tag, encoding in _NAMES.items():
        if container.exists(path := [*folders, f"__substg1.0_{tag}"]):
            return str(container.openstream(path).read().decode(encoding, "replace").rstrip("\0"))
    return ""


@contextmanager
def _opened(source: Source) -> Iterator[olefile.OleFileIO]:
    with stream_of(source) as stream:
        try:
            with olefile.OleFileIO(stream) as container:
                if _is_encrypted(container):
                    raise encrypted("document")
                yield container
        except (OSError, ValueError, IndexError, RecursionError, OverflowError, struct.error) as error:
            raise damaged("document") from error


def _is_encrypted(container: olefile.OleFileIO) -> bool:
    if container.exists("WordDocument"):  # [MS-DOC]: the fEncrypted bit of the file's first structure.
        return bool(container.openstream("WordDocument").read(12)[11] & 1)
    return bool(container.exists("EncryptedPackage") or container.exists("EncryptedSummary"))
