"""HTTP to one catalog: pooled connections, a bearer token, typed JSON, and failures as `EnrichdError`."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote, urlencode

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, LocationValueError, MaxRetryError, NewConnectionError

from enrichd.errors import EnrichdError, InvalidInput, Unavailable, error_for

T = TypeVar("T")
Body = bytes | BinaryIO | Iterable[bytes]
Query = Mapping[str, str | float | list[str] | None]

CHUNK_BYTES = 1024 * 1024
_CONNECT_SECONDS = 5
_PROBLEM_BYTES = 64 * 1024
_GATEWAY_FAULTS = (502, 504)  # An ingress answers with these while the catalog restarts.
# A server may close an idle connection just as it is reused, so a read is worth one more try.
_READ_AGAIN = urllib3.Retry(total=1, connect=0, other=0, redirect=False, respect_retry_after_header=False)


def segment(name: str) -> str:
    """`name` as one segment of a URL's path."""
    return quote(name, safe="")


class Transport:
    """Thread-safe. `timeout` bounds each wait for the server, and not the whole of a long transfer."""

    def __init__(self, url: str, token: str | None, *, timeout: float = 60, connections: int = 10) -> None:
        try:
            parts = urllib3.util.parse_url(url.strip())
            if parts.scheme not in ("http", "https") or parts.auth or parts.query:
                raise LocationValueError
            self._pool = urllib3.connection_from_url(parts.url, maxsize=connections, blocksize=CHUNK_BYTES)
        except LocationValueError:
            raise InvalidInput(
                "The server's address is not a plain http or https URL. Write one such as http://localhost:8080."
            ) from None
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InvalidInput("The token holds characters that no token has. Copy it again.")
        self.url = parts.url.rstrip("/")
        self.timeout = timeout
        self._root = (parts.path or "").rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def close(self) -> None:
        self._pool.close()

    def call(self, method: str, path: str, answer: type[T], json: Any = msgspec.UNSET, **options: Any) -> T:
        """Like `send`, and decodes the answer as `answer`."""
        data = self.send(method, path, json, **options)
        try:
            return msgspec.json.decode(data, type=answer)
        except msgspec.DecodeError as error:
            raise EnrichdError(
                f"The answer from {self.url} is not what enrichd sends ({error}). "
                "Check the address, and that client and server have the same version."
            ) from None

    def send(self, method: str, path: str, json: Any = msgspec.UNSET, **options: Any) -> bytes:
        """Sends `json`, if it is given, and returns the answer's body. It takes the options of `open`."""
        if json is not msgspec.UNSET:
            headers = {"Content-Type": "application/json", **options.get("headers", {})}
            options |= {"body": msgspec.json.encode(json), "headers": headers}
        with self.open(method, path, **options) as response:
            return response.read()

    def chunks(self, path: str, **options: Any) -> Generator[bytes, None, None]:
        """Streams the answer to a GET. An answer that is cut short raises `Unavailable`."""
        with self.open("GET", path, **options) as response:
            yield from response.stream(CHUNK_BYTES)

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        wait: float = 0,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """`path` is already percent-encoded. `wait` is how long the server was asked to hold its answer."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            response = self._pool.urlopen(
                method,
                self._root + path + (f"?{urlencode(given, doseq=True)}" if given else ""),
                body=body,
                headers={**self._headers, **(headers or {})},
                timeout=urllib3.Timeout(
                    connect=min(_CONNECT_SECONDS, self.timeout), read=self.timeout + wait
                ),
                retries=_READ_AGAIN if method == "GET" else False,
                redirect=False,
                preload_content=False,
            )
            try:
                if response.status >= 300:
                    raise self._refusal(response)
                yield response
            finally:
                if not response.closed:
                    response.close()  # Unread bytes would reach the connection's next user.
                response.release_conn()
        except UnicodeEncodeError:
            raise InvalidInput(
                "The request holds text that is not valid Unicode. Write it in UTF-8."
            ) from None
        except HTTPError as error:
            raise Unavailable(
                f"The server at {self.url} {_symptom(error)}. Check the address, and that it is running."
            ) from error

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> EnrichdError:
        try:
            detail = str(msgspec.json.decode(response.read(_PROBLEM_BYTES))["detail"])
        except (msgspec.DecodeError, KeyError, TypeError):
            detail = (
                f"The server at {self.url} answered {response.status} {response.reason}, and not as enrichd "
                "does. Check the address, and any proxy in between."
            )
        return error_for(503 if response.status in _GATEWAY_FAULTS else response.status, detail)


def _symptom(error: Exception) -> str:
    cause = error.reason if isinstance(error, MaxRetryError) else error
    if isinstance(cause, NewConnectionError):
        return f"cannot be reached ({getattr(cause.__cause__, 'strerror', None) or 'no connection'})"
    if isinstance(cause, urllib3.exceptions.TimeoutError):
        return "did not answer in time"
    if isinstance(cause, urllib3.exceptions.SSLError):
        return f"failed the TLS check ({cause})"
    return "broke off the connection"
