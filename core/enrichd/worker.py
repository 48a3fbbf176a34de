"""The class that a worker's author extends."""

from typing import Any, ClassVar

from pydantic import BaseModel

from enrichd.handles import Handles
from enrichd.wire.elements import Element
from enrichd.work import Work


class Worker:
    """Enriches elements. One instance lives in each child process and runs one task at a time.

    A nested pydantic model named `Config` describes the resource's `config`, which arrives as `self.config`.
    Its fields may be written in camelCase there, and an unknown field is an error.
    """

    handles: ClassVar[Handles] = Handles()
    version: ClassVar[str] = "1"
    """Raise it when the outputs change, so that `backfill: Outdated` redoes old work."""
    side_effects: ClassVar[bool] = False
    """True for a worker that acts on the outside world: it is never backfilled or rerun unasked."""
    settles_type: ClassVar[bool] = False
    """True for a worker that calls `work.set_type`: workers that name `mimeTypes` wait for it."""
    timeout_seconds: ClassVar[float] = 300
    """The time limit of one task, unless the resource sets another."""

    def __init__(self, config: BaseModel | None = None) -> None:
        self.config: Any = config

    def prepare(self) -> None:
        """Runs once in each process, before any task. Load models and check programs here."""

    def is_handled(self, element: Element, property: str | None) -> bool:
        """The last word, after `handles`. A task that it declines ends as skipped."""
        return True

    def execute(self, work: Work) -> None:
        """Reads from `work` and writes outputs to it. Raise `Unprocessable` to fail without a retry."""
        raise NotImplementedError(f"{type(self).__name__} must define execute(self, work).")
