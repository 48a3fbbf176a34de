"""Lists that the server hands out a page at a time."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from enrichd.transport import Query, Transport
from enrichd.wire import Page

T = TypeVar("T")

_PAGE_ITEMS = 200


class Paged(Generic[T]):
    """Iterate to get every item, with one request for each page as it is needed, or ask for one `page`."""

    def __init__(self, http: Transport, path: str, item: type[T], query: Query | None = None) -> None:
        self._http = http
        self._path = path
        self._answer: Any = Page[item]  # type: ignore[valid-type]
        self._query = query or {}

    def page(self, *, after: str | None = None, limit: int | None = None) -> Page[T]:
        query = {**self._query, "after": after, "limit": limit}
        page: Page[T] = self._http.call("GET", self._path, self._answer, query=query)
        return page

    def pages(self, *, after: str | None = None, limit: int | None = None) -> Iterator[Page[T]]:
        """Pages that hold at most `limit` items in all."""
        while True:
            page = self.page(after=after, limit=min(limit or _PAGE_ITEMS, _PAGE_ITEMS))
            yield page
            after, limit = page.next, limit and limit - len(page.items)
            if after is None or limit == 0:
                return

    def __iter__(self) -> Iterator[T]:
        for page in self.pages():
            yield from page.items
