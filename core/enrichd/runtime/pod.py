"""The `enrichd worker` role: one revision of one worker, with its probes and metrics."""

import asyncio
import gc
import logging
import os
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import uvloop

from enrichd.errors import EnrichdError, InvalidInput
from enrichd.logs import log_to_stderr
from enrichd.runtime.calls import Calls
from enrichd.runtime.committer import Ended
from enrichd.runtime.memory import rare_collections
from enrichd.runtime.messages import ContentSource, Loaded, LoadError
from enrichd.runtime.pool import Pool, Tenant
from enrichd.runtime.supervisor import Supervisor, load, report
from enrichd.wire.control import Assignment

log = logging.getLogger(__name__)

_TERMINATION_LOG = Path("/dev/termination-log")
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 60.0
_REMIND_SECONDS = 1.0


def run() -> None:
    """Runs until SIGTERM, then finishes the running tasks and hands back the rest."""
    log_to_stderr()
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    try:
        with rare_collections():
            uvloop.run(_serve())
    except EnrichdError as error:
        _leave_note(str(error))
        raise
    sys.stderr.flush()
    os._exit(0)  # A thread may still wait for a catalog that is gone, and Python would wait for the thread.


async def _serve() -> None:
    tenant = Tenant(_assignment())
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Pool(tenant.assignment.concurrency or 1, Path(tempfile.gettempdir())) as pool:
        pool.warm_up(1)
        await _Pod(tenant, pool, stop).serve()


class _Pod:
    def __init__(self, tenant: Tenant, pool: Pool, stop: asyncio.Event) -> None:
        # These take as long to import as the child takes to start, so they come after it has been started.
        from enrichd.queue.nats import NatsSettings
        from enrichd.runtime.http_link import HttpLink
        from enrichd.runtime.probes import Probes

        self._tenant, self._pool, self._stop = tenant, pool, stop
        self._settings = NatsSettings.from_environment()
        url, token = _required("ENRICHD_URL"), _required("ENRICHD_TOKEN")
        content = ContentSource(os.environ.get("ENRICHD_BLOBS_URL") or None, url, token)
        self._calls = Calls(HttpLink(url, token), content)
        self._probes = Probes(tenant.assignment.name, os.environ.get("ENRICHD_METRICS_ADDRESS") or ":9090")
        self._supervisor: Supervisor | None = None

    async def serve(self) -> None:
        working, stopped = asyncio.create_task(self._work()), asyncio.create_task(self._stop.wait())
        await asyncio.wait([working, stopped], return_when=asyncio.FIRST_COMPLETED)
        if self._supervisor:
            self._supervisor.stop()
        else:
            working.cancel()
        with suppress(asyncio.CancelledError):
            await working

    async def _work(self) -> None:
        from enrichd.queue.nats import NatsQueue

        loaded = await self._load()
        queue = await NatsQueue.connect(self._settings, worker=True)
        try:
            supervisor = Supervisor(self._tenant, loaded, self._pool, self._calls, queue, self._observe)
            await self._register(supervisor)
            self._supervisor, self._probes.ready = supervisor, True
            _leave_note("")
            log.info("%s is ready at revision %s.", supervisor.name, self._tenant.assignment.revision)
            gc.freeze()
            await supervisor.run()
        finally:
            await queue.close()

    async def _load(self) -> Loaded:
        """A revision that does not load stays up: its cause is then in view, and a download may yet work."""
        pause, said = _FIRST_RETRY_SECONDS, ""
        while True:
            try:
                return await load(self._pool, self._tenant)
            except LoadError as error:
                if said != str(error):
                    log.error("%s cannot start. %s", self._tenant.assignment.name, said := str(error))
                    _leave_note(said)
                retry = time.monotonic() + pause
                while not await report(self._calls, self._tenant, error) and time.monotonic() < retry:
                    await asyncio.sleep(_REMIND_SECONDS)
                await asyncio.sleep(max(0, retry - time.monotonic()))
                pause = min(pause * 2, _LAST_RETRY_SECONDS)

    async def _register(self, supervisor: Supervisor) -> None:
        said = ""
        while True:
            try:
                return await supervisor.register()
            except EnrichdError as error:  # The operator may not have declared this revision yet.
                if said != str(error):
                    log.warning("Waiting to register. %s", said := str(error))
                if isinstance(error, InvalidInput):
                    await report(self._calls, self._tenant, LoadError("InvalidHandles", said))
                await asyncio.sleep(_REMIND_SECONDS / 2)

    def _observe(self, ended: Sequence[Ended]) -> None:
        for _, outcome in ended:
            self._probes.task_seconds.observe(outcome.seconds)


def _assignment() -> Assignment:
    try:
        return msgspec.json.decode(_required("ENRICHD_WORKER"), type=Assignment)
    except msgspec.DecodeError as error:
        raise InvalidInput(
            f"ENRICHD_WORKER is not valid ({error}). Set it to JSON such as "
            '{"name": "thumbnail", "revision": "1", "uses": "thumbnail"}.'
        ) from None


def _required(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise InvalidInput(
            f"{variable} is not set. The operator sets it in a worker's pod; elsewhere you do."
        )
    return value


def _leave_note(text: str) -> None:
    """Kubernetes shows this file as the reason why the container ended."""
    if _TERMINATION_LOG.is_file():
        with suppress(OSError):
            _TERMINATION_LOG.write_text(text)
