"""The task loop: what a worker receives from the queue and sends to the catalog."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from enrichd.wire import Lean
from enrichd.wire.elements import Element

# Content up to this size travels inside the commit and lives in SQL, which spares it a file and an fsync.
SMALL_CONTENT_BYTES = 64 * 1024

Tick = Annotated[int, Meta(ge=0, le=2**53)]


class Content(Lean):
    """Bytes: either here in `data`, or already uploaded under a reserved `key`."""

    size: int
    sha256: str
    data: bytes | None = None
    key: str | None = None


class ScanOrder(Lean):
    pattern: str
    part: Any = None
    """Whatever the scanner split off; null for the whole source."""


class Task(Lean):
    """A message on `work.<worker>.<lane>`."""

    id: Tick
    run: Tick
    key: str
    """The idempotency key."""
    element: Element | None = None
    property: str | None = None
    deleted: bool = False
    attempts: int = 0
    partial: bool = False
    """The element's properties were too large to queue, and must be fetched."""
    message: dict[str, Any] | None = None
    scan: ScanOrder | None = None


class DerivedFile(Lean):
    dtype: str
    content: Content
    mime_type: str | None = None
    index: int = 0
    extension: str | None = None
    preview: bool = False
    properties: dict[str, Any] = {}


class EntityOutput(Lean):
    concept: str
    title: str
    properties: dict[str, Any] = {}


Place = Literal["element", "source", "original"]
End = Place | int  # A number is a position in the outcome's `entities`.


class RelationshipOutput(Lean):
    concept: str
    start: End
    end: End
    properties: dict[str, Any] = {}


class MentionOutput(Lean):
    start: int
    end: int
    concept: str
    title: str
    score: float | None = None
    entity: int | None = None


class Emission(Lean):
    pipe: str
    message: dict[str, Any]


class Outcome(Lean):
    """How one run ended. `retry` is charged an attempt and `postponed` is not. Only `done` stores outputs."""

    id: Tick
    run: Tick
    state: Literal["done", "skipped", "failed", "retry", "postponed"] = "done"
    seconds: float = 0
    started: bool = False
    """The attempt was already recorded by `start`."""
    error: str | None = None
    traceback: str | None = None
    delay: float = 0
    properties: dict[Place, dict[str, Any]] = {}
    mime_type: str | None = None
    concept: str | None = None
    derived: list[DerivedFile] = []
    entities: list[EntityOutput] = []
    relationships: list[RelationshipOutput] = []
    mentions: list[MentionOutput] = []
    emissions: list[Emission] = []


class Commit(Lean):
    revision: str
    outcomes: list[Outcome]
    version: str = ""
    """The `version` of the registration that made these outcomes."""


class Registration(Lean):
    revision: str
    handles: dict[str, Any]
    version: str = ""
    """A hash of what shapes the outputs: config, code and the class's `version`."""
    side_effects: bool = False
    settles_type: bool = False


class Run(Lean):
    id: Tick
    run: Tick


class Pulse(Lean):
    revision: str
    running: list[Run] = []


class Standing(Lean):
    active: bool
    """False while the worker is suspended, removed or replaced by a newer revision: stop pulling."""
    stale: list[int] = []
    """Ids among the pulse's `running` that can no longer commit: stop them and remove their files."""


class Reservation(Lean):
    oid: str | None = None
    """The element that the uploads derive from, so that erasing it removes them too."""
    count: int = 1
