"""Which workers receive an element. Pure: it sees only rows and registrations."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from enrichd.catalog.storage.rows import AWAITED, GIVEN, Row
from enrichd.globs import Glob
from enrichd.handles import Handles
from enrichd.queue import pipe_channel
from enrichd.wire.control import Problem, WorkerDeclaration
from enrichd.wire.tasks import Registration

_CACHED_SHAPES = 4096


class Route:
    """A registered worker's `handles`, ready to evaluate."""

    def __init__(self, worker: str, registration: Registration) -> None:
        self.worker = worker
        self.handles = Handles.model_validate(registration.handles)
        self.side_effects = registration.side_effects
        self.settles_type = registration.settles_type
        self._paths = [Glob(path) for path in self.handles.paths]
        self._mark = f",{worker},"

    def fits(self, row: Row) -> bool:
        return self.fits_shape(row) and self.fits_place(row)

    def fits_shape(self, row: Row) -> bool:
        """The part of the decision that many elements share."""
        handles = self.handles
        if row.kind not in handles.kinds or handles.origin == ("Original" if row.parent else "Derived"):
            return False
        if (handles.dtypes or row.preview) and row.dtype not in handles.dtypes:
            return False
        if handles.concepts and row.concept not in handles.concepts:
            return False
        if self.settles_type and row.typing == GIVEN:
            return False
        if not handles.mime_types:
            return True
        known = row.typing != AWAITED or self.settles_type
        return known and any(fnmatchcase(row.mime_type or "", pattern) for pattern in handles.mime_types)

    def fits_place(self, row: Row) -> bool:
        if row.makers and self._mark in f",{row.makers}":
            return False
        return not self._paths or any(glob.matches(row.path or "") for glob in self._paths)

    def wants_version(self, row: Row) -> bool:
        """Whether `actions` covers this version of the content: the first, or a later one."""
        return ("created" if row.tstamp == row.oid else "updated") in self.handles.actions


@dataclass(frozen=True)
class Member:
    name: str
    declaration: WorkerDeclaration
    registration: Registration | None
    problem: Problem | None
    removed: bool
    backfilling: bool
    restored: bool = False
    """A restore holds it back, as its tasks may have had their effects since the backup."""

    @property
    def suspended(self) -> bool:
        return self.declaration.suspend or self.restored

    @property
    def ready(self) -> bool:
        return self.registration is not None and self.registration.revision == self.declaration.revision

    @property
    def side_effects(self) -> bool:
        return self.registration is not None and self.registration.side_effects

    @property
    def takes_work(self) -> bool:
        return self.registration is not None and not self.suspended and not self.removed

    @cached_property
    def route(self) -> Route | None:
        """None for a worker that is fed by a pipe, or by nothing yet."""
        if self.registration is None or self.removed or self.declaration.pipe:
            return None
        return Route(self.name, self.registration)


class Roster:
    """The workers at one moment."""

    def __init__(self, version: int, members: Iterable[Member]) -> None:
        self.version = version
        self.members = {member.name: member for member in members}
        self.present = [member for member in self.members.values() if not member.removed]
        self._routes = [member.route for member in self.present if member.route]
        self._readers = {member.declaration.pipe: member.name for member in self.present}
        self._by_shape: dict[tuple[object, ...], list[Route]] = {}
        self.watched = {name for route in self._routes for name in route.handles.properties}

    def routes_for(self, row: Row) -> list[Route]:
        shape = row.kind, row.mime_type, row.typing, row.concept, row.dtype, row.preview
        routes = self._by_shape.get(shape)
        if routes is None:
            if len(self._by_shape) >= _CACHED_SHAPES:
                self._by_shape.clear()
            routes = self._by_shape[shape] = [route for route in self._routes if route.fits_shape(row)]
        return [route for route in routes if route.fits_place(row)]

    def reader_of(self, pipe: str) -> str:
        """Who owns a pipe's tasks: the worker that names it, or else the pipe's own channel."""
        return self._readers.get(pipe) or pipe_channel(pipe)
