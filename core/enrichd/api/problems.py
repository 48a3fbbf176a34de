"""Every error as an RFC 9457 problem document."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException
from litestar.types import ASGIApp, Receive, Scope, Send
from litestar.types import Message as Event

from enrichd.api.common import AnyRequest
from enrichd.errors import EnrichdError
from enrichd.logs import without_data
from enrichd.wire import Message

log = logging.getLogger(__name__)

_REMEDIES = {
    404: "There is no such route. /openapi.json lists them.",
    405: "This route does not take that method. /openapi.json lists those that it does.",
    413: "The request's body is too large. Send it in parts, or store it as a file.",
}


class ProblemDocument(Message):
    title: str
    status: int
    detail: str
    type: str = "about:blank"


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response[Any]:
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, {})
    return Response(
        ProblemDocument(HTTPStatus(status).phrase, status, detail.encode(errors="replace").decode()),
        status_code=status,
        media_type="application/problem+json",
        headers=usual | (headers or {}),
    )


def answering_when_stopped(app: ASGIApp) -> ASGIApp:
    """A stopping server cancels slow requests. Its own answer would be a 500, which no client tries again."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answered = False

        async def noting(event: Event) -> None:
            nonlocal answered
            answered = True
            await send(event)

        try:
            await app(scope, receive, noting)
        except asyncio.CancelledError:
            if not answered:
                stopping = problem(503, "The catalog is stopping. Send the request again.")
                await stopping.to_asgi_response(None, Request(scope))(scope, receive, send)
            raise

    return guarded


def respond(_: AnyRequest, error: Exception) -> Response[Any]:
    if isinstance(error, EnrichdError):
        return problem(error.status, str(error))
    if isinstance(error, RecursionError):
        return problem(400, "The JSON is nested too deeply. Flatten it.")
    if isinstance(error, HTTPException) and error.status_code < 500:
        faults = error.extra if isinstance(error.extra, list) else []
        detail = " ".join(f"{fault.get('key', 'The body')}: {fault['message']}." for fault in faults)
        return problem(
            error.status_code, detail or _REMEDIES.get(error.status_code, error.detail), error.headers
        )
    log.error("A request failed: %s", without_data(error))
    return problem(500, "The catalog failed unexpectedly. Its log says where.")
