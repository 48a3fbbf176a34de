"""The change feed."""

import time
from collections.abc import Callable, Iterator

from enrichd.errors import Unavailable
from enrichd.transport import Transport
from enrichd.wire import Page
from enrichd.wire.elements import Change

_LONG_POLL_SECONDS = 25  # Below the idle limit of common proxies.
_RETRY_SECONDS = 0.5


class Feed:
    """`after` is a change's `cursor`, `now` to skip the past, or None for the oldest change that is kept."""

    def __init__(self, http: Transport) -> None:
        self._http = http

    def page(
        self, after: str | None = None, *, wait: float = 0, limit: int | None = None, **filters: str | None
    ) -> Page[Change]:
        """Waits up to `wait` seconds for a change. The filters are `path`, `type`, `dtype` and `action`."""
        query = {**filters, "after": after, "wait": wait, "limit": limit}
        return self._http.call("GET", "/notifications", Page[Change], query=query, wait=wait)

    def follow(
        self,
        after: str | None = "now",
        on_outage: Callable[[Unavailable], None] | None = None,
        **filters: str | None,
    ) -> Iterator[Change]:
        """Yields changes without end, where `now` is the moment of this call.

        It waits through a restart of the server, calling `on_outage` once for each, and misses nothing.
        """

        def changes(page: Page[Change], cursor: str | None) -> Iterator[Change]:
            while True:
                yield from page.items
                cursor = page.next or (page.items[-1].cursor if page.items else cursor)
                page = self._next_page(cursor, on_outage, filters)

        return changes(self.page(after, wait=0, limit=None, **filters), after)

    def _next_page(
        self,
        cursor: str | None,
        on_outage: Callable[[Unavailable], None] | None,
        filters: dict[str, str | None],
    ) -> Page[Change]:
        while True:
            try:
                return self.page(cursor, wait=_LONG_POLL_SECONDS, limit=None, **filters)
            except Unavailable as error:
                if on_outage:
                    on_outage(error)
                on_outage = None
                time.sleep(_RETRY_SECONDS)
