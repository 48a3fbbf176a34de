"""The two sources of figures, the catalog and Prometheus. One poll serves every worker."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import aiohttp

from enrichd import Client
from enrichd.errors import EnrichdError, Unavailable
from enrichd.wire.control import BatchDeclaration, BatchStatus, WorkerDeclaration, WorkerStatus, scanner_name
from enrichd_operator.objects import Cause

_QUERY_TIMEOUT = aiohttp.ClientTimeout(total=5)
# One failed poll changes nothing that needs saying: the replicas hold either way.
_PATIENCE_SECONDS = 3

NO_PROMETHEUS = Cause("PrometheusUnreachable", "The chart's prometheus.url is not set, so the replicas hold.")


class CatalogView:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._poller = ThreadPoolExecutor(1)  # Its own thread, so that declarations never delay a wake-up.
        self._declared_at: dict[str, float] = {}
        self._answered_at = time.monotonic()
        self.workers: dict[str, WorkerStatus] = {}
        self._answers = False
        self.outage: Cause | None = None
        """Set once polls have failed for a while."""

    @property
    def current(self) -> bool:
        """Whether the figures are fresh enough to act on."""
        return self._answers and time.monotonic() - self._answered_at < _PATIENCE_SECONDS

    async def poll(self) -> None:
        started = time.monotonic()
        try:
            listed = await asyncio.get_running_loop().run_in_executor(self._poller, self._client.workers.list)
        except EnrichdError as error:
            self._answers = False
            if not self.outage and time.monotonic() - self._answered_at > _PATIENCE_SECONDS:
                self.outage = Cause("CatalogUnreachable", f"{error} The replicas hold meanwhile.")
            return
        # A poll that began before a declaration ended may not show it.
        self._declared_at = {name: at for name, at in self._declared_at.items() if at >= started}
        newer = {name: self.workers[name] for name in self._declared_at if name in self.workers}
        self.workers = {worker.name: worker for worker in listed} | newer
        self._answers, self.outage, self._answered_at = True, None, time.monotonic()

    async def declare(self, name: str, declaration: WorkerDeclaration | BatchDeclaration) -> None:
        def call() -> WorkerStatus:
            if isinstance(declaration, WorkerDeclaration):
                return self._client.workers.declare(name, declaration)
            self._client.batches.declare(name, declaration)
            return self._client.workers.get(scanner_name(name))

        worker = await asyncio.to_thread(call)
        self.workers[worker.name], self._declared_at[worker.name] = worker, time.monotonic()

    async def batch(self, name: str) -> BatchStatus:
        return await asyncio.to_thread(self._client.batches.get, name)

    async def remove(self, worker: str) -> None:
        """Removes a worker, or the batch that a scanner serves."""
        batch = worker.removeprefix(scanner_name(""))
        await asyncio.to_thread(
            (self._client.workers if batch == worker else self._client.batches).remove, batch
        )
        self.workers.pop(worker, None)


class Prometheus:
    def __init__(self, session: aiohttp.ClientSession, url: str, authorization: str | None = None) -> None:
        self._session = session
        self._url = url.rstrip("/")
        self._headers = {"Authorization": authorization.strip()} if authorization else {}

    async def value(self, query: str) -> float | Cause:
        if not self._url:
            return NO_PROMETHEUS
        try:
            async with self._session.get(
                f"{self._url}/api/v1/query",
                params={"query": query},
                headers=self._headers,
                timeout=_QUERY_TIMEOUT,
            ) as response:
                if response.status not in (200, 400, 422):
                    raise Unavailable(f"HTTP {response.status}")
                return total(await response.json())
        except (aiohttp.ClientError, TimeoutError, Unavailable, ValueError, LookupError, TypeError) as error:
            symptom = str(error) if isinstance(error, Unavailable) else type(error).__name__
            return Cause(
                "PrometheusUnreachable",
                f"Prometheus gave no answer ({symptom}), so the replicas hold. Check prometheus.url.",
            )


def total(answer: dict[str, Any]) -> float | Cause:
    """The sum of an instant query's values."""
    if answer["status"] != "success":
        return Cause("QueryFailed", f"Prometheus refuses the query, so the replicas hold: {answer['error']}")
    kind, result = answer["data"]["resultType"], answer["data"]["result"]
    if kind not in ("scalar", "vector"):
        return Cause("QueryFailed", f"The query gives a {kind}, so the replicas hold. Make it give a number.")
    samples = [result] if kind == "scalar" else [series["value"] for series in result]
    value = sum(float(number) for _, number in samples)
    if not samples or math.isnan(value):
        return Cause(
            "QueryFailed",
            "The query has no value, so the replicas hold. If that means 0, add 'or vector(0)'.",
        )
    return value
