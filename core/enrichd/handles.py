"""The declarative part of "can I process this?", which the catalog evaluates for sleeping workers too."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from enrichd.globs import Glob

_TYPE_PATTERN = re.compile(r"[\w!#$&^.+*-]+/[\w!#$&^.+*-]+")


class Handles(BaseModel):
    """Which elements a worker receives. Every key must fit; within a list, any item may."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid", frozen=True)

    kinds: list[Literal["file", "entity", "relationship"]] = Field(
        default=["file"], description="The kinds of element."
    )
    mime_types: list[str] = Field(
        default=[], description="Types such as `image/*`. A worker that names any waits for the file's type."
    )
    paths: list[str] = Field(default=[], description="Globs over the whole path, such as `/photos/**`.")
    dtypes: list[str] = Field(
        default=[], description="Derived files of these dtypes. A preview reaches only workers that name it."
    )
    concepts: list[str] = Field(default=[], description="Concepts such as `document` or `person`.")
    origin: Literal["Original", "Derived", "Any"] = Field(
        default="Any", description="Whether to take originals, derived files or both."
    )
    properties: list[str] = Field(
        default=[], description="Fire when one of these properties changes or goes, and not on content."
    )
    actions: list[Literal["created", "updated", "deleted"]] = Field(
        default=["created", "updated"],
        description="Add `deleted` to hear of deletions. Such tasks write no outputs.",
    )

    @field_validator("paths")
    @classmethod
    def _paths_are_globs(cls, paths: list[str]) -> list[str]:
        for path in paths:
            Glob(path)
            if not path.startswith(("/", "**", "{")):
                raise ValueError(f"{path!r} can never match, as paths start with '/'. Write '**/{path}'.")
        return paths

    @field_validator("mime_types")
    @classmethod
    def _types_have_two_parts(cls, mime_types: list[str]) -> list[str]:
        for mime_type in mime_types:
            if not _TYPE_PATTERN.fullmatch(mime_type):
                raise ValueError(
                    f"{mime_type!r} is not a MIME type. Write one such as 'image/png' or 'image/*'."
                )
        return [mime_type.lower() for mime_type in mime_types]
