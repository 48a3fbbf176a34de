"""A worker pod's `/healthz`, `/readyz` and `/metrics`."""

import asyncio
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CONTENT_TYPE_LATEST, Histogram, generate_latest

from enrichd.errors import InvalidInput

_TICK_SECONDS = 5
_STUCK_SECONDS = 60
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600, 3600)


class Probes:
    """Health means that the event loop turns. An absent catalog or NATS is no reason to restart a pod."""

    def __init__(self, worker: str, address: str) -> None:
        self.ready = False
        self.task_seconds = Histogram(
            "enrichd_task_seconds", "How long one task ran.", ["worker"], buckets=_BUCKETS
        ).labels(worker)
        self._tick()
        probes = self

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, body = probes._answer(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("Content-Type", CONTENT_TYPE_LATEST)
                self.send_header("Content-Length", str(len(body)))
                with suppress(ConnectionError):  # A probe that timed out has hung up.
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_: object, **__: object) -> None:
                pass

        server = ThreadingTCPServer(("", 0), Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.daemon_threads = _listener(address), True
        threading.Thread(target=server.serve_forever, args=[_STUCK_SECONDS], daemon=True).start()

    def _tick(self) -> None:
        self._ticked = time.monotonic()
        asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _answer(self, path: str) -> tuple[int, bytes]:
        match path:
            case "/metrics":
                return 200, generate_latest()
            case "/healthz":
                return (
                    (200, b"ok\n") if time.monotonic() - self._ticked < _STUCK_SECONDS else (503, b"stuck\n")
                )
            case "/readyz":
                return (200, b"ok\n") if self.ready else (503, b"This revision has not registered.\n")
        return 404, b"Try /metrics, /healthz or /readyz.\n"


def _listener(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    try:
        if not host and socket.has_dualstack_ipv6():
            return socket.create_server(("", int(port)), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server((host, int(port)))
    except (OSError, ValueError, OverflowError) as error:
        raise InvalidInput(
            f"Cannot serve metrics on {address} ({error}). Set ENRICHD_METRICS_ADDRESS to a free HOST:PORT."
        ) from error
