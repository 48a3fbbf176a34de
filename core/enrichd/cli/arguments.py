"""What people type for an element or a property."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from enrichd.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from enrichd.client import Client
    from enrichd.wire.elements import ElementDetail

_OID = re.compile("[0-7][0-9a-f]{15}")


def catalog_path(typed: str) -> str:
    """Forgives what a shell's completion adds or leaves out: `./photos/` is `/photos`."""
    return "/" + typed.removeprefix("./").strip("/") if typed != "." else "/"


def under(folder: str) -> str:
    """The prefix that the paths in `folder` share."""
    return folder.rstrip("/") + "/"


def element_named(client: Client, typed: str) -> ElementDetail:
    """Takes a path or an oid."""
    if _OID.fullmatch(typed):
        return client.elements.get(typed)
    path = catalog_path(typed)
    try:
        if path != "/":
            return client.elements.at(path)
    except NotFound:
        pass
    if client.elements.list(prefix=under(path)).page(limit=1).items:
        raise NotFound(f"{path} is a folder. Name one of its files, which `enrichd ls` lists.")
    name = path.rpartition("/")[2]
    alike = [hit.path for hit in client.search(name).page(limit=5).items if hit.name == name] if name else []
    remedy = f"Did you mean {alike[0]}?" if alike else "`enrichd ls` lists the paths."
    raise NotFound(f"The catalog has no file at {path}. {remedy}")


def assignments(pairs: Iterable[str]) -> dict[str, Any]:
    """`name=text` is always text, so that `+15550100` and `007` survive. `name:=json` is any JSON value."""
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name.removesuffix(":"):
            raise InvalidInput(f"{pair!r} names no value. Write NAME=TEXT, or NAME:=JSON.")
        try:
            values[name.removesuffix(":")] = json.loads(text) if name.endswith(":") else text
        except (ValueError, RecursionError):
            raise InvalidInput(
                f"The value in {pair!r} is not JSON. For text, write = in place of :=."
            ) from None
    return values
