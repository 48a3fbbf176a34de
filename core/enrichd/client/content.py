"""Files, and the elements that describe them."""

import builtins
import json
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from enrichd import names
from enrichd.client.paging import Paged
from enrichd.errors import NotFound
from enrichd.transport import Body, Transport, segment
from enrichd.wire import Page
from enrichd.wire.elements import Attachment, Element, ElementDetail, Kind, Mention, NewElement, Resolution
from enrichd.wire.search import Listing, Summary


class Files:
    def __init__(self, http: Transport) -> None:
        self._http = http

    def put(
        self,
        path: str,
        content: Body | Path | str,
        *,
        mime_type: str | None = None,
        properties: Mapping[str, Any] | None = None,
        attachment: Attachment | None = None,
        if_match: str | None = None,
    ) -> Element:
        """Stores a file. A `str` is the text itself; a `Path`, a stream or an iterable of bytes is streamed.

        `attachment` makes it a derived file. With `if_match`, the file must still have that `tstamp`.
        """
        headers = {}
        if mime_type:
            headers["Content-Type"] = names.check_mime_type(mime_type)
        if properties:
            headers["Enrichd-Properties"] = json.dumps(names.json_value(dict(properties)))
        if attachment:
            headers["Enrichd-Derived"] = json.dumps(msgspec.to_builtins(attachment))
        if if_match:
            headers["If-Match"] = f'"{segment(if_match)}"'
        with ExitStack() as stack:
            if isinstance(content, os.PathLike):
                content = stack.enter_context(content.open("rb"))
            body = content.encode() if isinstance(content, str) else content
            return self._http.call("PUT", _file(path), Element, body=body, headers=headers)

    def read(self, path: str) -> bytes:
        return self._http.send("GET", _file(path))

    def stream(self, path: str) -> Generator[bytes, None, None]:
        return self._http.chunks(_file(path))

    def stream_version(self, ref: str) -> Generator[bytes, None, None]:
        """The content behind an element's `ref`, or behind a CAF `storage_ref`."""
        return self._http.chunks(f"/storage/{quote(ref)}")

    def delete(self, path: str) -> None:
        """Removes a file and its descendants. Unlike an erasure, it lets a scan bring the file back."""
        self._http.send("DELETE", _file(path))

    def folder(self, path: str = "/", *, after: str | None = None, limit: int | None = None) -> Listing:
        return self._http.call(
            "GET", "/folders", Listing, query={"path": path, "after": after, "limit": limit}
        )


class Elements:
    def __init__(self, http: Transport) -> None:
        self._http = http

    def get(self, oid: str) -> ElementDetail:
        return self._http.call("GET", _element(oid), ElementDetail)

    def at(self, path: str) -> ElementDetail:
        found = self.list(path=names.check_path(path)).page().items
        if not found:
            raise NotFound(f"There is no file at {path}.")
        return self.get(found[0].oid)

    def list(
        self,
        *,
        path: str | None = None,
        prefix: str | None = None,
        kind: Kind | None = None,
        concept: str | None = None,
        origin: str | None = None,
    ) -> Paged[Element]:
        """`origin` is `Original`, `Derived` or `Any`."""
        query = {"path": path, "prefix": prefix, "kind": kind, "concept": concept, "origin": origin}
        return Paged(self._http, "/elements", Element, query)

    def create(self, elements: Sequence[NewElement]) -> builtins.list[Element]:
        """Adds entities and relationships, all or none."""
        return self._http.call("POST", "/elements", Page[Element], builtins.list(elements)).items

    def delete(self, oid: str) -> None:
        self._http.send("DELETE", _element(oid))

    def set(self, oid: str, name: str, value: Any) -> None:
        """Sets a property as a person, whose value beats any worker's."""
        self._http.send("PUT", f"{_element(oid)}/properties/{segment(name)}", names.json_value(value))

    def unset(self, oid: str, name: str) -> None:
        self._http.send("DELETE", f"{_element(oid)}/properties/{segment(name)}")

    def descendants(self, oid: str) -> Paged[Element]:
        return Paged(self._http, f"/derived/{segment(oid)}", Element)

    def lineage(self, oid: str) -> Paged[Element]:
        """The ancestors, with the original last."""
        return Paged(self._http, f"{_element(oid)}/lineage", Element)

    def relationships(self, oid: str) -> Paged[Element]:
        return Paged(self._http, f"{_element(oid)}/relationships", Element)

    def mentions(self, oid: str) -> Paged[Mention]:
        return Paged(self._http, f"{_element(oid)}/mentions", Mention)

    def resolve(self, mention_id: str, resolution: Resolution) -> Mention:
        return self._http.call("PUT", f"/mentions/{segment(mention_id)}/entity", Mention, resolution)

    def unresolve(self, mention_id: str) -> None:
        """Says that the mention means no entity."""
        self._http.send("DELETE", f"/mentions/{segment(mention_id)}/entity")

    def summary(self, prefix: str | None = None) -> Summary:
        return self._http.call("GET", "/summary", Summary, query={"prefix": prefix})


def _file(path: str) -> str:
    return f"/files{quote(names.check_path(path))}"


def _element(oid: str) -> str:
    return f"/elements/{segment(oid)}"
