"""Routes that carry content. It is streamed both ways, and never runs as a page of ours."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import anyio
import msgspec
from litestar import HttpMethod, Response, delete, put, route
from litestar.exceptions import InternalServerException
from litestar.params import (
    FromPath,
    HeaderParameter,
)
from litestar.response import Stream

from enrichd.access import ADMIN, READ, WORK
from enrichd.api.common import AnyRequest, Desks, raw_tail
from enrichd.api.problems import problem
from enrichd.blobs import CHUNK_BYTES
from enrichd.catalog import Catalog
from enrichd.errors import InvalidInput, NotFound, TooLarge
from enrichd.wire.elements import Attachment, Element
from enrichd.wire.tasks import SMALL_CONTENT_BYTES, Content

T = TypeVar("T")

MAX_FILE_BYTES = 64 * 1024**3
_TOO_LARGE = f"A file may have up to {MAX_FILE_BYTES // 1024**3} GiB. Split this one."
_RANGE = re.compile(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", re.ASCII)
_SHOWN_INLINE = re.compile(r"image/(?!svg).*|audio/.*|video/.*|text/plain")
_READ_METHODS = [HttpMethod.GET, HttpMethod.HEAD]

IfMatch = Annotated[
    str | None, HeaderParameter(name="If-Match", description="The ETag that the file must have.")
]


@put("/files/{path:path}", guards=ADMIN, request_max_body_size=None)
async def put_file(
    request: AnyRequest,
    catalog: Desks,
    if_match: IfMatch = None,
    properties: Annotated[
        str | None, HeaderParameter(name="Enrichd-Properties", description="A JSON object.")
    ] = None,
    derived: Annotated[
        str | None, HeaderParameter(name="Enrichd-Derived", description="JSON: {oid, tstamp, dtype}.")
    ] = None,
) -> Response[Element]:
    """Stores the body as a file."""
    path = f"/{raw_tail(request, 1)}"
    values = _json_header("Enrichd-Properties", properties, dict[str, Any])
    attachment = _json_header("Enrichd-Derived", derived, Attachment)
    element = await _with_body(
        request,
        lambda chunks: catalog.files.put(
            path,
            chunks,
            mime_type=request.headers.get("content-type"),
            properties=values,
            attachment=attachment,
            if_match=_version(if_match),
        ),
    )
    return Response(element, headers={"ETag": f'"{element.tstamp}"'})


@route("/files/{path:path}", http_method=_READ_METHODS, guards=READ)
async def get_file(request: AnyRequest, catalog: Desks) -> Response[bytes]:
    """A file's content. Takes `Range`, `If-Range`, `If-Match` and `If-None-Match`."""
    path = f"/{raw_tail(request, 1)}"
    return await anyio.to_thread.run_sync(_current_content, request, catalog, path)


@delete("/files/{path:path}", guards=ADMIN, sync_to_thread=True)
def delete_file(request: AnyRequest, catalog: Desks, if_match: IfMatch = None) -> None:
    """Removes a file and its descendants."""
    catalog.files.delete(f"/{raw_tail(request, 1)}", if_match=_version(if_match))


@route("/storage/{ref:path}", http_method=_READ_METHODS, guards=READ)
async def get_storage(request: AnyRequest, catalog: Desks, ref: FromPath[str]) -> Response[bytes]:
    """The content behind an element's `ref` or a CAF `storage_ref`."""
    return await anyio.to_thread.run_sync(lambda: _content(request, catalog, catalog.files.holding(ref)))


@put("/blobs/{key:str}", guards=WORK, request_max_body_size=None)
async def put_blob(request: AnyRequest, catalog: Desks, key: FromPath[str]) -> Content:
    """Stores a worker's output under a reserved key."""
    return await _with_body(request, lambda chunks: catalog.files.upload(key, chunks))


