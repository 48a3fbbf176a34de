"""Elements and what hangs on them."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from enrichd.wire import Message, Request

Kind = Literal["file", "entity", "relationship"]
Oid = Annotated[
    str, Meta(pattern=r"^[0-7][0-9a-f]{15}\Z", extra_json_schema={"pattern": "^[0-7][0-9a-f]{15}$"})
]


class Derivation(Message):
    """The version of the source that a derived file was made from."""

    oid: str
    tstamp: str
    dtype: str


class Element(Message):
    """A file, an entity or a relationship, with the plain view of its properties."""

    oid: str
    tstamp: str
    kind: Kind = "file"
    concept: str = "file"
    path: str | None = None
    mime_type: str | None = None
    size: int | None = None
    sha256: str | None = None
    derived: Derivation | None = None
    properties: dict[str, Any] = {}
    ref: str | None = None
    """Names this version's content in `GET /storage/{ref}`."""
    original: str | None = None
    """The oid at the top of a derived file's lineage."""
    title: str | None = None
    ends: tuple[str, str] | None = None
    """The oids that a relationship leads from and to."""

    @property
    def name(self) -> str:
        """A file's base name or an entity's title."""
        return self.path.rpartition("/")[2] if self.path else self.title or self.oid


class Written(Message):
    """One writer's value of a property. `writer` is a worker's name, or null for a person."""

    name: str
    value: Any
    writer: str | None


class ElementDetail(Element):
    derivatives: dict[str, list[str]] = {}
    """The oids of the files derived directly from this one, by dtype."""
    written: list[Written] = []
    source: str | None = None
    """Where a batch found an original."""
    preview: bool = False
    maker: str | None = None
    """The worker that made a derived file; null when a person attached it."""


class NewElement(Request):
    """An entity (`title`) or a relationship (`ends`). An end is an oid, or a position earlier in the list."""

    kind: Literal["entity", "relationship"]
    concept: str
    title: str | None = None
    ends: tuple[Oid | int, Oid | int] | None = None
    properties: dict[str, Any] = {}


class Attachment(Request):
    """The `Enrichd-Derived` header. Without `tstamp`, the source's current version is meant."""

    oid: Oid
    dtype: str
    tstamp: Oid | None = None


class Mention(Message):
    """A span of the text `oid`, in code points, with its end excluded."""

    id: str
    oid: str
    start: int
    end: int
    concept: str
    title: str
    score: float | None
    writer: str
    entity: str | None
    resolved_by: Literal["person", "worker"] | None


class Resolution(Request):
    """The entity that a mention means: one that exists (`oid`), or one found or made by `title`."""

    oid: Oid | None = None
    title: str | None = None
    concept: str | None = None


Action = Literal["created", "updated", "classified", "property", "deleted", "erased"]


class Change(Message):
    """An entry of the feed. `classified` means a new type or concept; `erased` carries ids alone."""

    cursor: str
    action: Action
    oid: str
    tstamp: str
    kind: Kind
    path: str | None
    mime_type: str | None
    dtype: str | None
    property: str | None
    writer: str | None


class Announcement(Message):
    """A change as it goes out on `changes.<action>`, with no names."""

    cursor: str
    action: Action
    oid: str
    tstamp: str
    kind: Kind
    mime_type: str | None
