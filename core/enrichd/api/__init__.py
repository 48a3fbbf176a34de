"""The REST API: thin routes over the catalog's desks."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from enrichd.access import Tokens
from enrichd.api.app import build
from enrichd.api.problems import answering_when_stopped
from enrichd.catalog import Catalog
from enrichd.errors import InvalidInput

__all__ = ["Tokens", "listening"]

_DRAIN_SECONDS = 2
_KEEP_ALIVE_SECONDS = 120  # Longer than a proxy's, which would otherwise send on a connection as it closes.


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Whoever runs the catalog decides when it stops.


@asynccontextmanager
async def listening(catalog: Catalog, tokens: Tokens, host: str, port: int) -> AsyncIterator[str]:
    """Serves the API and the console, and yields their URL. Port 0 takes any free one."""
    with _bound(host, port) as listener:
        config = uvicorn.Config(
            answering_when_stopped(build(catalog, tokens)),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",  # Its messages quote paths.
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            yield f"http://{shown}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, port), family=family, backlog=2048, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InvalidInput(
            f"Cannot listen on {host}:{port}: {cause}. Choose another port with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
