"""Settles each file's type."""

import codecs
from typing import BinaryIO

from enrichd import Handles, Work, Worker
from enrichd_workers.documents.formats import PLAIN
from enrichd_workers.documents.identify import identify, libmagic

# Derived `text/plain` is indexed as it stands. Under this type, text-extractor makes a decoded copy instead.
_NOT_UTF8 = "text/x-undecoded"


class MimeType(Worker):
    handles = Handles()
    settles_type = True

    def prepare(self) -> None:
        libmagic()

    def execute(self, work: Work) -> None:
        element = work.element
        with work.open() as stream:
            found = identify(stream, element.name, work.local_path, element.mime_type)
            work.set_type(_NOT_UTF8 if found == PLAIN and element.derived and not _is_utf8(stream) else found)


def _is_utf8(stream: BinaryIO) -> bool:
    stream.seek(0)
    try:
        return all(
            "\0" not in text for text in codecs.iterdecode(iter(lambda: stream.read(2**20), b""), "utf-8")
        )
    except UnicodeDecodeError:
        return False