async def _with_body(request: AnyRequest, store: Callable[[Iterator[bytes]], T]) -> T:
    if (request.content_length or 0) > MAX_FILE_BYTES:
        raise TooLarge(_TOO_LARGE)
    stream = request.stream()

    async def gather() -> bytes:
        parts = bytearray()
        try:
            while len(parts) < CHUNK_BYTES:
                parts += await anext(stream)
        except StopAsyncIteration:
            pass
        except InternalServerException:
            raise InvalidInput("The upload was cut short, and nothing was stored.") from None
        return bytes(parts)

    def chunks(chunk: bytes) -> Iterator[bytes]:
        size = 0
        while True:
            if (size := size + len(chunk)) > MAX_FILE_BYTES:
                raise TooLarge(_TOO_LARGE)
            yield chunk
            if len(chunk) < CHUNK_BYTES:
                return
            chunk = anyio.from_thread.run(gather)

    # Uploads have threads of their own, so that slow ones hold up no other request.
    return await anyio.to_thread.run_sync(store, chunks(await gather()), limiter=request.app.state.uploads)


def _json_header(name: str, value: str | None, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(value.encode("latin-1"), type=kind) if value else None
    except ValueError as error:
        raise InvalidInput(
            f"The header {name} is not valid: {error}. Write it as JSON, in ASCII or UTF-8."
        ) from None


def _version(tag: str | None) -> str | None:
    return tag and tag.strip().removeprefix("W/").strip('"')


def _current_content(request: AnyRequest, catalog: Catalog, path: str) -> Response[bytes]:
    """A file that is replaced between the look-up and the read is still there."""
    element = catalog.elements.at(path)
    while True:
        try:
            return _content(request, catalog, element)
        except NotFound:
            ref, element = element.ref, catalog.elements.at(path)
            if element.ref == ref:
                raise


def _content(request: AnyRequest, catalog: Catalog, element: Element) -> Response[bytes]:
    size, mime_type, asked = element.size or 0, element.mime_type or "", request.headers
    disposition = "inline" if _SHOWN_INLINE.fullmatch(mime_type) else "attachment"
    headers = {
        "ETag": f'"{element.tstamp}"',
        "Accept-Ranges": "bytes",
        "Cache-Control": "private, no-store",  # What is erased must not live on in a browser's cache.
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(element.name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'; media-src 'self'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    if _version(asked.get("if-match", "*")) not in ("*", element.tstamp):
        return problem(412, f"The file is not the version in If-Match: its tstamp is now {element.tstamp}.")
    if {"*", element.tstamp} & set(map(_version, asked.get("if-none-match", "").split(","))):
        return Response(b"", status_code=304, headers=headers, media_type=mime_type)
    status, start, end = 200, 0, size
    span = _RANGE.fullmatch(asked.get("range", ""))
    if span and _version(asked.get("if-range", element.tstamp)) == element.tstamp:
        first, last, tail = span.groups()
        start, end = (
            (max(0, size - int(tail)), size) if tail else (int(first), min(size, int(last or size) + 1))
        )
        if start >= end:
            return problem(
                416, f"The range lies outside the file's {size} bytes.", {"Content-Range": f"bytes */{size}"}
            )
        status, headers["Content-Range"] = 206, f"bytes {start}-{end - 1}/{size}"
    headers["Content-Length"] = str(end - start)
    if element.derived is None or mime_type != "text/plain":
        headers["Content-Type"] = mime_type  # With no charset: only derived text is known to be UTF-8.
    has_body = request.method == "GET" and start < end
    chunks = catalog.files.read(element.ref or "", start, end) if has_body else iter(())
    if end - start <= SMALL_CONTENT_BYTES:
        return Response(b"".join(chunks), status_code=status, headers=headers, media_type=mime_type)
    return Stream(chunks, status_code=status, headers=headers, media_type=mime_type)  # type: ignore[return-value]


ROUTES = [put_file, get_file, delete_file, get_storage, put_blob]
