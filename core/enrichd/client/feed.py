"""The change feed."""

from collections.abc import Iterator

from enrichd.transport import Transport
from enrichd.wire import Page
from enrichd.wire.elements import Change

_LONG_POLL_SECONDS = 25  # Below the idle limit of common proxies.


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

    def follow(self, after: str | None = "now", **filters: str | None) -> Iterator[Change]:
        """Yields changes as they happen, without end. `now` is the moment of this call."""
        first = self.page(after, wait=0, limit=None, **filters)

        def changes(page: Page[Change], cursor: str | None) -> Iterator[Change]:
            while True:
                yield from page.items
                cursor = page.next or (page.items[-1].cursor if page.items else cursor)
                page = self.page(cursor, wait=_LONG_POLL_SECONDS, limit=None, **filters)

        return changes(first, after)
