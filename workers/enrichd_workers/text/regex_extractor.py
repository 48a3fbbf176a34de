"""Makes entities and relationships from patterns. RE2 matches in linear time, whatever the pattern."""

from typing import Annotated, Any, Self

import re2
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from enrichd import Entity, Handles, Work, Worker
from enrichd_workers.text.blocks import blocks_of, check_count

Concept = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class _Strict(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid")


class Link(_Strict):
    start: str = Field(alias="from", description="The name of a group.")
    concept: Concept
    end: str = Field(alias="to", description="The name of another group.")


class Rule(_Strict):
    pattern: str = Field(min_length=1, description="In RE2's syntax.")
    ignore_case: bool = False
    concept: Concept | None = Field(default=None, description="Makes an entity of the whole match.")
    groups: dict[str, Concept] = Field(default={}, description="Makes an entity of each named group.")
    relationships: list[Link] = Field(default=[], description="Relates the groups of one match.")

    def compiled(self) -> Any:
        options = re2.Options()
        options.case_sensitive, options.log_errors = not self.ignore_case, False
        return re2.compile(self.pattern, options)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        try:
            named = self.compiled().groupindex
        except re2.error as error:
            raise ValueError(
                f"The pattern is not valid ({error.args[0].decode(errors='replace')}). "
                "RE2 has no lookaround and no back-references"
            ) from None
        if not self.concept and not self.groups:
            raise ValueError("The rule makes nothing. Give it a `concept` or `groups`")
        for name in self.groups.keys() - named.keys():
            raise ValueError(f"The pattern has no group named {name!r}. Write (?P<{name}>...) in it")
        for name in {
            end for link in self.relationships for end in (link.start, link.end)
        } - self.groups.keys():
            raise ValueError(f"A relationship names {name!r}, which is not in `groups`. Add it there")
        return self


_EMAIL = Rule(pattern=r"[\pL\pN][\pL\pN._%+'-]*@[\pL\pN-]+(?:\.[\pL\pN-]+)*\.\pL{2,}", concept="emailAddress")


class RegexExtractor(Worker):
    handles = Handles(mime_types=["text/plain"], origin="Derived")

    class Config(BaseModel):
        rules: list[Rule] = Field(default=[_EMAIL], min_length=1, description="By default, e-mail addresses.")
        relationship: Concept | None = Field(
            default="hasEntity", description="Relates the original file to each entity; null for none."
        )
        max_matches: int = Field(default=100_000, ge=1, description="A text with more is refused.")

    def prepare(self) -> None:
        self._rules = [(rule, rule.compiled()) for rule in self.config.rules]

    def execute(self, work: Work) -> None:
        # Dictionaries, as sets that keep their order.
        entities: dict[Entity, None] = {}
        links: dict[tuple[Entity, str, Entity], None] = {}
        count = 0
        for offset, block in blocks_of(work):
            for rule, pattern in self._rules:
                for match in pattern.finditer(block):
                    check_count(count := count + 1, self.config.max_matches)
                    found = _mention_groups(work, rule, match, offset)
                    entities.update(dict.fromkeys(found.values()))
                    for link in rule.relationships:
                        if link.start in found and link.end in found:
                            links[found[link.start], link.concept, found[link.end]] = None
        for start, concept, end in links:
            work.relate(start, concept, end)
        for entity in entities if self.config.relationship else ():
            work.relate(work.original, self.config.relationship, entity)


def _mention_groups(work: Work, rule: Rule, match: Any, offset: int) -> dict[str, Entity]:
    """The entities of one match by group name; the whole match has the empty name."""
    found = {}
    for name, concept in (("", rule.concept), *rule.groups.items()):
        start, end = match.span(match.re.groupindex[name] if name else 0)
        if concept and (title := " ".join(match.string[start:end].split())):
            found[name] = work.entity(concept, title)
            work.mention(offset + start, offset + end, concept, title=title, entity=found[name])
    return found
