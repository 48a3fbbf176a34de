"""The desk for content that people put, read and delete."""

import codecs
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from enrichd import names
from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.rows import Row, as_hex, element_at, element_named, elements_where
from enrichd.catalog.views import views
from enrichd.catalog.writes import custody, files, removal, tombstones
from enrichd.catalog.writes.properties import Edits
from enrichd.catalog.writes.transaction import BY_A_PERSON, Transaction
from enrichd.errors import Conflict, Gone, InvalidInput, NotFound, PreconditionFailed, Unavailable
from enrichd.wire.elements import Attachment, Element
from enrichd.wire.tasks import SMALL_CONTENT_BYTES, Content

# What HTTP clients send when they were told no type.
_NO_TYPE = (files.UNKNOWN_TYPE, "application/x-www-form-urlencoded")


class Files:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def put(
        self,
        path: str,
        chunks: Iterable[bytes],
        *,
        mime_type: str | None = None,
        properties: Mapping[str, Any] | None = None,
        attachment: Attachment | None = None,
        if_match: str | None = None,
    ) -> Element:
        """Stores a file and its properties together. `if_match` is the tstamp that it must have now, or `*`."""
        names.check_path(path)
        values = names.checked_properties(properties)
        mime_type = names.check_mime_type(mime_type) if mime_type else None
        mime_type = None if mime_type in _NO_TYPE else mime_type
        if attachment:
            names.check_token("dtype", attachment.dtype)
            if (mime_type or files.guessed_type(path)) == "text/plain":
                chunks, mime_type = _utf8_only(chunks), "text/plain"
        keys: list[str] = []
        try:
            content = self._take(iter(chunks), keys)
            with self._ledger.write() as tx:
                if len(custody.still_reserved(tx.sql, keys)) < len(keys):
                    raise Unavailable(
                        "The upload took more than a day, or the catalog restarted. Send it again."
                    )
                row = _store(tx, path, content, mime_type, attachment, if_match)
                edits = Edits(tx)
                edits.set(row.oid, values, BY_A_PERSON)
                edits.apply({row.oid: row})
                custody.discard_unused(tx, keys)
                return views(tx.sql, Element, [row])[0]
        except Exception:
            if keys:
                with suppress(Unavailable):
                    self._discard(keys)
            raise

    def delete(self, path: str, *, if_match: str | None = None) -> None:
        """Removes a file and its descendants."""
        with self._ledger.write() as tx:
            row = element_at(tx.sql, names.check_path(path))
            _check_version(row, if_match)
            removal.remove(tx, [row], BY_A_PERSON)

    def holding(self, ref: str) -> Element:
        """The file whose content `ref` names. A CAF partial reference in front of it is passed over."""
        with self._ledger.read() as sql:
            for element in views(
                sql, Element, elements_where(sql, "ref = ?", names.storable(ref.rpartition("/")[2]))
            ):
                return element
        raise NotFound("No file has this content. It was replaced, deleted or erased.")

    def read(self, ref: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        return self._ledger.read_content(ref, start, end)

    def upload(self, key: str, chunks: Iterable[bytes]) -> Content:
        """Stores a worker's blob under a key that it reserved."""
        self._check_reserved(key)
        content = self._ledger.blobs.write(key, chunks)
        try:
            self._check_reserved(key)
        except Gone:  # Its source was erased meanwhile, and the sweep may already have passed.
            self._discard([key])
            raise
        return content

    def _check_reserved(self, key: str) -> None:
        with self._ledger.read() as sql:
            if not custody.REF.fullmatch(key) or not custody.still_reserved(sql, [key]):
                raise Gone(
                    "This key is not reserved, or its task is no longer current. Reserve one with POST /blobs."
                )

    def _discard(self, keys: list[str]) -> None:
        with self._ledger.write() as tx:
            custody.discard_unused(tx, keys)

    def _take(self, chunks: Iterator[bytes], keys: list[str]) -> Content:
        head = bytearray()
        for chunk in chunks:
            head += chunk
            if len(head) > SMALL_CONTENT_BYTES:
                with self._ledger.write() as tx:
                    keys += custody.reserve(tx, custody.UPLOAD, 1)
                content = self._ledger.blobs.write(keys[0], itertools.chain([bytes(head)], chunks))
                self._ledger.blobs.flush(keys)
                return content
        return Content(len(head), hashlib.sha256(head).hexdigest(), data=bytes(head))


def _store(
    tx: Transaction,
    path: str,
    content: Content,
    mime_type: str | None,
    attachment: Attachment | None,
    if_match: str | None,
) -> Row:
    for erasure in tombstones.erased_among(tx, [content.sha256]).values():
        raise Gone(
            f"This content was erased by erasure {as_hex(erasure)}. "
            "An admin can let it in again by lifting that erasure's tombstones."
        )
    parent = _source_of(tx, attachment) if attachment else None
    row = next(iter(elements_where(tx.sql, "path = ?", path)), None)
    _check_version(row, if_match)
    if row and row.maker:
        files.make_way(tx, path, BY_A_PERSON)
        row = None
    if row is None:
        row = files.draft(tx, path, parent, attachment.dtype if attachment else None)
        files.create(tx, row, content, mime_type, BY_A_PERSON)
        return row
    if (row.parent, row.dtype) != ((parent.oid, attachment.dtype) if parent and attachment else (None, None)):
        held = f"a {row.dtype!r} file derived from {as_hex(row.parent)}" if row.parent else "an original"
        raise Conflict(
            f"{path!r} is {held}, and cannot become something else. Delete it first, or use another path."
        )
    if parent and row.parent_tstamp != parent.tstamp:
        row.parent_tstamp = parent.tstamp
        tx.sql.run("UPDATE elements SET parent_tstamp = ? WHERE oid = ?", parent.tstamp, row.oid)
    if row.sha256 != content.sha256:
        if row.source:
            raise Conflict(
                f"{path!r} belongs to a batch, which took it from {row.source!r}. Change it there, or use another path."
            )
        files.replace(tx, row, content, mime_type, BY_A_PERSON)
    return row


def _source_of(tx: Transaction, attachment: Attachment) -> Row:
    source = element_named(tx.sql, attachment.oid)
    if source.kind != "file":
        raise InvalidInput(f"{attachment.oid} is not a file, so nothing can be derived from it.")
    if attachment.tstamp not in (None, as_hex(source.tstamp)):
        raise Conflict(
            f"The source has changed: its tstamp is {as_hex(source.tstamp)}, not {attachment.tstamp}. "
            "Derive the file from the current content."
        )
    return source


def _check_version(row: Row | None, if_match: str | None) -> None:
    if if_match is not None and (row is None or if_match not in ("*", as_hex(row.tstamp))):
        now = f"its tstamp is now {as_hex(row.tstamp)}" if row else "it does not exist"
        raise PreconditionFailed(f"The file is not the version in If-Match: {now}. Read it again first.")


def _utf8_only(chunks: Iterable[bytes]) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in chunks:
            decoder.decode(chunk)
            yield chunk
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        raise InvalidInput(
            "A derived text/plain file must be UTF-8, and this one is not. Convert it first."
        ) from None
