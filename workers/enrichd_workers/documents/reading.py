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
# Soft hyphens, byte order marks and control codes hide inside words, where they defeat a search.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\xad\ufeff\ufffe\uffff\ud800-\udfff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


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


def tidy(text: str) -> str:
    """One spelling for line ends and for letters that Unicode can write in two ways."""
    text = _INVISIBLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    if text.isascii():
        return text
    text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    return unicodedata.normalize("NFC", text.replace("\xa0", " "))


def derive_text(work: Work, dtype: str, pieces: Iterable[str], *, index: int = 0, **properties: str) -> None:
    """Adds the text as a derived file, unless it is blank. A long one goes through a temporary file."""
    held, blank = bytearray(), True
    spill: Path | None = None
    for piece in map(tidy, pieces):
        blank = blank and not piece.strip()
        held += piece.encode()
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
