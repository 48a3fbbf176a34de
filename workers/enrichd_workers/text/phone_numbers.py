"""Marks the phone numbers in texts, each titled in E.164 form."""

import sys

from pydantic import BaseModel, Field

from enrichd import EnrichdError, Handles, InvalidInput, Work, Worker
from enrichd_workers.text.blocks import blocks_of, check_count

_CONCEPT = "phoneNumber"


class PhoneNumberExtractor(Worker):
    handles = Handles(mime_types=["text/plain"], origin="Derived")

    class Config(BaseModel):
        region: str = Field(default="US", description="The country of numbers written without a + prefix.")
        resolve: bool = Field(default=True, description="Whether each number also becomes an entity.")
        max_matches: int = Field(default=100_000, ge=1, description="A text with more is refused.")

    def prepare(self) -> None:
        try:
            import phonenumbers
        except ImportError as error:
            raise EnrichdError(
                "The phonenumbers library is not installed. Install enrichd with its `phones` extra."
            ) from error
        if self.config.region.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise InvalidInput(
                f"config.region {self.config.region!r} is not a country code. Write one such as US, GB or ES."
            )

    def execute(self, work: Work) -> None:
        from phonenumbers import PhoneNumberFormat, PhoneNumberMatcher, format_number

        count = 0
        for offset, block in blocks_of(work):
            # The matcher takes what follows a comma for an extension, which in a table is the next cell.
            block = block.replace(",", "\n").replace(";", "\n")
            # By default the matcher gives up, silently, after 65,535 runs of digits that are not numbers.
            for match in PhoneNumberMatcher(block, self.config.region.upper(), max_tries=sys.maxsize):
                check_count(count := count + 1, self.config.max_matches)
                title = format_number(match.number, PhoneNumberFormat.E164)
                entity = work.entity(_CONCEPT, title) if self.config.resolve else None
                work.mention(offset + match.start, offset + match.end, _CONCEPT, title=title, entity=entity)
