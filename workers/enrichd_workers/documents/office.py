"""Reads Office, OpenDocument, RTF and EPUB files with xberg."""

import asyncio
import json
import re
from functools import cache
from pathlib import Path

import xberg

from enrichd import Unprocessable
from enrichd_workers.documents import compound, formats, packages
from enrichd_workers.documents.reading import Document, Source, damaged, encrypted, size_of

MAX_BYTES = 512 * 1024 * 1024  # xberg holds the whole file in memory.

_READ_AS = {
    **dict(formats.OFFICE_PACKAGES.values()),
    formats.XLSB: "application/vnd.ms-excel.sheet.binary.macroEnabled.12",
}
_WITH_MARGINS = (formats.DOCX, formats.DOC, formats.ODT)
_MARGINS = (xberg.ContentLayer.HEADER, xberg.ContentLayer.FOOTER)
_PICTURE_MARK = re.compile(r"\[Image(?:: ([^\[\]\n]*))?\]")
_COMMENT_MARK = re.compile(r"\[cmt:\d+\]")


def read_office(source: Source, mime_type: str) -> Document:
    found = _extracted(source, mime_type, pictures=False)
    about = found.metadata
    # OpenDocument's `creator` is whoever saved the file last.
    first_author = json.loads((about.additional or {}).get("initial_creator", "null"))
    return Document(
        [_COMMENT_MARK.sub("", _PICTURE_MARK.sub(r"\1", found.content)).strip(), *_margins(found)],
        title=_legible(about.subject if mime_type == formats.MSG else about.title),
        author=_legible(first_author or ", ".join(about.authors or [])),
        page_count=_page_count(found),
        attachments=list(compound.attachments_in(source)) if mime_type == formats.MSG else [],
    )


def pictures_in(source: Source, mime_type: str) -> list[bytes]:
    return [bytes(image.data) for image in _extracted(source, mime_type, pictures=True).images or []]


def _page_count(found: xberg.ExtractedDocument) -> int | None:
    """As the program that saved the file counted them. xberg's own count is a guess from page breaks."""
    about = found.metadata
    details = json.loads(str(about.format)) if about.format else {}
    stated = details.get("slide_count") or (details.get("app_properties") or {}).get("pages")
    return stated or (
        about.pages.total_count if about.pages and details.get("format_type") != "docx" else None
    )


def _margins(found: xberg.ExtractedDocument) -> list[str]:
    """Page headers and footers, which hold letterheads. xberg keeps them out of its text."""
    nodes = found.document.nodes if found.document else []
    texts = (json.loads(str(node.content)).get("text") for node in nodes if node.content_layer in _MARGINS)
    return [f"\n\n{text}" for text in dict.fromkeys(texts) if text]


def _extracted(source: Source, mime_type: str, *, pictures: bool) -> xberg.ExtractedDocument:
    if size_of(source) > MAX_BYTES:
        raise Unprocessable(f"The document is larger than {MAX_BYTES // 2**20} MiB. Split it into parts.")
    if mime_type in formats.PACKAGE_TYPES:
        with packages.opened(source):
            pass
    elif mime_type in formats.COMPOUND_TYPES:
        compound.check_readable(source)
    read_as = _READ_AS.get(mime_type, mime_type.removesuffix("-template"))
    config = _config(pictures=pictures, structure=read_as in _WITH_MARGINS)
    given = xberg.ExtractInput(
        kind="bytes",
        bytes=source.read_bytes() if isinstance(source, Path) else source,
        mime_type=read_as,
    )
    try:
        return _loop().run_until_complete(xberg.extract(given, config)).results[0]
    except (RuntimeError, ValueError, IndexError, xberg.XbergError) as error:
        # Its own message may quote the content, so it is neither shown nor chained.
        locked = re.search("password|encrypt", str(error), re.IGNORECASE)
        raise (encrypted if locked else damaged)("document") from None


@cache
def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.new_event_loop()


@cache
def _config(*, pictures: bool, structure: bool) -> xberg.ExtractionConfig:
    return xberg.ExtractionConfig(
        use_cache=False,  # A cache would keep text after its file was erased.
        disable_ocr=True,
        max_archive_depth=0,  # Attachments go through our own readers and their guards.
        enable_quality_processing=False,
        escape_markdown=False,
        include_document_structure=structure,
        mime_detection_policy="trust_extension",
        images=xberg.ImageExtractionConfig(extract_images=True) if pictures else None,
        content_filter=xberg.ContentFilterConfig(
            include_headers=True, include_footers=True, include_footnotes=True, strip_repeating_text=False
        ),
        # Its own limits refuse ordinary spreadsheets, at 100,000 cells.
        security_limits=xberg.SecurityLimits(
            max_archive_size=2 * MAX_BYTES,
            max_compression_ratio=1000,
            max_files_in_archive=packages.MAX_MEMBERS,
            max_content_size=MAX_BYTES,
            max_iterations=500_000_000,
            max_table_cells=20_000_000,
        ),
    )


def _legible(value: str | None) -> str | None:
    """xberg leaves the escapes of an RTF file's title and author undecoded."""
    return None if value and re.search(r"\\'[0-9a-f]{2}|\\u-?\d", value) else value
