"""What a scanner tells the catalog as it goes. Every step can be repeated without harm."""

from typing import Any

import msgspec

from enrichd.wire import Lean
from enrichd.wire.control import ScanProblem
from enrichd.wire.tasks import Content, Tick


class Found(msgspec.Struct, array_like=True, gc=False):
    """A matching file. `path` is relative to the source, in valid Unicode."""

    path: str
    size: int
    modified: int
    """In nanoseconds."""
    raw: str | None = None
    """For a name that is not UTF-8: an exact, escaped form that no other file can have."""


class Copied(Lean):
    found: Found
    content: Content


class ScanStep(Lean):
    id: Tick
    run: Tick
    offered: list[Found] = []
    copied: list[Copied] = []
    problems: list[ScanProblem] = []
    parts: list[Any] = []
    delay: float = 0
    notes: list[str] = []


class ScanAnswer(Lean):
    wanted: list[int] = []
    """Positions in `offered` of the files that are new or changed."""
