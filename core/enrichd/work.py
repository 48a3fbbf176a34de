"""One task, as a worker sees it: what to read, and where its outputs go."""

import builtins
import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from enrichd import names
from enrichd.backend import Backend, content_of
from enrichd.errors import InvalidInput, Unprocessable
from enrichd.scan import Scan
from enrichd.wire.elements import Element
from enrichd.wire.tasks import (
    DerivedFile,
    Emission,
    End,
    EntityOutput,
    MentionOutput,
    Outcome,
    Place,
    RelationshipOutput,
    Task,
)

_INLINE_BUDGET = 4 * 1024 * 1024  # Past it even small outputs are uploaded, so that memory stays flat.


@dataclass(frozen=True)
class Entity:
    """An entity that this task has named. Pass it to `mention` and `relate`."""

    position: int


class Work:
    """Content is fetched only when it is asked for. Outputs are stored together, once `execute` returns."""

    def __init__(self, task: Task, backend: Backend) -> None:
        self._task = task
        self._backend = backend
        self._inlined = 0
        self._entities: dict[tuple[str, str], Entity] = {}
        self._next_index: dict[str, int] = {}
        self.outcome = Outcome(task.id, task.run)
        self.property = task.property
        """The name of the property that changed, for a worker that handles `properties`."""
        self.deleted = task.deleted
        """Whether the element is gone. Its content cannot be read, and outputs are not stored."""
        self.message = task.message
        """On a pipe: the message's decoded `taskData`, with its `fields` and `customData`."""
        self.idempotency_key = task.key
        """The same for every run that one change causes."""
        self.scan = Scan(task.id, task.run, task.scan, backend) if task.scan else None
        """Set on a batch's scan tasks, which have no element."""

    @cached_property
    def element(self) -> Element:
        if self._task.element is None:
            raise Unprocessable("A scan task has no element. Use work.scan.")
        return self._task.element

    @cached_property
    def source(self) -> Element | None:
        """The file that the element was derived from, as it is now; None for an original."""
        return self._backend.element(self.element.derived.oid) if self.element.derived else None

    @cached_property
    def original(self) -> Element:
        """The top of the element's lineage, which is the element itself for an original."""
        return self._backend.element(self.element.original) if self.element.original else self.element

    def open(self) -> BinaryIO:
        """A seekable stream of the content."""
        return self._backend.open(self._file())

    def bytes(self) -> builtins.bytes:
        with self.open() as stream:
            return stream.read()

    def text(self) -> str:
        """The content as UTF-8, which derived `text/plain` always is."""
        try:
            return self.bytes().decode()
        except UnicodeDecodeError as error:
            raise Unprocessable(
                "The file is not UTF-8 text. Handle `text/plain` with `origin: Derived` to get decoded copies."
            ) from error

    def local_path(self) -> Path:
        """The content as a read-only file, with no extension, until the task ends."""
        return self._backend.local_path(self._file())

    def scratch(self) -> Path:
        """A folder for temporary files, which is removed when the task ends, is killed or is erased."""
        return self._backend.scratch()

    def set(self, name: str, value: Any, *, on: Place = "element") -> None:
        """Sets a property to a JSON value, on the element or on its `source` or `original`."""
        if on not in ("element", "source", "original"):
            raise InvalidInput("work.set takes on='element', on='source' or on='original'.")
        self.outcome.properties.setdefault(on, {}).update(names.checked_properties({name: value}))

    def set_type(self, mime_type: str) -> None:
        self.outcome.mime_type = names.check_mime_type(mime_type)

    def set_concept(self, concept: str) -> None:
        self.outcome.concept = names.check_label("concept", concept)

    def derive(
        self,
        dtype: str,
        content: builtins.bytes | str | Path,
        *,
        mime_type: str | None = None,
        extension: str | None = None,
        index: int | None = None,
        preview: bool = False,
        properties: Mapping[str, Any] | None = None,
    ) -> None:
        """Adds a derived file. A `Path` is copied at once, and a `str` is `text/plain` unless it is typed.

        Files of one dtype are numbered in order unless `index` is given. A file without `mime_type` is typed
        as an original is. A `preview` reaches only workers that name its dtype.
        """
        names.check_token("dtype", dtype)
        if isinstance(content, str):
            content, mime_type = names.storable(content).encode(), mime_type or "text/plain"
        index = self._next_index.get(dtype, 0) if index is None else index
        self._next_index[dtype] = index + 1
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
            stored = content_of(
                stream, self._backend, self.element.oid, inline=self._inlined < _INLINE_BUDGET
            )
        self._inlined += len(stored.data or b"")
        mime_type = mime_type and names.check_mime_type(mime_type)
        self.outcome.derived.append(
            DerivedFile(
                dtype, stored, mime_type, index, extension, preview, names.checked_properties(properties)
            )
        )

    def entity(self, concept: str, title: str, *, properties: Mapping[str, Any] | None = None) -> Entity:
        """Names an entity. Those with the same concept and normalised title are one, across all files."""
        key = names.check_label("concept", concept), _title(title)
        if key not in self._entities:
            self._entities[key] = Entity(len(self.outcome.entities))
            self.outcome.entities.append(EntityOutput(*key))
        self.outcome.entities[self._entities[key].position].properties.update(
            names.checked_properties(properties)
        )
        return self._entities[key]

    def mention(
        self,
        start: int,
        end: int,
        concept: str,
        *,
        title: str | None = None,
        score: float | None = None,
        entity: Entity | None = None,
    ) -> None:
        """Marks `text()[start:end]`. With `entity` it is resolved at once; a person can still overrule that."""
        self.outcome.mentions.append(
            MentionOutput(
                int(start),
                int(end),
                names.check_label("concept", concept),
                _title(self._whole_text[start:end] if title is None else title),
                None if score is None else float(score),
                entity.position if entity else None,
            )
        )

    def relate(
        self,
        start: Entity | Element,
        concept: str,
        end: Entity | Element,
        *,
        properties: Mapping[str, Any] | None = None,
    ) -> None:
        """Relates two of: this task's entities, `element`, `source` and `original`."""
        self.outcome.relationships.append(
            RelationshipOutput(
                names.check_label("concept", concept),
                self._end(start),
                self._end(end),
                names.checked_properties(properties),
            )
        )

    def emit(self, pipe: str, message: Mapping[str, Any] | None = None) -> None:
        """Sends the element on to a pipe, with `message` as its `taskData`; by default the one received."""
        data = (self.message or {}) if message is None else dict(message)
        self.outcome.emissions.append(
            Emission(names.check_token("pipe", pipe), names.json_value(data, largest=names.MAX_MESSAGE_BYTES))
        )

    @cached_property
    def _whole_text(self) -> str:
        return self.text()

    def _file(self) -> Element:
        if self.deleted or self.element.ref is None:
            raise Unprocessable("There is no content to read: the element is deleted, or is not a file.")
        return self.element

    def _end(self, end: Entity | Element) -> End:
        if isinstance(end, Entity):
            return end.position
        if end.oid == self.element.oid:
            return "element"
        if self.element.derived and end.oid in (self.element.original, self.element.derived.oid):
            return "original" if end.oid == self.element.original else "source"
        raise InvalidInput(
            "work.relate takes this task's entities, work.element, work.source or work.original."
        )


def _title(text: str) -> str:
    return names.check_title(names.storable(text)[: names.MAX_TITLE_LENGTH])
