"""Translates text into a fixed language, or into one that its original names."""

from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from enrichd import Element, Handles, Unprocessable, Work, Worker
from enrichd_workers.hooks.http import checked_url
from enrichd_workers.models import languages
from enrichd_workers.models.passages import passages
from enrichd_workers.models.translators import Apertium, Chat
from enrichd_workers.text.language import language_of, sample


class Translate(Worker):
    handles = Handles(mime_types=["text/plain"], origin="Derived")
    timeout_seconds = 3600

    class Config(BaseModel):
        to: str | None = Field(default=None, description="The target; English if `toProperty` is absent too.")
        to_property: str | None = Field(
            default=None, description="The original's property that overrides it."
        )
        source_language: str | None = Field(default=None, description="Overrides each text's `language`.")
        endpoint: str | None = Field(
            default=None, description="A chat-completions URL, to use for all pairs."
        )
        model: str | None = Field(default=None, description="The model's name at the endpoint.")
        api_key: str | None = Field(default=None, repr=False)
        timeout_seconds: float = Field(default=300, gt=0, description="For one request to the endpoint.")

        @field_validator("to", "source_language", mode="before")
        @classmethod
        def _is_language(cls, written: object) -> str | None:
            # YAML reads Norwegian's code, `no`, as false.
            if not (code := languages.code_of("no" if written is False else written)) and written is not None:
                raise ValueError(f"{written!r} is not a known language. Use a code such as 'en' or 'es'")
            return code

        @field_validator("endpoint")
        @classmethod
        def _is_url(cls, endpoint: str | None) -> str | None:
            return endpoint and checked_url(endpoint)

        @model_validator(mode="after")
        def _endpoint_has_model(self) -> Self:
            if bool(self.endpoint) != bool(self.model):
                raise ValueError(
                    "Give `endpoint` and `model` together, or neither to translate with Apertium"
                )
            return self

    def prepare(self) -> None:
        config = self.config
        self.translator = (
            Chat(config.endpoint, config.model, config.api_key, config.timeout_seconds)
            if config.endpoint
            else Apertium()
        )

    def is_handled(self, element: Element, property: str | None) -> bool:
        """Two translators would otherwise each translate the other's output."""
        return not (element.derived and element.derived.dtype.startswith("to-"))

    def execute(self, work: Work) -> None:
        target, source, output = self._target(work), "", work.scratch() / "translation.txt"
        with output.open("w", encoding="utf-8", newline="") as stream:
            for passage in passages(work, self.translator.passage_characters):
                if any(map(str.isalpha, passage)) and (source := source or self._source(work)) != target:
                    words = passage.strip()
                    passage = passage.replace(
                        words, self.translator.translate(words, source, target, work.scratch())
                    )
                stream.write(passage)
        dtype = f"to-{languages.name_of(target).lower()}"
        work.derive(dtype, output, mime_type="text/plain", properties={"language": target})

    def _target(self, work: Work) -> str:
        name, fixed = self.config.to_property, self.config.to
        if name and (written := work.original.properties.get(name)):
            return _code(written, name)
        if name and not fixed:
            raise Unprocessable(
                f"The original has no `{name}` property. Set it and reprocess, or set config.to."
            )
        return str(fixed or "en")

    def _source(self, work: Work) -> str:
        if self.config.source_language:
            return str(self.config.source_language)
        # A `text` is its source's own words, and that is where a person states the language.
        is_copy = work.element.derived and work.element.derived.dtype == "text"
        for holder in (work.source if is_copy else None, work.element):
            if holder and (written := holder.properties.get("language")):
                return _code(written, "language")
        with work.open() as stream:
            if detected := language_of(sample(stream, work.element.size or 0)):
                return _code(detected, "language")
        raise Unprocessable(
            "The text's language cannot be told. Set the file's `language` property, or config.sourceLanguage."
        )


def _code(written: object, property: str) -> str:
    if code := languages.code_of(written):
        return code
    raise Unprocessable(
        f"`{property}` is not a language that can be translated. Set it to a code such as 'es'."
    )
