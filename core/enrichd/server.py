"""A catalog with its API: as the `serve` role, or embedded for one client command."""

import asyncio
import gc
import logging
import os
import secrets
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import uvloop
from anyio.from_thread import start_blocking_portal

from enrichd.api import Tokens, listening
from enrichd.catalog import Catalog
from enrichd.catalog.service import running
from enrichd.errors import InvalidInput
from enrichd.logs import log_to_stderr
from enrichd.queue.connection import NatsSettings
from enrichd.queue.memory import MemoryQueue
from enrichd.queue.nats import NatsQueue

log = logging.getLogger(__name__)


def admin_token(data: Path) -> str:
    """ENRICHD_TOKEN, or else the token that is generated once into the data folder."""
    if token := os.environ.get("ENRICHD_TOKEN", "").strip():
        return token
    file = data / "token"
    if not file.exists() or not file.stat().st_size:
        file.touch(mode=0o600)
        file.write_text(secrets.token_urlsafe(32))
    return file.read_text().strip()


def tokens_for(data: Path) -> Tokens:
    reader, worker = (os.environ.get(f"ENRICHD_{role}_TOKEN", "").strip() for role in ("READER", "WORKER"))
    return Tokens(admin_token(data), reader, worker)


def serve(host: str, port: int) -> None:
    """Runs until SIGTERM or Ctrl-C."""
    if not (data := os.environ.get("ENRICHD_DATA")):
        raise InvalidInput("`enrichd serve` needs a data folder. Name one in ENRICHD_DATA.")
    log_to_stderr()
    with closing(Catalog.from_environment(Path(data))) as catalog:
        uvloop.run(_serve(catalog, NatsSettings.from_environment(), host, port))


async def _serve(catalog: Catalog, nats: NatsSettings, host: str, port: int) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    queue = await NatsQueue.connect(nats)
    try:
        async with running(catalog, queue), listening(catalog, tokens_for(catalog.data), host, port) as url:
            log.info("The catalog is at %s", url)
            # Collecting the modules' own objects again and again would slow each commit.
            gc.freeze()
            gc.set_threshold(50_000)
            await stopping.wait()
    finally:
        await queue.close()


@contextmanager
def embedded(data: Path) -> Iterator[tuple[str, str]]:
    """A catalog with no workers, on loopback, in a thread. Yields its URL and a token for it."""
    token = secrets.token_urlsafe(32)

    @asynccontextmanager
    async def served(catalog: Catalog) -> AsyncIterator[str]:
        async with running(catalog, MemoryQueue()), listening(catalog, Tokens(token), "127.0.0.1", 0) as url:
            yield url

    with (
        closing(Catalog.from_environment(data)) as catalog,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(served(catalog)) as url,
    ):
        yield url, token
