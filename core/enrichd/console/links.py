"""The addresses that pages link to. Users' text enters a URL only here, always percent-encoded."""

from urllib.parse import quote, urlencode

from enrichd.access import Connection


def url(location: str, /, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")}, True)
    return f"{location}?{query}" if query else location


def path_of(connection: Connection) -> str:
    return quote(connection.scope["path"])


def element(oid: str, **parameters: object) -> str:
    return url(f"/console/elements/{oid}", **parameters)


def folder(path: str) -> str:
    return url("/console/files", path=path)


def search(**parameters: object) -> str:
    return url("/console/search", **parameters)


def content(ref: str) -> str:
    return f"/storage/{quote(ref)}"


def property_of(oid: str, name: str) -> str:
    return f"/elements/{oid}/properties/{quote(name, safe='')}"


def trail(path: str) -> list[tuple[str, str]]:
    """The name and the address of each folder on the way down to `path`, itself included."""
    names = [name for name in path.split("/") if name]
    return [(name, folder("/" + "/".join(names[:depth]))) for depth, name in enumerate(names, 1)]
