"""The JSON that passes between the catalog, its workers and its clients. Field names travel in camelCase."""

from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


class Message(msgspec.Struct, rename="camel"):
    """A document in which every field is written, for people and scripts to read."""


class Lean(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """A document of the task loop, which leaves out fields that hold their default."""


class Request(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """A document that people write, in which a misspelt field is an error."""


class Page(Message, Generic[T]):
    """Part of a list. Pass `next` back as `after` for the rest."""

    items: list[T]
    next: str | None = None
