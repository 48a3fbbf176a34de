"""What the readers of all document formats take and give."""

import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from enrichd import Unprocessable, Work

Source = bytes | Path

_IN_MEMORY_BYTES = 1024 * 1024
# Control codes, soft hyphens and ligatures hide inside words, where they defeat a search.
_CONTROL_CODES = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
_RESPELLINGS = {
    "\r\n": "\n",
    "\r": "\n",
    "\xa0": " ",
    **dict.fromkeys("\xad\ufeff\ufffe\uffff", ""),
    **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in map(chr, range(0xFB00, 0xFB07))},
}
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass
class Document:
    text: Iterable[str] = ()
    """In pieces that end between words, so that a long text is never in memory at once."""
    title: str | None = None
    author: str | None = None
    page_count: int | None = None
    attachments: list["Attachment"] = field(default_factory=list)
    """Complete once `text` has been read to its end."""


@dataclass
class Attachment:
    name: str
    content: Source
    mime_type: str
    charset: str | None = None


def source_of(work: Work) -> Source:
    if not work.element.size:
        raise empty()
    return work.bytes() if work.element.size <= _IN_MEMORY_BYTES else work.local_path()


def stream_of(source: Source) -> BinaryIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def size_of(source: Source) -> int:
    return source.stat().st_size if isinstance(source, Path) else len(source)


def tidy(text: str) -> bytes:
    """UTF-8, with one spelling for line ends and for letters that Unicode can write in two ways."""
    # Looking for single characters is many times faster than one pass of a regular expression.
    if "\x1b" in text:
        text = _TERMINAL_COLOUR.sub("", text)
    for spelling, usual in _RESPELLINGS.items():
        if spelling[0] in text:
            text = text.replace(spelling, usual)
    return unicodedata.normalize("NFC", text).encode(errors="ignore").translate(None, _CONTROL_CODES)


def derive_text(work: Work, dtype: str, pieces: Iterable[str], *, index: int = 0, **properties: str) -> None:
    """Adds the text as a derived file, unless it is blank. A long one goes through a temporary file."""
    held, blank = bytearray(), True
    spill: Path | None = None
    for piece in map(tidy, pieces):
        blank = blank and not piece.strip()
        held += piece
        if len(held) > _IN_MEMORY_BYTES:
            spill = _appended(work.scratch() / f"{dtype}-{index}", held)
    if not blank:
        content = _appended(spill, held) if spill else bytes(held)
        work.derive(dtype, content, mime_type="text/plain", index=index, properties=properties)


def _appended(file: Path, held: bytearray) -> Path:
    with file.open("ab") as stream:
        stream.write(held)
    held.clear()
    return file


def empty() -> Unprocessable:
    return Unprocessable("The file is empty. Replace it with a good copy.")


def damaged(kind: str) -> Unprocessable:
    return Unprocessable(f"The {kind} is damaged or cut short. Replace it with a good copy.")


def encrypted(kind: str) -> Unprocessable:
    return Unprocessable(f"The {kind} is encrypted. Add a copy that was saved without a password.")
