"""Gives each document a UTF-8 `text` file, with its title, author and page count."""

import itertools
import re
from collections import deque
from pathlib import Path

from pydantic import BaseModel, Field

from enrichd import Element, Handles, Unprocessable, Work, Worker
from enrichd_workers.documents import formats
from enrichd_workers.documents.formats import HTML, MAIL, MBOX, PDF, PLAIN
from enrichd_workers.documents.identify import identify
from enrichd_workers.documents.plain import decoded
from enrichd_workers.documents.reading import (
    Attachment,
    Document,
    Source,
    derive_text,
    size_of,
    source_of,
    stream_of,
    tidy,
)

MAX_DEPTH = 16  # Of mail attached to mail.
MAX_ATTACHMENTS = 20_000
MAX_PAGE_BYTES = 128 * 1024 * 1024  # A web page is parsed in memory.

_PAGES = (HTML, "application/xhtml+xml")
_HELD_BYTES = 16 * 1024 * 1024  # Attachments past this much wait on disk.


class TextExtractor(Worker):
    handles = Handles(mime_types=formats.DOCUMENT_TYPES)

    class Config(BaseModel):
        attachments: bool = Field(
            default=True, description="Whether to unpack and read a mail's attachments."
        )

    def is_handled(self, element: Element, property: str | None) -> bool:
        return not (element.derived and element.mime_type == PLAIN)

    def execute(self, work: Work) -> None:
        mime_type = formats.canonical(work.element.mime_type or formats.UNKNOWN)
        if not work.element.size and formats.is_textual(mime_type):
            return
        reader = _Reader(work)
        document = reader.read(source_of(work), mime_type)
        derive_text(work, "text", document.text)
        for name, value in (("title", document.title), ("author", document.author)):
            if line := " ".join(tidy(value or "").decode().split())[:1000]:
                work.set(name, line)
        if document.page_count:
            work.set("pageCount", document.page_count)
        if self.config.attachments:
            reader.unpack(document.attachments)


class _Reader:
    """One task's reading. Each format's library is imported when the first such file comes."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._numbers = itertools.count()
        self._held = 0

    def read(self, source: Source, mime_type: str, charset: str | None = None) -> Document:
        if mime_type == PDF:
            from enrichd_workers.documents.pdf import read_pdf

            return read_pdf(source)
        if mime_type in _PAGES:
            from enrichd_workers.documents.html import read_html

            if size_of(source) > MAX_PAGE_BYTES:
                raise Unprocessable(
                    f"The page is larger than {MAX_PAGE_BYTES // 2**20} MiB. Split it into parts."
                )
            return read_html("".join(decoded(source, charset)))
        if mime_type in (MAIL, MBOX):
            from enrichd_workers.documents.mail import read_mail, read_mailbox

            if mime_type == MAIL:
                return read_mail(source, self._kept)
            return read_mailbox(source if isinstance(source, Path) else self._saved(source), self._kept)
        if formats.is_textual(mime_type):
            return Document(decoded(source, charset))
        if mime_type in formats.DOCUMENT_TYPES:
            from enrichd_workers.documents.office import read_office

            return read_office(source, mime_type)
        return Document()

    def unpack(self, attachments: list[Attachment]) -> None:
        """Derives each attachment and its text here, as a worker never receives its own outputs."""
        waiting = deque((attachment, 1) for attachment in attachments)
        for index in range(MAX_ATTACHMENTS):
            if not waiting:
                return
            attachment, depth = waiting.popleft()
            inner = self._derive(attachment, index)
            if inner and depth == MAX_DEPTH:
                raise Unprocessable(f"Mail is attached to mail over {MAX_DEPTH} levels deep. Add it apart.")
            waiting.extend((attachment, depth + 1) for attachment in inner)
        if waiting:
            raise Unprocessable(f"The mail has over {MAX_ATTACHMENTS:,} attachments. Split it into parts.")

    def _derive(self, attachment: Attachment, index: int) -> list[Attachment]:
        name, content = attachment.name, attachment.content
        with stream_of(content) as stream:
            mime_type = identify(stream, name, lambda: content, attachment.mime_type)
        properties = {"fileName": name} if name else {}
        inner: list[Attachment] = []
        try:
            document = self.read(content, mime_type, attachment.charset)
            if mime_type == PLAIN:  # Derived plain text is indexed as it stands, so it is stored decoded.
                derive_text(self._work, "attachment", document.text, index=index, **properties)
                return []
            derive_text(self._work, "attachment-text", document.text, index=index, **properties)
            inner = document.attachments
        except Unprocessable as error:  # The mail and its other attachments are still worth having.
            properties["unreadable"] = str(error)
            mime_type = formats.UNKNOWN if mime_type == PLAIN else mime_type
        extension = re.fullmatch(r"\.([a-z0-9]{1,10})", formats.extension_of(name))
        self._work.derive(
            "attachment",
            content,
            mime_type=mime_type,
            extension=extension[1] if extension else None,
            index=index,
            properties=properties,
        )
        return inner

    def _kept(self, content: bytes) -> Source:
        self._held += len(content)
        return content if self._held <= _HELD_BYTES else self._saved(content)

    def _saved(self, content: bytes) -> Path:
        file = self._work.scratch() / f"part-{next(self._numbers)}"
        file.write_bytes(content)
        return file
