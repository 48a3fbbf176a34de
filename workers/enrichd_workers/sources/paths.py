"""File names are bytes, and JSON carries only Unicode. These are the two ways across."""

import os
from urllib.parse import quote_from_bytes, unquote_to_bytes

from enrichd import Found


def exact(path: str) -> str:
    """An ASCII form that `from_exact` reverses."""
    return quote_from_bytes(os.fsencode(path))


def from_exact(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text))


def readable(path: str) -> str:
    r"""The path as people see it: a byte that is not UTF-8 becomes an escape, such as `\xe9`."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def found_at(path: str, status: os.stat_result) -> Found:
    shown = readable(path)
    raw = None if shown == path else f"/{exact(path)}"  # No path starts with a slash, so none can equal it.
    return Found(shown, status.st_size, status.st_mtime_ns, raw)


def path_of(found: Found) -> str:
    return found.path if found.raw is None else from_exact(found.raw[1:])
