"""A typed, blocking client of the catalog's HTTP API. It loads no pydantic, so that scripts start fast."""

import os
from collections.abc import Mapping
from typing import Self

from enrichd.client.content import Elements, Files
from enrichd.client.erasures import Erasures
from enrichd.client.feed import Feed
from enrichd.client.paging import Paged
from enrichd.client.pipeline import Batches, Tasks, Workers
from enrichd.errors import InvalidInput
from enrichd.transport import Transport
from enrichd.wire.search import Hit

__all__ = ["Client", "Paged"]


class Client:
    """Thread-safe. A refusal raises the `EnrichdError` of its status, and a silent server `Unavailable`.

    `url` and `token` default to `ENRICHD_URL` and `ENRICHD_TOKEN`.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = 60) -> None:
        url = url or os.environ.get("ENRICHD_URL")
        if not url:
            raise InvalidInput("No server is named. Pass its URL, or set ENRICHD_URL.")
        self._http = Transport(url, token or os.environ.get("ENRICHD_TOKEN"), timeout=timeout)
        self.url = self._http.url
        self.files = Files(self._http)
        self.elements = Elements(self._http)
        self.feed = Feed(self._http)
        self.erasures = Erasures(self._http)
        self.workers = Workers(self._http)
        self.batches = Batches(self._http)
        self.tasks = Tasks(self._http)

    def search(
        self,
        query: str,
        *,
        type: str | None = None,
        path: str | None = None,
        concept: str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> Paged[Hit]:
        """Originals, best first, each with the `matches` that led to it."""
        pairs = [f"{name}={value}" for name, value in (properties or {}).items()]
        filters = {"q": query, "type": type, "path": path, "concept": concept}
        return Paged(self._http, "/search", Hit, {**filters, "property": pairs})

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
