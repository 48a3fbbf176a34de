"""A worker that ships as a package."""

import math

from pydantic import BaseModel, Field

from enrichd import Handles, Work, Worker


class ReadingTime(Worker):
    """Estimates the minutes that a document takes to read."""

    handles = Handles(dtypes=["text"])

    class Config(BaseModel):
        words_per_minute: int = Field(default=230, gt=0, description="How fast the reader is.")

    def execute(self, work: Work) -> None:
        words = len(work.text().split())
        work.set("readingMinutes", math.ceil(words / self.config.words_per_minute), on="source")
