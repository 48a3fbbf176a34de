"""The operator's loops: one polls the catalog, and the others decide which resources are due for a pass."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Counter, Histogram

from enrichd.errors import EnrichdError, NotFound
from enrichd.wire.control import scanner_name
from enrichd_operator.figures import CatalogView, Prometheus
from enrichd_operator.install import Install
from enrichd_operator.kube import Kube
from enrichd_operator.manifests import REVISION_PREFIX
from enrichd_operator.objects import DATA_WORKERS, GLOB_BATCHES, WATCHED, Cause, Kind
from enrichd_operator.reconciler import Reconciler, Surroundings
from enrichd_operator.store import Store

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.15  # Bounds the time to wake a worker.
_PASS_SECONDS = 1  # Between passes over a resource about which nothing new is known.
_LONGEST_BACKOFF_SECONDS = 10
_RESYNC_SECONDS = 120
# After a restore or a reinstall, the catalog's workers may be there before their resources are.
_ADOPTION_SECONDS = 120

PASS_SECONDS = Histogram("enrichd_operator_reconcile_seconds", "The time of one pass over one resource.")
ERRORS = Counter("enrichd_operator_errors", "Passes and chores that failed, and will be tried again.")


@dataclass
class _Entry:
    uid: str
    reconciler: Reconciler
    changed: bool = True
    figures: object = None
    due: float = 0
    failures: int = 0
    task: asyncio.Task[None] | None = None


class Controller:
    def __init__(self, install: Install, kube: Kube, catalog: CatalogView, prometheus: Prometheus) -> None:
        self.store = Store(self._changed)
        self.catalog = catalog
        self.ticked_at = self._started_at = time.monotonic()
        self._prometheus = prometheus
        self._queries: dict[str, float | Cause] = {}
        self._world = Surroundings(install, kube, self.store, catalog, self._queries)
        self._entries: dict[tuple[Kind, str], _Entry] = {}
        self._deleted: set[str] = set()
        self._news = asyncio.Event()

    async def run(self) -> None:
        await self._resync()  # Nothing is judged missing before everything has been listed.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_every(_POLL_SECONDS, self._poll))
            tasks.create_task(_every(self._world.install.prometheus_seconds, self._query))
            tasks.create_task(_every(_PASS_SECONDS, self._sweep))
            tasks.create_task(_every(_RESYNC_SECONDS, self._resync, at_once=False))
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), _PASS_SECONDS)
                self._news.clear()
                self._start_passes(tasks)

    def _changed(self, kind: Kind, name: str) -> None:
        if entry := self._entries.get((kind, name)):
            entry.changed = True
        self._news.set()

    async def _poll(self) -> None:
        await self.catalog.poll()
        self._news.set()

    def _start_passes(self, tasks: asyncio.TaskGroup) -> None:
        self.ticked_at = now = time.monotonic()
        for (kind, name), entry in list(self._entries.items()):
            body = self.store.objects[kind].get(name)
            if not entry.task and (not body or body["metadata"]["uid"] != entry.uid):
                self._deleted.add(self._entries.pop((kind, name)).reconciler.worker_name)
        for kind in (DATA_WORKERS, GLOB_BATCHES):
            for name, body in self.store.objects[kind].items():
                if (kind, name) not in self._entries:
                    self._entries[kind, name] = _Entry(
                        body["metadata"]["uid"], Reconciler(kind, name, self._world)
                    )
                entry = self._entries[kind, name]
                figures = self.catalog.current, self.catalog.workers.get(entry.reconciler.worker_name)
                news = not entry.failures and (entry.changed or figures != entry.figures)
                if (
                    not entry.task
                    and (news or now >= entry.due)
                    and "deletionTimestamp" not in body["metadata"]
                ):
                    entry.changed, entry.figures = False, figures
                    entry.task = tasks.create_task(self._pass(kind, name, entry))

    async def _pass(self, kind: Kind, name: str, entry: _Entry) -> None:
        try:
            body = self.store.objects[kind].get(name)
            if body and body["metadata"]["uid"] == entry.uid:
                with PASS_SECONDS.time():
                    await entry.reconciler.reconcile(body)
            entry.failures, delay = 0, float(_PASS_SECONDS)
        except Exception as error:  # One resource's fault must not stop the others.
            _note(error, f"{kind.plural}/{name}")
            entry.failures = min(entry.failures + 1, 10)
            delay = min(0.1 * 2**entry.failures, _LONGEST_BACKOFF_SECONDS)
        entry.due, entry.task = time.monotonic() + delay, None
        if entry.changed:
            self._news.set()

    async def _query(self) -> None:
        scalings = (entry.reconciler.policy.scaling for entry in self._entries.values())
        queries = list({scaling.prometheus.query for scaling in scalings if scaling.prometheus})
        values = await asyncio.gather(*map(self._prometheus.value, queries))
        self._queries.clear()
        self._queries.update(zip(queries, values, strict=True))

    async def _sweep(self) -> None:
        """Withdraws what deleted resources declared. A finalizer would do, but could outlive the operator."""
        if not self.catalog.current:
            return
        self._deleted &= self.catalog.workers.keys()
        settled = time.monotonic() - self._started_at > _ADOPTION_SECONDS
        for worker in list(self.catalog.workers.values()):
            if worker.revision.startswith(REVISION_PREFIX) and (settled or worker.name in self._deleted):
                batch = worker.name.removeprefix(scanner_name(""))
                if batch not in self.store.objects[DATA_WORKERS if batch == worker.name else GLOB_BATCHES]:
                    with suppress(NotFound):
                        await self.catalog.remove(worker.name)

    async def _resync(self) -> None:
        for kind in WATCHED:
            marked = self.store.mark(kind)
            self.store.replace(kind, marked, await self._world.kube.list(kind))


async def _every(seconds: float, chore: Callable[[], Awaitable[None]], *, at_once: bool = True) -> None:
    await asyncio.sleep(0 if at_once else seconds)
    while True:
        try:
            await chore()
        except Exception as error:
            _note(error, chore.__name__.strip("_"))
        await asyncio.sleep(seconds)


def _note(error: Exception, what: str) -> None:
    ERRORS.inc()
    log.warning(
        "%s failed and will be tried again: %s", what, error, exc_info=not isinstance(error, EnrichdError)
    )
