"""The change feed, by long poll or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated, get_args

import msgspec
from litestar import Response, get
from litestar.params import (
    FromQuery,
    QueryParameter,
)
from litestar.response import ServerSentEvent, ServerSentEventMessage

from enrichd.access import READ
from enrichd.api.common import AnyRequest, Desks, Limit
from enrichd.catalog import Catalog
from enrichd.catalog.feed import Interest
from enrichd.errors import EnrichdError, InvalidInput
from enrichd.wire import Page
from enrichd.wire.elements import Action, Change

_LONGEST_WAIT = 300
_KEEP_ALIVE_SECONDS = 15
_READ_GAP_SECONDS = 0.02  # A listener whose filter passes nothing must not read after every commit.


@get("/notifications", guards=READ)
async def notifications(
    request: AnyRequest,
    catalog: Desks,
    after: Annotated[
        str | None, QueryParameter(description="A cursor, or `now`. Without it, the oldest kept.")
    ] = None,
    wait: Annotated[
        float, QueryParameter(ge=0, description="Seconds to wait for a change, 300 at most.")
    ] = 0,
    path: Annotated[str | None, QueryParameter(description="A file, a folder or a glob.")] = None,
    type: FromQuery[str | None] = None,
    dtype: FromQuery[str | None] = None,
    action: FromQuery[list[str] | None] = None,
    limit: Limit = 1000,
) -> Response[Page[Change]]:
    """Changes in order. With `Accept: text/event-stream`, events that resume from `Last-Event-ID`."""
    actions = {name for listed in action or () for name in listed.split(",")}
    if not actions <= set(get_args(Action)):
        raise InvalidInput(f"An action is one of: {', '.join(get_args(Action))}.")
    interest = Interest(path, type, dtype, tuple(actions))
    if "text/event-stream" not in request.headers.get("accept", ""):
        return Response(await _next_page(catalog, after, interest, limit, min(wait, _LONGEST_WAIT)))
    first = await _next_page(catalog, request.headers.get("last-event-id") or after, interest, limit, 0)
    return ServerSentEvent(_events(catalog, first, interest, limit))  # type: ignore[return-value]


async def _next_page(
    catalog: Catalog, after: str | None, interest: Interest, limit: int, wait: float
) -> Page[Change]:
    commits, deadline = catalog.ledger.commits, time.monotonic() + wait
    reads = 0
    while True:
        seen = commits.count
        page = await asyncio.to_thread(catalog.feed.read, after, interest, limit=limit)
        if page.items or time.monotonic() >= deadline:
            return page
        after = page.next
        if (reads := reads + 1) > 2:  # An upload and its result are two commits, and should not wait.
            await asyncio.sleep(_READ_GAP_SECONDS)
        await commits.after(seen, deadline - time.monotonic())


async def _events(
    catalog: Catalog, page: Page[Change], interest: Interest, limit: int
) -> AsyncIterator[ServerSentEventMessage]:
    while True:
        for change in page.items:
            yield ServerSentEventMessage(data=msgspec.json.encode(change).decode(), id=change.cursor)
        if not page.items:  # An id with no data moves the client's cursor on, and keeps the connection open.
            yield ServerSentEventMessage(data=None, id=page.next)
        try:
            page = await _next_page(catalog, page.next, interest, limit, _KEEP_ALIVE_SECONDS)
        except EnrichdError:  # The client reconnects with its cursor, and is then told the cause.
            return


ROUTES = [notifications]
