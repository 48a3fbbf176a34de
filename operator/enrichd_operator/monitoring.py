"""The operator's `/metrics` and `/healthz`."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import REGISTRY
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from enrichd_operator.controller import Controller
from enrichd_operator.objects import DATA_WORKERS, GLOB_BATCHES

_STUCK_SECONDS = 60


class _Resources(Collector):
    """Reads the store at each scrape, so a deleted resource leaves no series."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def collect(self) -> Iterator[GaugeMetricFamily]:
        objects = self._controller.store.objects
        replicas = GaugeMetricFamily(
            "enrichd_worker_replicas", "A DataWorker's pods.", labels=["worker", "state"]
        )
        for name, body in objects[DATA_WORKERS].items():
            for state in ("desired", "ready"):
                replicas.add_metric([name, state], body.get("status", {}).get(f"{state}Replicas", 0))
        stalled = GaugeMetricFamily(
            "enrichd_resource_stalled", "1 while a resource cannot go on unaided.", labels=["kind", "name"]
        )
        for body in [*objects[DATA_WORKERS].values(), *objects[GLOB_BATCHES].values()]:
            holding = [condition["type"] for condition in body.get("status", {}).get("conditions", [])]
            stalled.add_metric([body["kind"], body["metadata"]["name"]], "Stalled" in holding)
        yield replicas
        yield stalled
        yield GaugeMetricFamily(
            "enrichd_operator_catalog_up", "1 while the catalog answers.", self._controller.catalog.current
        )


@asynccontextmanager
async def monitored(controller: Controller, host: str | None, port: int) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        """Fails when the operator's own loop has stopped, and not because something else is down."""
        alive = time.monotonic() - controller.ticked_at < _STUCK_SECONDS
        return web.Response(status=200 if alive else 503, text="ok" if alive else "The loop has stopped.")

    REGISTRY.register(_Resources(controller))
    application = web.Application()
    application.add_routes([web.get("/healthz", healthz), web.get("/metrics", make_aiohttp_handler())])
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield
    finally:
        await runner.cleanup()
