"""A DataWorker: some code, the elements that it receives, and how many replicas run it."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from enrichd.handles import Handles
from enrichd.resources.base import (
    PIPE_PATTERN,
    Object,
    PodFields,
    Replicas,
    Resource,
    Scaling,
    fingerprint,
    rules,
)
from enrichd.wire.control import Assignment, Backfill, WorkerDeclaration
from enrichd_workers import DEFAULT

_ONE_ORIGIN = "Give either uses (a worker's name) or code (a Worker class), and not both."


class DataWorkerSpec(PodFields):
    model_config = rules(("has(self.uses) != has(self.code)", _ONE_ORIGIN))

    uses: str | None = Field(
        default=None,
        min_length=1,
        description="A built-in worker's name, an `enrichd.workers` entry point, or `module:Class`.",
    )
    code: str | None = Field(default=None, min_length=1, description="Python that defines one Worker class.")
    image: str | None = Field(
        default=None,
        min_length=1,
        description="Your own image, with enrichd installed. Default: the chart's.",
    )
    config: Object = Field(default={}, description="The worker's settings. `${VAR}` reads the environment.")
    handles: Handles | None = Field(
        default=None,
        description="Which elements the worker receives. Each key given replaces the class's own.",
    )
    pipe: str | None = Field(
        default=None, pattern=PIPE_PATTERN, description="Take this pipe's messages, instead of changes."
    )
    scaling: Scaling = Field(default=Scaling(), description="How the number of replicas follows the work.")
    replicas: Replicas | None = Field(
        default=None,
        description="A fixed number of replicas, which turns `scaling` off. An HPA or KEDA can then set it "
        "through `/scale`.",
    )
    concurrency: int | None = Field(
        default=None, ge=1, le=1024, description="Tasks that one replica runs at once, each in a process."
    )
    timeout_seconds: float | None = Field(
        default=None, gt=0, le=604_800, description="The time limit of one task. Default: the class's own."
    )
    max_attempts: int = Field(default=3, ge=1, le=100, description="Attempts before a task fails.")
    backfill: Backfill = Field(
        default="Missing",
        description="Which existing elements a new revision receives: those it has not seen, also those done "
        "with another config, code or version, or none.",
    )
    suspend: bool = Field(default=False, description="Stop the worker. Its tasks wait for it.")

    @model_validator(mode="after")
    def _code_has_one_origin(self) -> Self:
        if (self.uses is None) == (self.code is None):
            raise ValueError(_ONE_ORIGIN)
        return self


class DataWorker(Resource):
    """Runs a worker on each element that it handles, with as many replicas as the backlog needs."""

    kind: Literal["DataWorker"] = "DataWorker"
    spec: DataWorkerSpec

    @classmethod
    def built_in(cls, name: str) -> Self:
        """The worker of that name, with its default settings."""
        return cls.parse({"metadata": {"name": name}, "spec": {"uses": name}})

    @property
    def revision(self) -> str:
        """Changes with whatever could stop the worker from starting, or let a failed task succeed."""
        decisive = (
            "uses",
            "code",
            "image",
            "config",
            "concurrency",
            "timeout_seconds",
            *PodFields.model_fields,
        )
        return fingerprint(self.spec.document(*decisive), self._handles())

    def assignment(self) -> Assignment:
        spec = self.spec
        return Assignment(
            name=self.name,
            revision=self.revision,
            uses=spec.uses,
            code=spec.code,
            config=spec.config,
            handles=self._handles(),
            concurrency=spec.concurrency,
            timeout_seconds=spec.timeout_seconds,
        )

    def declaration(self) -> WorkerDeclaration:
        spec = self.spec
        return WorkerDeclaration(
            revision=self.revision,
            pipe=spec.pipe,
            max_attempts=spec.max_attempts,
            backfill=spec.backfill,
            suspend=spec.suspend,
        )

    def _handles(self) -> dict[str, Any]:
        return self.spec.handles.model_dump(by_alias=True, exclude_unset=True) if self.spec.handles else {}


def default_workers() -> list[DataWorker]:
    return [DataWorker.built_in(name) for name in DEFAULT]
