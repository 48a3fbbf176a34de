"""Puts pydantic's findings about a manifest into sentences."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails


def explain(model: type[BaseModel], error: ValidationError) -> str:
    return " ".join(dict.fromkeys(_sentence(model, fault) for fault in error.errors()))


def _sentence(model: type[BaseModel], fault: ErrorDetails) -> str:
    location = fault["loc"]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    match fault["type"]:
        case "extra_forbidden":
            return f"{field} is not a field. {_remedy(model, location)}"
        case "missing":
            return f"{field} is required."
        case "model_type" | "dict_type":
            return f"{field} must be a mapping of keys to values."
        case "list_type":
            return f"{field} must be a list, such as [a, b]."
        case "string_type" if not isinstance(fault["input"], dict | list):
            return f"{field} must be text. Put its value in quotes."
    return f"{field}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."


def _remedy(model: type[BaseModel], location: Sequence[int | str]) -> str:
    *parents, unknown = (part for part in location if isinstance(part, str))
    for parent in parents:
        model = _children(model)[parent]
    names = [field.alias or name for name, field in model.model_fields.items()]
    for name, child in _children(model).items():  # The commonest slip in YAML is one of indentation.
        if any(field.alias == unknown for field in child.model_fields.values()):
            return f"It belongs under {'.'.join([*parents, name])}."
    nearest = difflib.get_close_matches(unknown, names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"The fields here are: {', '.join(names)}."


def _children(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    return {
        key: child
        for name, field in model.model_fields.items()
        for child in _models_in(field.annotation)
        for key in (field.alias or name, name)
    }


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
