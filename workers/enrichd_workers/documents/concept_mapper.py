"""Gives each file a concept, by ordered rules on its type."""

from fnmatch import fnmatchcase

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from enrichd import Element, Handles, Work, Worker
from enrichd_workers.documents.formats import DOCUMENT_TYPES, PLAIN, ZIP

_ARCHIVES = [ZIP, "application/gzip"] + [
    f"application/{name}" for name in ("x-tar", "x-bzip2", "x-xz", "zstd", "x-7z-compressed", "*rar")
]
_DEFAULTS = [
    ("image/*", "image"),
    ("audio/*", "audio"),
    ("video/*", "video"),
    *((mime_type, "document") for mime_type in DOCUMENT_TYPES),
    *((mime_type, "archive") for mime_type in _ARCHIVES),
]


class Rule(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid")

    mime_type: str = Field(pattern=r"^\S+/\S+$", description="A type, in which `*` stands for anything.")
    concept: str = Field(min_length=1, max_length=200)


class ConceptMapper(Worker):
    handles = Handles(mime_types=["*/*"])

    class Config(BaseModel):
        rules: list[Rule] = Field(default=[], description="Tried in order, before the built-in ones.")
        default_rules: bool = Field(default=True, description="Whether the built-in rules apply.")

    def prepare(self) -> None:
        self._rules = [(rule.mime_type.lower(), rule.concept) for rule in self.config.rules]
        if self.config.default_rules:
            self._rules += _DEFAULTS

    def is_handled(self, element: Element, property: str | None) -> bool:
        # The text of a document is not a second document.
        return not (element.derived and element.mime_type == PLAIN and element.derived.dtype != "attachment")

    def execute(self, work: Work) -> None:
        for pattern, concept in self._rules:
            if fnmatchcase(work.element.mime_type or "", pattern):
                work.set_concept(concept)
                return
