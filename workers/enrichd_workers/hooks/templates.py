"""Jinja templates over a task. Values are filled in after the structure is fixed, so they cannot alter it."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import msgspec
from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, Undefined, meta
from jinja2.sandbox import SandboxedEnvironment

from enrichd import Unprocessable, Work
from enrichd_workers.hooks import plain

MAX_TEXT_BYTES = 16 * 1024 * 1024

Render = Callable[[Work], Any]

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\}\}).)+)\}\}", re.DOTALL)


def _text(work: Work) -> str:
    if (work.element.size or 0) > MAX_TEXT_BYTES:
        raise Unprocessable("The text is over 16 MiB. Send `element.ref`, and let the receiver fetch it.")
    return work.text()


# Each is read only when a template names it, as some cost a request.
_VARIABLES: dict[str, Render] = {
    "element": lambda work: plain(work.element),
    "source": lambda work: plain(work.source),
    "original": lambda work: plain(work.original),
    "text": _text,
    "property": lambda work: work.property,
    "deleted": lambda work: work.deleted,
    "message": lambda work: work.message,
    "idempotencyKey": lambda work: work.idempotency_key,
}


class _Environment(SandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """A property named `items` or `values` beats the method of that name."""
        return (
            obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)
        )


_PLAIN = _Environment(undefined=StrictUndefined, keep_trailing_newline=True)
_ESCAPING = _Environment(undefined=StrictUndefined, finalize=lambda value: quote(str(value), safe=""))


def compile_value(value: Any) -> Render:
    """Every string in a JSON value is a template. One that is a lone `{{ … }}` keeps its value's type."""
    if isinstance(value, dict):
        fields = {name: compile_value(item) for name, item in value.items()}
        return lambda work: {name: render(work) for name, render in fields.items()}
    if isinstance(value, list):
        items = [compile_value(item) for item in value]
        return lambda work: [render(work) for render in items]
    if not isinstance(value, str):
        return lambda work: value
    names = _names_in(value)
    if lone := _ONE_EXPRESSION.fullmatch(value):
        return _bound(_PLAIN.compile_expression(lone[1].strip("-"), undefined_to_none=False), names)
    return _bound(_PLAIN.from_string(value).render, names)


def compile_escaped(template: str) -> Render:
    """For a URL or a header: each value is percent-encoded."""
    names = _names_in(template)
    return _bound(_ESCAPING.from_string(template).render, names)


def _names_in(template: str) -> set[str]:
    try:
        names = meta.find_undeclared_variables(_PLAIN.parse(template))
    except TemplateSyntaxError as error:
        raise ValueError(f"A template is not valid: {error.message}") from None
    if unknown := sorted(names - set(_VARIABLES)):
        raise ValueError(f"A template uses {unknown[0]!r}. The variables are: {', '.join(_VARIABLES)}")
    return names


def _bound(render: Callable[..., Any], names: set[str]) -> Render:
    def rendered(work: Work) -> Any:
        variables = {name: _VARIABLES[name](work) for name in names}
        try:
            value = render(variables)
            return value if isinstance(value, str) else msgspec.to_builtins(value, enc_hook=_unusual)
        except (TemplateError, TypeError) as error:
            raise Unprocessable(
                f"A template cannot be filled in: {error}. Set that property, or give it a `| default(…)`."
            ) from None

    return rendered


def _unusual(value: Any) -> Any:
    """`str` raises the error of an undefined value. Filters such as `map` give generators."""
    return str(value) if isinstance(value, Undefined) else list(value)
