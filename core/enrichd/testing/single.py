"""One worker on one file, in this process."""

import hashlib
import mimetypes
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from enrichd.configuration import configured
from enrichd.errors import Unprocessable
from enrichd.wire.elements import Derivation, Element
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import Content, Outcome, Task
from enrichd.work import Work
from enrichd.worker import Worker

_OID, _ORIGINAL_OID = f"{2:016x}", f"{1:016x}"


@dataclass(frozen=True)
class Derived:
    dtype: str
    index: int
    mime_type: str | None
    preview: bool
    properties: dict[str, Any]
    data: bytes = field(repr=False)

    @property
    def text(self) -> str:
        return self.data.decode()


@dataclass(frozen=True)
class Result:
    """What a worker made. `outcome` has the rest: type, concept, mentions, entities and emissions."""

    handled: bool
    properties: dict[str, Any]
    derived: list[Derived]
    outcome: Outcome

    def only(self, dtype: str) -> Derived:
        """The one derived file of this dtype."""
        files = [file for file in self.derived if file.dtype == dtype]
        if len(files) != 1:
            raise AssertionError(f"Expected one {dtype!r} file, got {[file.dtype for file in self.derived]}.")
        return files[0]


def run_worker(
    worker: type[Worker] | Worker,
    content: Path | bytes | str,
    *,
    config: Mapping[str, Any] | None = None,
    name: str | None = None,
    mime_type: str | None = None,
    properties: Mapping[str, Any] | None = None,
    dtype: str | None = None,
    original_properties: Mapping[str, Any] | None = None,
    message: dict[str, Any] | None = None,
    property: str | None = None,
) -> Result:
    """Runs a worker class, or an instance that is already prepared, and lets its exceptions through.

    A `str` is the text itself. With `dtype`, the file is derived from an original with `original_properties`.
    `handles` is not consulted; `is_handled` is.
    """
    if isinstance(worker, type):
        worker = configured(worker, config or {}, os.environ)
        worker.prepare()
    name = name or (
        content.name if isinstance(content, Path) else "file.txt" if isinstance(content, str) else "file"
    )
    with tempfile.TemporaryDirectory(prefix="enrichd-") as folder:
        backend = _FolderBackend(Path(folder), dict(original_properties or {}))
        if isinstance(content, Path):
            shutil.copyfile(content, backend.file)
        else:
            backend.file.write_bytes(content.encode() if isinstance(content, str) else content)
        stored = _described(backend.file)
        element = Element(
            _OID,
            _OID,
            path=f"/{name}",
            mime_type=mime_type or mimetypes.guess_type(name)[0] or "application/octet-stream",
            size=stored.size,
            sha256=stored.sha256,
            derived=Derivation(_ORIGINAL_OID, _ORIGINAL_OID, dtype) if dtype else None,
            properties=dict(properties or {}),
            ref=stored.key,
            original=_ORIGINAL_OID if dtype else None,
        )
        work = Work(Task(1, 1, stored.sha256[:16], element, property, message=message), backend)
        if handled := worker.is_handled(element, property):
            worker.execute(work)
        derived = [
            Derived(
                file.dtype,
                file.index,
                file.mime_type,
                file.preview,
                file.properties,
                backend.read(file.content),
            )
            for file in work.outcome.derived
        ]
        return Result(handled, work.outcome.properties.get("element", {}), derived, work.outcome)


def _described(file: Path) -> Content:
    with file.open("rb") as stream:
        return Content(file.stat().st_size, hashlib.file_digest(stream, "sha256").hexdigest(), key=file.name)


class _FolderBackend:
    def __init__(self, folder: Path, original_properties: dict[str, Any]) -> None:
        self._folder = folder
        self._original_properties = original_properties
        self.file = folder / "content"

    def element(self, oid: str) -> Element:
        return Element(oid, oid, path="/original", properties=self._original_properties)

    def open(self, element: Element) -> BinaryIO:
        return self.file.open("rb")

    def local_path(self, element: Element) -> Path:
        return self.file

    def scratch(self) -> Path:
        (folder := self._folder / "scratch").mkdir(exist_ok=True)
        return folder

    def upload(self, stream: BinaryIO, derived_from: str | None) -> Content:
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as copy:
            shutil.copyfileobj(stream, copy)
        return _described(Path(copy.name))

    def scan(self, step: ScanStep) -> ScanAnswer:
        raise Unprocessable("A scan needs a catalog. Use enrichd.testing.Pipeline.")

    def read(self, content: Content) -> bytes:
        return (self._folder / content.key).read_bytes() if content.key else content.data or b""
