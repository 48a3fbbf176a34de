"""What stands behind a `Work`: the runtime's child process, or `enrichd.testing`."""

import hashlib
from pathlib import Path
from typing import BinaryIO, Protocol

from enrichd.wire.elements import Element
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import SMALL_CONTENT_BYTES, Content


class Backend(Protocol):
    def element(self, oid: str) -> Element: ...

    def open(self, element: Element) -> BinaryIO:
        """A seekable stream of the content."""

    def local_path(self, element: Element) -> Path:
        """A read-only file with the content and a neutral name, which lasts until the task ends."""

    def scratch(self) -> Path:
        """A folder that is empty when the task starts and removed when it ends."""

    def upload(self, stream: BinaryIO, derived_from: str | None) -> Content:
        """Streams content to the blob store under a reserved key."""

    def scan(self, step: ScanStep) -> ScanAnswer: ...


def content_of(
    stream: BinaryIO, backend: Backend, derived_from: str | None, *, inline: bool = True
) -> Content:
    """Reads a seekable stream from its start: small content stays in memory and the rest is uploaded."""
    head = stream.read(SMALL_CONTENT_BYTES + 1)
    if inline and len(head) <= SMALL_CONTENT_BYTES:
        return Content(len(head), hashlib.sha256(head).hexdigest(), data=head)
    stream.seek(0)
    return backend.upload(stream, derived_from)
