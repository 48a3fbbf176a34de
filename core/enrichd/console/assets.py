"""The stylesheet, the scripts and the icon. Their URLs hold a digest, so browsers may keep them for good."""

import hashlib
from functools import cache
from importlib.resources import files

from litestar import Response, get
from litestar.params import FromPath

from enrichd.errors import NotFound

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@cache
def _contents() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in files("enrichd.console").joinpath("static").iterdir()}


@cache
def _digest() -> str:
    return hashlib.sha256(b"".join(content for _, content in sorted(_contents().items()))).hexdigest()[:12]


def asset_url(name: str) -> str:
    return f"/console/static/{_digest()}/{name}"


@get("/static/{digest:str}/{name:str}")
async def asset(digest: FromPath[str], name: FromPath[str]) -> Response[bytes]:
    if name not in _contents():
        raise NotFound("The console has no such file. Reload the page.")
    # During an upgrade, an old replica may be asked for a new one's file.
    keeping = "public, max-age=31536000, immutable" if digest == _digest() else "no-store"
    return Response(
        _contents()[name],
        media_type=_TYPES[name.rpartition(".")[2]],
        headers={"Cache-Control": keeping, "X-Content-Type-Options": "nosniff"},
    )
