"""Reads Office, OpenDocument, RTF and EPUB files with xberg."""

import asyncio
import re
from functools import cache
from pathlib import Path

import xberg

from enrichd import Unprocessable
from enrichd_workers.documents import formats, packages
from enrichd_workers.documents.reading import Document, Source, damaged, encrypted, size_of

MAX_BYTES = 512 * 1024 * 1024  # xberg holds the whole file in memory.

_READ_AS = {
    **dict(formats.OFFICE_PACKAGES.values()),
    formats.XLSB: "application/vnd.ms-excel.sheet.binary.macroEnabled.12",
}
_PICTURE_MARK = re.compile(r"^\[Image(?:: (.*))?\]$", re.MULTILINE)


def read_office(source: Source, mime_type: str) -> Document:
    found = _extracted(source, mime_type, pictures=False)
    about = found.metadata
    slides = about.format and about.format.pptx and about.format.pptx.slide_count
    return Document(
        [_PICTURE_MARK.sub(r"\1", found.content).strip()],
        title=_legible(about.title),
        author=_legible(", ".join(about.authors or [])),
        page_count=about.pages.total_count if about.pages else slides or None,
    )


def pictures_in(source: Source, mime_type: str) -> list[bytes]:
    return [bytes(image.data) for image in _extracted(source, mime_type, pictures=True).images or []]


def _extracted(source: Source, mime_type: str, *, pictures: bool) -> xberg.ExtractedDocument:
    if size_of(source) > MAX_BYTES:
        raise Unprocessable(f"The document is larger than {MAX_BYTES // 2**20} MiB. Split it into parts.")
    if mime_type in formats.PACKAGE_TYPES:
        with packages.opened(source):
            pass
    given = xberg.ExtractInput(
        kind="bytes",
        bytes=source.read_bytes() if isinstance(source, Path) else source,
        mime_type=_READ_AS.get(mime_type, mime_type.removesuffix("-template")),
    )
    try:
        return _loop().run_until_complete(xberg.extract(given, _config(pictures))).results[0]
    except (RuntimeError, ValueError, IndexError, xberg.XbergError) as error:
        # Its own message may quote the content, so it is neither shown nor chained.
        locked = re.search("password|encrypt", str(error), re.IGNORECASE)
        raise (encrypted if locked else damaged)("document") from None


@cache
def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.new_event_loop()


@cache
def _config(pictures: bool) -> xberg.ExtractionConfig:
    return xberg.ExtractionConfig(
        use_cache=False,  # A cache would keep text after its file was erased.
        disable_ocr=True,
        enable_quality_processing=False,
        escape_markdown=False,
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
