"""Runs users' Groovy scripts. They are code, with the worker's own rights: there is no sandbox."""

import re
import time
from bisect import bisect_left
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
from pydantic import BaseModel, Field, model_validator
from pydantic.alias_generators import to_snake

from enrichd import Element, Entity, InvalidInput, Unprocessable, Work, Worker
from enrichd_workers.hooks import jvm, plain

_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")


class ScriptError(RuntimeError):
    """A script threw an exception. The task is tried again."""


class Groovy(Worker):
    class Config(BaseModel):
        script: str | None = Field(default=None, description="One script's text.")
        script_dir: Path | None = Field(default=None, description="A folder of `*.groovy`, at any depth.")
        refresh_interval_ms: int = Field(default=1000, ge=0, description="How often to look for edits there.")
        groovy_home: Path | None = None
        class_path: list[Path] = Field(default=[], description="More jars or folders of classes.")
        heap_megabytes: int = Field(default=256, ge=64)

        @model_validator(mode="after")
        def _has_scripts(self) -> Self:
            if not (self.script or self.script_dir):
                raise ValueError("Give `script` or `scriptDir`")
            return self

    def prepare(self) -> None:
        self._command = jvm.command(
            self.config.groovy_home, self.config.class_path, self.config.heap_megabytes
        )
        self._temporary = jvm.TemporaryFiles()
        self._start()
        self._refresh()

    def is_handled(self, element: Element, property: str | None) -> bool:
        if not self.jvm.running:
            self._start()
        if time.monotonic() >= self._next_refresh:
            self._refresh()
        with self._temporary.removed_after():
            self._accepting: list[str] = self._request({"ask": plain(element), "property": property})
        return bool(self._accepting)

    def execute(self, work: Work) -> None:
        data = {
            "element": plain(work.element),
            "property": work.property,
            "deleted": work.deleted,
            "message": work.message,
            "idempotencyKey": work.idempotency_key,
        }
        with self._temporary.removed_after():
            for script in self._accepting:
                self._request({"execute": script, "data": data}, _Calls(work))

    def _start(self) -> None:
        self.jvm = jvm.Jvm(self._command, self._temporary.folder)
        self._loaded: dict[str, str] = {}
        self._next_refresh = 0.0

    def _refresh(self) -> None:
        if (sources := self._sources()) != self._loaded:
            try:
                self._request({"load": sources})
            except (ScriptError, Unprocessable) as error:
                raise InvalidInput(str(error)) from None
            self._loaded = sources
            self._temporary.keep()
        self._next_refresh = time.monotonic() + self.config.refresh_interval_ms / 1000

    def _sources(self) -> dict[str, str]:
        sources = {"config.script": self.config.script} if self.config.script else {}
        if folder := self.config.script_dir:
            for file in sorted(folder.rglob("*.groovy")):
                name = file.relative_to(folder)
                # A mounted ConfigMap shows each file a second time, under `..2027_01_02`.
                if not any(part.startswith(".") for part in name.parts):
                    sources[str(name)] = file.read_text(encoding="utf-8-sig")
        if not sources:
            raise InvalidInput(f"config.scriptDir: {folder.absolute()} holds no *.groovy file. Add a script.")
        return sources

    def _request(self, request: dict[str, Any], calls: "_Calls | None" = None) -> Any:
        """Serves the script's calls until it returns. The first one that fails is what fails the task."""
        answer, faults = self.jvm.exchange(request), []
        while calls and "call" in answer:
            value = None
            try:
                options = {to_snake(name): option for name, option in answer["options"].items()}
                value = getattr(calls, answer["call"])(*answer["arguments"], **options)
            except Exception as fault:  # The script must get its answer, or the two sides fall out of step.
                faults.append(fault)
            answer = self.jvm.exchange(None if answer.get("unanswered") else {"value": value})
        if faults:
            raise faults[0]
        if "error" in answer:
            place = answer["script"] + (f", line {answer['line']}" if answer["line"] else "")
            raise (Unprocessable if answer["rejected"] else ScriptError)(f"{place}: {answer['error']}")
        return answer["value"]


class _Calls:
    """`Work`, as far as JSON can carry it. An entity travels as its number, and an element as its map."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self.set, self.set_concept, self.emit, self.derive = (
            work.set,
            work.set_concept,
            work.emit,
            work.derive,
        )

    def source(self) -> Any:
        return plain(self._work.source)

    def original(self) -> Any:
        return plain(self._work.original)

    def local_path(self) -> str:
        return str(self._work.local_path())

    def scratch(self) -> str:
        return str(self._work.scratch())

    def derive_file(self, dtype: str, path: str, **options: Any) -> None:
        self._work.derive(dtype, Path(path), **options)

    def entity(self, concept: str, title: str, **options: Any) -> int:
        return self._work.entity(concept, title, **options).position

    def relate(self, start: Any, concept: str, end: Any, **options: Any) -> None:
        self._work.relate(_end(start), concept, _end(end), **options)

    def mention(self, start: int, end: int, concept: str, entity: int | None = None, **options: Any) -> None:
        start, end = (offset - bisect_left(self._surrogates, offset) for offset in (start, end))
        self._work.mention(start, end, concept, entity=None if entity is None else Entity(entity), **options)

    @cached_property
    def _surrogates(self) -> list[int]:
        """The UTF-16 offset of each character that Java counts as two."""
        return [match.start() + count for count, match in enumerate(_TWO_UNITS.finditer(self._work.text()))]


def _end(end: Any) -> Entity | Element:
    return Entity(end) if isinstance(end, int) else msgspec.convert(end, Element)
