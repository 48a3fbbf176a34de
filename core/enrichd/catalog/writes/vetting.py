"""Checks an outcome's outputs before any of them is stored."""

from collections.abc import Mapping
from typing import Any

from enrichd import names
from enrichd.catalog.storage.rows import Row
from enrichd.errors import InvalidInput
from enrichd.wire.tasks import SMALL_CONTENT_BYTES, Content, End, Outcome

_LOST_UPLOAD = "An upload's reservation ended before the commit."
_SURELY_SMALL = names.MAX_VALUE_BYTES // 8  # characters, however they are escaped


def vetted(outcome: Outcome, row: Row, reserved: set[str]) -> Outcome:
    """Workers in other languages skip the SDK's checks, and one bad outcome must fail only its own task."""
    try:
        for values in outcome.properties.values():
            _check_properties(values)
        if outcome.derived or outcome.mime_type or outcome.concept or outcome.emissions:
            _check_files(outcome, row)
        if outcome.entities or outcome.relationships or outcome.mentions:
            _check_graph(outcome, row)
    except InvalidInput as error:
        return Outcome(outcome.id, outcome.run, "failed", started=outcome.started, error=str(error))
    for file in outcome.derived:
        if file.content.key:
            if file.content.key not in reserved:
                return Outcome(outcome.id, outcome.run, "retry", started=outcome.started, error=_LOST_UPLOAD)
            reserved.remove(file.content.key)
    return outcome


def _check_properties(properties: Mapping[str, Any]) -> None:
    for name, value in properties.items():
        names.check_label("property's name", name)
        if isinstance(value, (list, dict)) or (isinstance(value, str) and len(value) > _SURELY_SMALL):
            names.json_value(value)


def check_content(content: Content) -> None:
    sent = len(content.data or b"")
    size_fits = 0 <= content.size < 2**62 if content.key else content.size == sent
    if not size_fits or sent > SMALL_CONTENT_BYTES or not names.is_sha256(content.sha256):
        raise InvalidInput(
            f"Content needs its size, its SHA-256 in hex, and either a reserved key or up to {SMALL_CONTENT_BYTES} "
            "bytes of data."
        )


def _check_files(outcome: Outcome, row: Row) -> None:
    if row.kind != "file" and (outcome.derived or outcome.mime_type or outcome.concept):
        raise InvalidInput(
            f"Only a file can be given a type, a concept or derived files, and this is no file but {row.kind!r}."
        )
    if outcome.mime_type:
        outcome.mime_type = names.check_mime_type(outcome.mime_type)
    if outcome.concept:
        names.check_label("concept", outcome.concept)
    for emission in outcome.emissions:
        names.check_token("pipe", emission.pipe)
        names.json_value(emission.message, largest=names.MAX_MESSAGE_BYTES)
    for file in outcome.derived:
        names.check_token("dtype", file.dtype)
        file.mime_type = file.mime_type and names.check_mime_type(file.mime_type)
        check_content(file.content)
        if file.properties:
            _check_properties(file.properties)
        if not 0 <= file.index < 2**62:
            raise InvalidInput("A derived file's index must be 0 or more.")
    count = len(outcome.derived)
    if count > 1 and len({(file.dtype, file.index) for file in outcome.derived}) < count:
        raise InvalidInput("Two derived files have the same dtype and index. Give each its own index.")


def _check_graph(outcome: Outcome, row: Row) -> None:
    ends: list[End | None] = [mention.entity for mention in outcome.mentions]
    for entity in outcome.entities:
        names.check_label("concept", entity.concept)
        names.check_title(entity.title)
        _check_properties(entity.properties)
    for relationship in outcome.relationships:
        names.check_label("concept", relationship.concept)
        _check_properties(relationship.properties)
        ends += relationship.start, relationship.end
    for mention in outcome.mentions:
        names.check_label("concept", mention.concept)
        names.check_title(mention.title)
        if not 0 <= mention.start < mention.end <= (row.size or 0):
            raise InvalidInput("A mention must start before it ends, and lie within the text.")
    if any(isinstance(end, int) and not 0 <= end < len(outcome.entities) for end in ends):
        raise InvalidInput("A mention or a relationship names an entity that is not in the outcome.")
    if row.kind == "relationship" and any(isinstance(end, str) for end in ends):
        raise InvalidInput("A relationship cannot be the end of another. Relate files and entities.")
