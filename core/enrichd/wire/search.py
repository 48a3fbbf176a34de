"""What searching, browsing and erasing answer."""

from datetime import datetime
from typing import Literal

from enrichd.wire import Message, Request
from enrichd.wire.elements import Element, Oid


class Match(Message):
    """Where the words were found: in the original itself or in something derived from it."""

    oid: str
    path: str | None
    dtype: str | None
    field: str
    """`text`, `path`, `title`, `entities` or `property:<name>`."""
    snippet: str
    """Plain text, never markup."""
    highlights: list[tuple[int, int]]
    """Spans of the snippet, in code points."""


class Hit(Element):
    score: float = 0
    matches: list[Match] = []
    thumbnail: str | None = None
    """The ref of its thumbnail or poster."""


class ErasureRequest(Request):
    oids: list[Oid] = []
    query: str | None = None


class Confirmation(Request):
    exclude: list[Oid] = []


class Doomed(Message):
    """An element in a plan. `path`, `title` and `matches` are never stored with the plan."""

    oid: str
    reason: Literal["named", "matched", "mentions", "copy", "derived", "orphaned"]
    via: str | None = None
    """The element that led to this one."""
    path: str | None = None
    title: str | None = None
    mime_type: str | None = None
    thumbnail: str | None = None
    matches: list[Match] = []


class Erasure(Message):
    """A plan until it is confirmed, and then its receipt."""

    id: str
    state: Literal["planned", "running", "done"]
    planned_at: datetime
    finished_at: datetime | None
    counts: dict[str, int]
    originals: list[Doomed]
    copies: list[Doomed]
    descendants: list[Doomed]
    entities: list[Doomed]
    warnings: list[str] = []
    sources: list[str] = []
    """Only in the answer to the confirmation: the source files, which enrichd never deletes."""
    tombstones: int = 0


class Summary(Message):
    """What the catalog holds under a path."""

    originals: int
    bytes: int
    by_type: dict[str, int]
    by_dtype: dict[str, int]
    without_text: dict[str, int]
    """Originals from which no text was derived, by type."""


class Listing(Message):
    """Part of one folder's content."""

    folders: list[str]
    files: list[Hit]
    next: str | None
