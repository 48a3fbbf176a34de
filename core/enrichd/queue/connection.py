"""A connection to NATS that never gives up, and whose every failure is `Unavailable`."""

import asyncio
import logging
import os
import ssl
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from enrichd.errors import InvalidInput, Unavailable
from enrichd.names import check_token

log = logging.getLogger(__name__)

WORKER_INBOX = "_INBOX_worker"
_REQUEST_SECONDS = 5
_STREAM_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True)
class NatsSettings:
    url: str = field(repr=False)
    """One URL, or several with commas between them."""
    namespace: str = "default"
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    credentials_file: str | None = None
    ca_file: str | None = None
    replicas: int = 1
    max_bytes: int = _STREAM_BYTES

    @classmethod
    def from_environment(cls, url: str | None = None) -> Self:
        if not (url := url or os.environ.get("ENRICHD_NATS_URL")):
            raise InvalidInput("ENRICHD_NATS_URL is not set. Set it to a URL such as nats://127.0.0.1:4222.")
        return cls(
            url,
            check_token("ENRICHD_NAMESPACE", os.environ.get("ENRICHD_NAMESPACE") or "default"),
            os.environ.get("ENRICHD_NATS_USER") or None,
            os.environ.get("ENRICHD_NATS_PASSWORD") or None,
            _file("ENRICHD_NATS_CREDS"),
            _file("ENRICHD_NATS_CA"),
            _number("ENRICHD_NATS_REPLICAS", 1),
            _number("ENRICHD_NATS_MAX_BYTES", _STREAM_BYTES),
        )

    def client_options(self) -> dict[str, Any]:
        try:
            tls = ssl.create_default_context(cafile=self.ca_file) if self.ca_file else None
        except ssl.SSLError as error:
            raise InvalidInput("ENRICHD_NATS_CA holds no certificate. Give it a PEM file.") from error
        return {
            "servers": [_server(url.strip()) for url in self.url.split(",")],
            "user": self.user,
            "password": self.password,
            "user_credentials": self.credentials_file,
            "tls": tls,
        }


def _server(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        if parts.scheme in ("nats", "tls") and parts.hostname:
            return f"{parts.scheme}://{parts.netloc}{'' if parts.port else ':4222'}"
    raise InvalidInput(
        "The NATS URL is not valid. Write one such as nats://127.0.0.1:4222 or tls://nats:4222."
    )


def _file(variable: str) -> str | None:
    if (path := os.environ.get(variable)) and not Path(path).is_file():
        raise InvalidInput(f"{variable} names {path}, which is not a file. Mount it, or unset the variable.")
    return path or None


def _number(variable: str, default: int) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or not int(text):
        raise InvalidInput(f"{variable} is {text!r}. Set it to a whole number above 0, such as {default}.")
    return int(text)


class Connection:
    """`receive` gets whatever is sent to a subject under `inbox`. `lost` is told of each disconnection."""

    def __init__(
        self,
        settings: NatsSettings,
        inbox_prefix: str,
        receive: Callable[[Msg], Awaitable[None]],
        lost: Callable[[], None],
    ) -> None:
        self._options: dict[str, Any] = settings.client_options() | {"inbox_prefix": inbox_prefix}
        self._receive, self._lost = receive, lost
        self._client = Client()
        self._requests: set[asyncio.Timeout] = set()
        self._trouble = ""
        self._tried = asyncio.Event()
        self.inbox = ""
        self._keeper = asyncio.create_task(self._stay_connected())

    async def first_attempt(self) -> None:
        """Returns once NATS has answered or has failed to. It need not be up yet."""
        await self._tried.wait()

    async def close(self) -> None:
        if self._client.is_connected:
            with suppress(nats.errors.Error, OSError):
                await flush(self._client, 1)  # The last acks
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        with suppress(nats.errors.Error, OSError):
            await self._client.close()

    @contextmanager
    def client(self) -> Iterator[Client]:
        # While it reconnects the client would buffer messages, and send them when they are out of date.
        if not (self._client.is_connected and self.inbox):
            raise Unavailable(
                f"NATS is not connected ({self._trouble or 'the connection was lost'}). "
                "Check that it runs, and its URL, credentials and ENRICHD_NATS_CA."
            )
        try:
            yield self._client
        except nats.errors.NoRespondersError as error:
            raise Unavailable(
                "JetStream does not answer. Start nats-server with `jetstream` enabled for this account."
            ) from error
        except nats.errors.MaxPayloadError as error:
            raise Unavailable("NATS refused a large message. Raise its `max_payload` to 1MB.") from error
        except (nats.errors.Error, OSError) as error:
            raise Unavailable(
                f"NATS did not answer ({self._trouble or _described(error)}). "
                "Check its health and this user's permissions."
            ) from error

    async def request(self, subject: str, data: bytes, headers: dict[str, str] | None) -> bytes:
        """Ends as soon as the connection is lost, where the client would wait out its time."""
        with self.client() as client:
            async with asyncio.timeout(None) as deadline:
                self._requests.add(deadline)
                try:
                    return (await client.request(subject, data, _REQUEST_SECONDS, headers=headers)).data
                finally:
                    self._requests.discard(deadline)

    async def _stay_connected(self) -> None:
        # The client reconnects by itself, but closes for good after some of the server's errors.
        while True:
            self._client, self.inbox, closed = Client(), "", asyncio.Event()
            try:
                await self._connect(closed)
                await closed.wait()
            except Exception as error:
                await self._note(error)
            await asyncio.sleep(1)

    async def _connect(self, closed: asyncio.Event) -> None:
        async def on_closed() -> None:
            closed.set()

        async def on_disconnected() -> None:
            while self._requests:
                self._requests.pop().reschedule(0)
            self._lost()

        await self._client.connect(
            **self._options,
            name="enrichd",
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            ping_interval=5,
            max_outstanding_pings=3,
            skip_subject_validation=True,
            error_cb=self._note,
            closed_cb=on_closed,
            disconnected_cb=on_disconnected,
            reconnected_cb=self._recovered,
        )
        inbox = self._client.new_inbox()
        await self._client.subscribe(f"{inbox}.>", cb=self._receive)
        self.inbox = inbox
        await self._recovered()

    async def _note(self, error: Exception) -> None:
        if self._trouble and isinstance(error, ConnectionResetError | BrokenPipeError):
            return  # The server hangs up after it has refused us, and the refusal says more.
        if (trouble := _described(error)) != self._trouble:
            log.warning("NATS: %s. Trying again.", trouble)
        self._trouble = trouble
        self._tried.set()

    async def _recovered(self) -> None:
        if self._trouble:
            log.info("NATS is connected.")
        self._trouble = ""
        self._tried.set()


async def flush(client: Client, seconds: int) -> None:
    """Returns once the server has dealt with all that was published. The client's first ping overtakes its buffer."""
    await client.flush(seconds)
    await client.flush(seconds)


def _described(error: Exception) -> str:
    return str(error).removeprefix("nats: ") or type(error).__name__
