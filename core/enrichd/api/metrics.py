"""Prometheus metrics and probes. Labels are workers, declared batches and route templates: never paths."""

import time
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPMethod

from litestar import Response, get
from litestar.datastructures import State
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from enrichd.api.common import Desks
from enrichd.catalog import Catalog
from enrichd.errors import Unavailable

_FILE_STATES = ("matched", "ingested", "unchanged", "missing", "skipped", "failed")
_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "enrichd_http_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "enrichd_http_request_seconds",
            "Time until an answer began.",
            ["method", "route"],
            buckets=_BUCKETS,
            registry=self.registry,
        )

    def measuring(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            began = time.perf_counter()

            async def noting(message: Message) -> None:
                if message["type"] == "http.response.start":
                    method = str(scope.get("method"))
                    labels = (
                        method if method in HTTPMethod.__members__ else "other",
                        scope.get("path_template") or "other",
                    )
                    self._requests.labels(*labels, message["status"]).inc()
                    self._seconds.labels(*labels).observe(time.perf_counter() - began)
                await send(message)

            await app(scope, receive, noting)

        return measured

    def collect(self) -> Iterator[Metric]:
        outcomes = CounterMetricFamily(
            "enrichd_task_outcomes", "Runs that ended.", labels=["worker", "outcome"]
        )
        counted = dict(self._catalog.work.outcomes)
        with suppress(Unavailable):  # An unknown backlog is absent, never zero.
            for worker in self._catalog.workers.list():
                for outcome in ("done", "skipped", "failed", "retried"):
                    counted.setdefault((worker.name, outcome), 0)
            yield from self._workers()
            yield from self._batches()
        for labels, count in counted.items():
            outcomes.add_metric(labels, count)
        yield outcomes
        if self._catalog.ledger.leading:
            yield GaugeMetricFamily(
                "enrichd_queue_up",
                "Whether the dispatcher reaches its queue.",
                self._catalog.ledger.held is not None,
            )

    def _workers(self) -> Iterator[Metric]:
        workers = self._catalog.workers.list()
        for name, field, meaning in (
            ("backlog", "backlog", "Unfinished tasks, running ones included."),
            ("oldest_task_seconds", "oldest_seconds", "How long the oldest pending task has waited."),
            ("ready", "ready", "Whether the declared revision has registered."),
            ("suspended", "suspended", "Whether the worker is suspended."),
        ):
            gauge = GaugeMetricFamily(f"enrichd_worker_{name}", meaning, labels=["worker"])
            for worker in workers:
                gauge.add_metric([worker.name], getattr(worker, field))
            yield gauge
        ended = GaugeMetricFamily(
            "enrichd_worker_tasks", "Ended tasks, by their state.", labels=["worker", "state"]
        )
        for worker in workers:
            for state in ("done", "skipped", "failed"):
                ended.add_metric([worker.name, state], getattr(worker, state))
        yield ended

    def _batches(self) -> Iterator[Metric]:
        files = GaugeMetricFamily(
            "enrichd_batch_files", "The latest scan's counts.", labels=["batch", "state"]
        )
        pending = GaugeMetricFamily(
            "enrichd_batch_pending_tasks", "Unfinished tasks that it caused.", labels=["batch"]
        )
        for batch in self._catalog.batches.list(submitted=False):
            pending.add_metric([batch.id], batch.pending)
            for state in _FILE_STATES:
                files.add_metric([batch.id, state], getattr(batch, state))
        yield from (files, pending)


@get("/metrics", sync_to_thread=True, security=[{}])
def metrics(state: State) -> Response[bytes]:
    return Response(generate_latest(state.metrics.registry), media_type="text/plain; version=0.0.4")


@get("/healthz", security=[{}])
async def healthz() -> str:
    return "ok"


@get("/readyz", sync_to_thread=True, security=[{}])
def readyz(catalog: Desks) -> str:
    """Whether the database answers. A lost queue stops no request, so it does not count."""
    catalog.feed.read("now")
    return "ok"


ROUTES = [metrics, healthz, readyz]
