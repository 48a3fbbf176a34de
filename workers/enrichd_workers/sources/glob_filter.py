"""The worker behind every batch: it finds the files that match a glob and copies them into the catalog."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, model_validator

from enrichd import Handles, Unprocessable, Work, Worker
from enrichd_workers.sources.folder import FolderScan
from enrichd_workers.sources.tree import Tree


class GlobFilter(Worker):
    """Scans a folder or an S3 prefix for a batch."""

    handles = Handles(kinds=[])

    class Config(BaseModel):
        root: Path | None = Field(default=None, description="The folder to read. Nothing outside it is read.")
        url: str | None = Field(
            default=None,
            pattern=r"^s3://[^/]+",
            description="Or `s3://bucket/prefix`, with `AWS_*` variables.",
        )
        stable_seconds: float = Field(
            default=1, ge=0, le=3600, description="How long a file must have rested before it is taken."
        )

        @model_validator(mode="after")
        def _one_source(self) -> Self:
            if (self.root is None) == (self.url is None):
                raise ValueError("Give either root or url")
            return self

    def execute(self, work: Work) -> None:
        # The source is opened here and not in `prepare`, so that a missing one fails the batch.
        if work.scan is None:
            raise Unprocessable("glob-filter only scans for batches. Remove its handles and its pipe.")
        if self.config.url:
            from enrichd_workers.sources.bucket import BucketScan

            BucketScan(work.scan, self.config.url).run()
        else:
            with Tree(self.config.root) as tree:
                FolderScan(work.scan, tree, self.config.stable_seconds).run()
