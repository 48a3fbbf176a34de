"""Sends a request, and turns its failure into the right end for a task."""

from collections.abc import Mapping
from contextlib import suppress

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader

from enrichd import RetryLater, Unprocessable

_MAX_ANSWER_BYTES = 4 * 1024 * 1024
_DEFAULT_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 5, 3600


class Sender:
    """Follows no redirect, which could carry a secret elsewhere. Reasons never quote a URL or an answer."""

    def __init__(self, peer: str, timeout_seconds: float) -> None:
        self._peer = peer
        self._pool = urllib3.PoolManager(timeout=urllib3.Timeout(total=timeout_seconds), retries=False)

    def send(self, method: str, url: str, body: bytes, headers: Mapping[str, str]) -> bytes:
        try:
            response = self._pool.request(method, url, body=body, headers=headers, preload_content=False)
            with response:
                answer = response.read(_MAX_ANSWER_BYTES)
        except HTTPError as error:
            raise ConnectionError(
                f"{self._peer} did not answer ({type(error).__name__}). Check its address and that it is running."
            ) from None
        if 200 <= (status := response.status) < 300:
            return answer
        reason, wait = f"{self._peer} answered {status}", response.headers.get("Retry-After")
        if status == 429 or (status == 503 and wait):
            raise RetryLater(f"{reason}, and asks for fewer requests.", seconds=seconds_to_wait(wait))
        if status >= 500 or status in (408, 425):
            raise ConnectionError(f"{reason}. Look in its log.")
        remedy = "credentials" if status in (401, 403) else "final URL" if status < 400 else "URL and request"
        raise Unprocessable(f"{reason}. Check the {remedy} in the worker's config.")


def checked_url(url: str) -> str:
    """For a config's validator."""
    with suppress(HTTPError):
        if (parts := urllib3.util.parse_url(url)).scheme in ("http", "https") and parts.host:
            if parts.auth:
                raise ValueError("A user and password in the URL are not sent. Use an Authorization header")
            return url
    raise ValueError("Write a URL that starts with http:// or https:// and a host")


def seconds_to_wait(retry_after: str | None, default: float = _DEFAULT_WAIT_SECONDS) -> float:
    """Reads a `Retry-After` header, which holds seconds or a date."""
    try:
        return min(max(urllib3.Retry().parse_retry_after(retry_after or ""), 1), _LONGEST_WAIT_SECONDS)
    except InvalidHeader:
        return default
