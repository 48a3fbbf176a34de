"""Turns a resource's `config` into a worker's own `Config` model."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel

from enrichd.errors import InvalidInput
from enrichd.worker import Worker

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")


def configured(kind: type[Worker], config: Mapping[str, Any], environment: Mapping[str, str]) -> Worker:
    """Returns an instance of `kind` with its config validated. It has not been prepared."""
    model: type[BaseModel] | None = getattr(kind, "Config", None)
    if model is None:
        if config:
            raise InvalidInput(f"{kind.__name__} takes no config. Remove {', '.join(map(str, config))}.")
        return kind()
    values = _by_field(model, _expanded(dict(config), environment))
    try:
        return kind(model.model_validate(values, by_name=True))
    except ValidationError as error:
        # The input is left out of the message, as it may be a secret from the environment.
        faults = (
            f"{'.'.join(['config', *(to_camel(str(part)) for part in fault['loc'])])}: "
            f"{fault['msg'].removeprefix('Value error, ').rstrip('.')}."
            for fault in error.errors()
        )
        raise InvalidInput(" ".join(faults)) from None


def _by_field(model: type[BaseModel], config: dict[str, Any]) -> dict[str, Any]:
    public = {field.alias or to_camel(name): name for name, field in model.model_fields.items()}
    for key in config:
        if key not in public and key not in model.model_fields and model.model_config.get("extra") != "allow":
            nearest = difflib.get_close_matches(str(key), public, n=1)
            remedy = f"Did you mean {nearest[0]}?" if nearest else f"Its fields are: {', '.join(public)}."
            raise InvalidInput(f"config.{key} is not a field of this worker's config. {remedy}")
    return {public.get(key, key): value for key, value in config.items()}


def _expanded(value: Any, environment: Mapping[str, str]) -> Any:
    def lookup(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if escaped:
            return f"${{{name}}}"
        if name not in environment:
            raise InvalidInput(
                f"config reads ${{{name}}}, which is not set. Set it through env or envFrom, "
                f"or write $${{{name}}} for the text itself."
            )
        return environment[name]

    if isinstance(value, str):
        return _VARIABLE.sub(lookup, value)
    if isinstance(value, dict):
        return {key: _expanded(item, environment) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, environment) for item in value]
    return value
