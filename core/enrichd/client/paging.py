"""Lists that the server hands out a page at a time."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from enrichd.transport import Query, Transport
from enrichd.wire import Page

T = TypeVar("T")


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

    def __iter__(self) -> Iterator[T]:
        page = self.page()
        yield from page.items
        while page.next is not None:
            page = self.page(after=page.next)
            yield from page.items
