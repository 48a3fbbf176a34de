"""Names a file's type from its first bytes, its container and its name, in that order of trust."""

import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from enrichd import EnrichdError
from enrichd_workers.documents import formats
from enrichd_workers.documents.boxes import boxes
from enrichd_workers.documents.formats import HTML, MAIL, MBOX, PDF, PLAIN, RTF, UNKNOWN, ZIP
from enrichd_workers.documents.packages import UNZIP_ERRORS

if TYPE_CHECKING:
    from types import ModuleType

_HEAD_BYTES = 8192
_VAGUE = (UNKNOWN, "application/x-ole-storage", "application/cdfv2", "application/encrypted")
_MAIN_PARTS = {
    "word/": formats.DOCX,
    "xl/workbook.bin": formats.XLSB,
    "xl/": formats.XLSX,
    "ppt/": formats.PPTX,
}
_SOUND_ONLY = {
    "video/mp4": "audio/mp4",
    "video/quicktime": "audio/mp4",
    "video/3gpp": "audio/3gpp",
    "video/webm": "audio/webm",
    "video/x-matroska": "audio/x-matroska",
}
_TYPE = re.compile(r"[a-z]{1,20}/[a-z0-9][a-z0-9._+-]{0,100}")
_MATROSKA_CODEC = re.compile(rb"\x86[\x83-\xa0]([AV])_[A-Z][A-Z0-9]")
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_PAGE_START = re.compile(rb"\s*(?:<[?!][^>]*>\s*)*<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_HEADER_BLOCK = re.compile(rb"[\w-]+:.*\n(?:[\w-]+:.*\n|[ \t].*\n)*")
_MAIL_HEADER = re.compile(
    rb"^(?:received|message-id|mime-version|return-path):", re.IGNORECASE | re.MULTILINE
)


def libmagic() -> "ModuleType":
    try:
        import magic
    except ImportError as error:
        raise EnrichdError(
            "libmagic is not installed. Install it with `apt-get install libmagic1` or "
            "`brew install libmagic`."
        ) from error
    return magic


def identify(stream: BinaryIO, name: str, whole: Callable[[], bytes | Path], declared: str | None) -> str:
    """`whole` is called only when the first bytes do not tell. `declared` is what the file's writer said."""
    named = formats.by_name(name)
    if named in (None, UNKNOWN) and declared and declared != UNKNOWN and _TYPE.fullmatch(declared):
        named = formats.canonical(declared)
    head = stream.read(_HEAD_BYTES)
    if not head:
        return named or "application/x-empty"
    if head.startswith(b"PK\x03\x04"):
        return _package_type(stream, name, named)
    found = _sniffed(head)
    if len(head) == _HEAD_BYTES and (found in _VAGUE or head.startswith(formats.COMPOUND_SIGNATURE)):
        found = _sniffed(whole())
    if formats.is_textual(found) or head.startswith(_BYTE_ORDER_MARKS) or len(head) < 4:
        return _text_type(head, found, named)
    if found in _VAGUE:
        return named or found
    if found in _SOUND_ONLY and _has_sound_only(stream, head):
        return _SOUND_ONLY[found]
    if found == "video/x-ms-asf" and named in ("audio/x-ms-wma", "video/x-ms-wmv"):
        return named
    if named and formats.is_textual(named) and found not in (PDF, RTF) and _reads_as_text(head):
        return named  # Some signatures are a few letters, which a text may happen to start with.
    return found


def _sniffed(content: bytes | Path) -> str:
    magic = libmagic()
    try:
        if isinstance(content, Path):
            return formats.canonical(magic.from_file(content.resolve(), mime=True))
        return formats.canonical(magic.from_buffer(content, mime=True))
    except magic.MagicException:  # It gives up on some deeply nested or damaged files.
        return UNKNOWN


def _text_type(head: bytes, found: str, named: str | None) -> str:
    """libmagic's guesses among kinds of text are weak, so only a clear opening beats a textual name."""
    if head.startswith(b"{\\rtf"):
        return RTF
    opening = head.removeprefix(_BYTE_ORDER_MARKS[0])
    if named and named != PLAIN and formats.is_textual(named):
        return named
    if _PAGE_START.match(opening):
        return HTML
    if (headers := _HEADER_BLOCK.match(opening)) and _MAIL_HEADER.search(headers[0]):
        return MAIL
    if opening.startswith(b"From ") and _MAIL_HEADER.search(opening):
        return MBOX
    return found if named != PLAIN and formats.is_textual(found) and "/x-" not in found else PLAIN


def _reads_as_text(head: bytes) -> bool:
    return re.search(rb"[\x00-\x08\x0e-\x19]", head) is None


def _package_type(stream: BinaryIO, name: str, named: str | None) -> str:
    try:
        with zipfile.ZipFile(stream) as package:
            members = package.namelist()
            if "mimetype" in members:
                with package.open("mimetype") as member:
                    if stated := re.fullmatch(rb"(application/[a-z][a-z0-9.+-]+)\s*", member.read(100)):
                        return stated[1].decode()
    except UNZIP_ERRORS:
        # Cut short. Its reader will say so, which helps more than calling it an archive.
        return named if named in formats.PACKAGE_TYPES else ZIP
    if "[Content_Types].xml" in members:
        for start, plain in _MAIN_PARTS.items():
            if any(member.startswith(start) for member in members):
                variant, family = formats.OFFICE_PACKAGES.get(formats.extension_of(name), (plain, plain))
                return variant if family == plain else plain
    return "application/java-archive" if "META-INF/MANIFEST.MF" in members else ZIP


def _has_sound_only(stream: BinaryIO, head: bytes) -> bool:
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        stream.seek(0)
        return set(_MATROSKA_CODEC.findall(stream.read(8 * _HEAD_BYTES))) == {b"A"}
    stream.seek(0)
    tracks = set(_track_kinds(stream, None, [b"moov", b"trak", b"mdia", b"hdlr"]))
    return b"soun" in tracks and b"vide" not in tracks


def _track_kinds(stream: BinaryIO, length: int | None, path: list[bytes]) -> Iterator[bytes]:
    if not path:
        yield stream.read(12)[8:]
        return
    for kind, inner in boxes(stream, length):
        if kind == path[0]:
            yield from _track_kinds(stream, inner, path[1:])
            if kind != b"trak":
                return
