"""Tells another system about an element, with an HTTP request."""

import json
import re
from typing import Any, Literal, Self
from urllib.parse import urlencode

from pydantic import BaseModel, Field, field_validator, model_validator

from enrichd import Work, Worker
from enrichd_workers.hooks import templates
from enrichd_workers.hooks.http import Sender, checked_url

_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~\t]*", re.ASCII)


class Webhook(Worker):
    side_effects = True

    class Config(BaseModel):
        url: str = Field(
            description="Its path and query may hold templates, whose values are percent-encoded."
        )
        method: Literal["POST", "PUT", "PATCH"] = "POST"
        headers: dict[str, str] = {}
        format: Literal["json", "form", "text"] = "json"
        body: Any = Field(
            default={"element": "{{ element }}", "property": "{{ property }}", "deleted": "{{ deleted }}"},
            description="Each string in it is a Jinja template.",
        )
        idempotency_key: str = Field(
            default="{{ idempotencyKey }}",
            pattern=r"^[ -~]+$",
            description="A template for the `Idempotency-Key` header, by which a receiver knows a repeat.",
        )
        timeout_seconds: float = Field(default=30, gt=0)

        @field_validator("url")
        @classmethod
        def _host_is_fixed(cls, url: str) -> str:
            templates.compile_escaped(url)
            fixed = re.split(r"\{[{%#]", url)[0]
            if fixed != url and not re.match(r"\w+://[^/?]+[/?]", fixed):
                raise ValueError("A file must not choose the host. Put templates in the path or the query")
            checked_url(fixed)
            return url

        @field_validator("headers")
        @classmethod
        def _headers_can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
            # A secret that was made from a file often ends in a newline.
            headers = {name: value.strip() for name, value in headers.items()}
            if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in headers.items()):
                raise ValueError("A header's name and value must be ASCII, on one line")
            return headers

        @model_validator(mode="after")
        def _body_fits_format(self) -> Self:
            templates.compile_value([self.body, self.idempotency_key])
            kinds = {"json": (dict, list), "form": (dict,), "text": (str,)}[self.format]
            if not isinstance(self.body, kinds):
                raise ValueError(
                    "Write `body` as a mapping for the formats json and form, or as a string for text"
                )
            return self

    def prepare(self) -> None:
        self._url = templates.compile_escaped(self.config.url)
        self._key = templates.compile_escaped(self.config.idempotency_key)
        self._body = templates.compile_value(self.config.body)
        self._sender = Sender("The webhook's receiver", self.config.timeout_seconds)
        self._headers = {"Content-Type": _CONTENT_TYPES[self.config.format], "User-Agent": "enrichd"}
        self._headers |= {name.title(): value for name, value in self.config.headers.items()}

    def execute(self, work: Work) -> None:
        headers = self._headers | {"Idempotency-Key": self._key(work)}
        self._sender.send(
            self.config.method, self._url(work), self._encoded(self._body(work)).encode(), headers
        )

    def _encoded(self, body: Any) -> str:
        if self.config.format == "form":
            return urlencode({name: _as_text(value) for name, value in body.items()})
        return _as_text(body)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
