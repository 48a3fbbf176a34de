"""Reads text files in any encoding."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from enrichd import Unprocessable
from enrichd_workers.documents.reading import Source, stream_of

_PIECE = 1024 * 1024


def decoded(source: Source, charset: str | None = None) -> Iterator[str]:
    """Yields whole lines, about a megabyte at a time. `charset` is what a mail's header states."""
    with stream_of(source) as stream:
        encoding = _encoding(stream, charset)
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        while piece := text.read(_PIECE):
            yield piece + text.readline(_PIECE)


def _encoding(stream: BinaryIO, charset: str | None) -> str:
    # A log may be plain ASCII for megabytes before its first accent, so the whole file is looked at.
    while piece := stream.read(_PIECE) + stream.readline(_PIECE):
        if not _is_utf8(piece):
            return charset or _detected(piece)
    return "utf-8"


def _is_utf8(piece: bytes) -> bool:
    """Forgives a few broken characters among many good ones. chardet would take one for another encoding."""
    if 0 in piece and piece.strip(b"\0").count(0) > len(piece) // 100:  # UTF-16
        return False
    if 0x1B in piece and b"\x1b$B" in piece:  # ISO-2022-JP
        return False
    if piece.isascii():
        return True
    text = piece.decode(errors="ignore")
    broken = len(piece) - len(text.encode())
    return broken == 0 or 2 * broken < len(text) - len(text.encode("ascii", "ignore"))


def _detected(piece: bytes) -> str:
    import chardet

    if 0 not in piece and not piece.isascii():  # Many lines of plain ASCII would drown the few that tell.
        piece = b"\n".join(line for line in piece.splitlines() if not line.isascii() or b"charset" in line)
    encoding = chardet.detect(piece, prefer_superset=True)["encoding"]
    if encoding is None:
        raise Unprocessable("The file is named as text but holds binary data. Give it its right extension.")
    return encoding
