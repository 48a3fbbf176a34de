"""Whole pipelines in a test: a real catalog and real child processes, with no server."""

import asyncio
import base64
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import cloudpickle

from enrichd.errors import Conflict, NotFound
from enrichd.local import Engine, Progress
from enrichd.resources import DataWorker, GlobBatch, fingerprint, load_manifests
from enrichd.wire import Page
from enrichd.wire.control import TaskStatus
from enrichd.wire.elements import Element, ElementDetail
from enrichd.wire.search import Hit
from enrichd.worker import Worker

if TYPE_CHECKING:
    from enrichd.catalog import Catalog

T = TypeVar("T")
Code = str | type[Worker]
Part = Code | tuple[Code, Mapping[str, Any]] | DataWorker | GlobBatch | Path

_BLOCK_BYTES = 1024 * 1024


class Pipeline:
    """Runs the given parts, and no default workers, from `with` to its end.

    A part is a worker's name or class, either of those paired with its config, a resource, or a manifest's
    `Path`. A class is named in kebab case, and is copied into child processes: a test sees what it stores,
    and not what it does to variables.
    """

    def __init__(self, *parts: Part, data: Path | None = None) -> None:
        self._resources = [resource for part in parts for resource in _resources(part)]
        self._data = data

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            data = self._data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="enrichd-")))
            self._loop = stack.enter_context(_loop_in_a_thread())
            self._engine = self._wait(Engine(data, self._resources).__aenter__())
            stack.callback(lambda: self._wait(self._engine.__aexit__()))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def catalog(self) -> "Catalog":
        return self._engine.catalog

    def put(
        self,
        path: str,
        content: bytes | str | Path,
        *,
        mime_type: str | None = None,
        properties: Mapping[str, Any] | None = None,
    ) -> Element:
        """Stores a file. A `str` is the text itself."""
        put = partial(self.catalog.files.put, path, mime_type=mime_type, properties=dict(properties or {}))
        if isinstance(content, Path):
            with content.open("rb") as stream:
                return put(iter(partial(stream.read, _BLOCK_BYTES), b""))
        return put([content.encode() if isinstance(content, str) else content])

    def add_folder(self, folder: Path | str, *, glob: str = "**", into: str | None = None) -> None:
        """Scans a folder, or scans it again, into `into`: by default `/` and the folder's name."""
        folder = Path(folder).resolve()
        spec = {"source": {"folder": str(folder)}, "batchDefinition": glob, "into": into or f"/{folder.name}"}
        batch = GlobBatch.parse({"metadata": {"name": f"folder-{fingerprint(spec)}"}, "spec": spec})
        self._wait(self._engine.add(batch))

    def settle(self, *, seconds: float = 120) -> Progress:
        """Waits until all tasks have ended, failed ones included. Raises if some cannot, or take too long."""
        latest: list[Progress] = []

        def remember(progress: Progress) -> None:
            latest[:] = [progress]

        try:
            progress = self._wait(asyncio.wait_for(self._engine.settle(remember), seconds))
        except TimeoutError:
            busy = {w.name: w.backlog for seen in latest for w in seen.workers if w.backlog}
            raise TimeoutError(f"After {seconds:g} s, these workers still have tasks: {busy}.") from None
        if progress.blocked:
            raise Conflict(" ".join(progress.blocked))
        return progress

    def element(self, path: str) -> ElementDetail:
        return self.catalog.elements.at(path)

    def derived(self, path: str, dtype: str | None = None) -> list[Element]:
        """All that descends from a file, or only the files of one dtype."""
        files = _all(partial(self.catalog.elements.descendants, self.element(path).oid))
        return [file for file in files if file.derived and dtype in (None, file.derived.dtype)]

    def read(self, file: Element | str) -> bytes:
        """The content of an element, or of the file at a path."""
        element = self.element(file) if isinstance(file, str) else file
        return b"".join(self.catalog.files.read(element.ref or ""))

    def text(self, path: str, dtype: str = "text") -> str:
        """The text of the first file of this dtype that descends from `path`."""
        if not (files := self.derived(path, dtype)):
            made = sorted({file.derived.dtype for file in self.derived(path) if file.derived})
            raise NotFound(f"{path} has no {dtype!r} file. It has {made}; see failures() too.")
        return self.read(files[0]).decode()

    def search(self, query: str) -> list[Hit]:
        return _all(partial(self.catalog.search.find, query))

    def failures(self) -> list[TaskStatus]:
        return _all(partial(self.catalog.tasks.list, state="failed"))

    def _wait(self, step: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(step, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()


def _all(pages: Callable[..., Page[T]]) -> list[T]:
    items = (page := pages()).items
    while page.next:
        items += (page := pages(after=page.next)).items
    return items


@contextmanager
def _loop_in_a_thread() -> Iterator[asyncio.AbstractEventLoop]:
    loop, done = asyncio.new_event_loop(), asyncio.Event()

    def turn() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(done.wait())

    thread = threading.Thread(target=turn, name="enrichd-pipeline", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(done.set)
        thread.join()


def _resources(part: Part) -> list[DataWorker | GlobBatch]:
    if isinstance(part, DataWorker | GlobBatch):
        return [part]
    if isinstance(part, Path):
        return load_manifests([part])
    return [resource_of(part)]


def resource_of(part: Code | tuple[Code, Mapping[str, Any]]) -> DataWorker:
    """The DataWorker that a name or a class stands for, with or without its config."""
    code, config = part if isinstance(part, tuple) else (part, {})
    title = code.rpartition(":")[2] if isinstance(code, str) else code.__name__
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "-", title).lower().strip("-")
    origin = {"uses": code} if isinstance(code, str) else {"code": _portable(code)}
    return DataWorker.parse({"metadata": {"name": name}, "spec": origin | {"config": dict(config)}})


def _portable(kind: type[Worker]) -> str:
    """Code that recreates a class, as a child cannot import a test's module, let alone its locals."""
    module = sys.modules.get(kind.__module__)
    in_test = module and re.search(r"(^|\.)(test_\w*|\w*_test|conftest)$", module.__name__)
    if in_test:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = base64.b64encode(cloudpickle.dumps(kind))
    finally:
        if in_test:
            cloudpickle.unregister_pickle_by_value(module)
    return (
        f"import base64, pickle\nclass {kind.__name__}(pickle.loads(base64.b64decode({pickled!r}))): pass\n"
    )
