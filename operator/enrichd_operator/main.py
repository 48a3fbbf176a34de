"""`enrichd operator`: serves the namespace in `ENRICHD_NAMESPACE`, for the catalog at `ENRICHD_URL`."""

import asyncio
import logging
import os
from contextlib import AsyncExitStack, suppress

import aiohttp
import kopf

from enrichd import Client
from enrichd.errors import InvalidInput
from enrichd_operator import handlers
from enrichd_operator.controller import Controller
from enrichd_operator.figures import CatalogView, Prometheus
from enrichd_operator.install import SETTINGS_VARIABLE, Install
from enrichd_operator.kube import Kube
from enrichd_operator.monitoring import monitored
from enrichd_operator.objects import MANAGER

_CATALOG_TIMEOUT_SECONDS = 10


def run() -> None:
    for name in (SETTINGS_VARIABLE, "ENRICHD_NAMESPACE", "ENRICHD_URL"):
        if not os.environ.get(name):
            raise InvalidInput(
                f"{name} is not set. The Helm chart runs the operator; on a laptop, use 'enrichd up'."
            )
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)  # It logs a line for each event.
    asyncio.run(
        _operate(Install.model_validate_json(os.environ[SETTINGS_VARIABLE]), os.environ["ENRICHD_NAMESPACE"])
    )


async def _operate(install: Install, namespace: str) -> None:
    async with AsyncExitStack() as stack:
        kube = await Kube.connect(namespace)
        stack.push_async_callback(kube.close)
        session = await stack.enter_async_context(aiohttp.ClientSession())
        prometheus = Prometheus(
            session, install.prometheus_url, os.environ.get("ENRICHD_PROMETHEUS_AUTHORIZATION")
        )
        controller = Controller(
            install, kube, CatalogView(Client(timeout=_CATALOG_TIMEOUT_SECONDS)), prometheus
        )
        await stack.enter_async_context(monitored(controller, install.metrics_host, install.metrics_port))

        stop = asyncio.Event()
        looping = asyncio.create_task(controller.run())
        looping.add_done_callback(lambda _: stop.set())
        await kopf.operator(
            registry=handlers.registry(controller.store, at_exit=looping.cancel),
            settings=handlers.settings(),
            namespaces=[namespace],
            standalone=True,
            identity=MANAGER,  # type: ignore[arg-type]  # Its default asks for a user name, which a pod may lack.
            stop_flag=stop,
        )
        looping.cancel()
        with suppress(asyncio.CancelledError):
            await looping
