"""What the operator reports on each resource."""

from typing import Literal

from pydantic import Field

from enrichd.resources.base import Model


class Condition(Model):
    type: str = Field(description="What the condition is about, such as `Ready`.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="The cause, in one word.")
    message: str = Field(description="The cause, and the remedy if there is one.")
    observed_generation: int = Field(description="The generation that it describes.")
    last_transition_time: str = Field(
        json_schema_extra={"format": "date-time"}, description="When its status last changed."
    )


class Status(Model):
    observed_generation: int | None = Field(default=None, description="The generation that this describes.")
    conditions: list[Condition] | None = Field(
        default=None,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
        description="`Ready` on a DataWorker, `Complete` and `Failed` on a GlobBatch, and `ScalingActive`. "
        "`Reconciling`, `Stalled` and `Degraded` appear while they hold.",
    )
    replicas: int | None = Field(default=None, description="Pods that exist.")
    ready_replicas: int | None = Field(default=None, description="Pods that can take tasks.")
    desired_replicas: int | None = Field(default=None, description="Pods that the operator has asked for.")


class DataWorkerStatus(Status):
    selector: str | None = Field(default=None, description="The pods' label, for `/scale`.")
    revision: str | None = Field(default=None, description="The revision that the spec asks for.")
    registered_revision: str | None = Field(default=None, description="The revision that takes the tasks.")
    backlog: int | None = Field(default=None, description="Unfinished tasks, running ones included.")
    done: int | None = Field(default=None, description="Tasks that are done.")
    skipped: int | None = Field(
        default=None, description="Tasks that the worker declined or no longer needs."
    )
    failed: int | None = Field(default=None, description="Tasks that failed. `enrichd failures` lists them.")


class GlobBatchStatus(Status):
    matched: int | None = Field(default=None, description="Files that the latest scan matched.")
    ingested: int | None = Field(default=None, description="Matches that were new or had changed.")
    unchanged: int | None = Field(default=None, description="Matches with the same size and time as before.")
    missing: int | None = Field(default=None, description="Files that have left the source.")
    skipped: int | None = Field(
        default=None, description="Entries passed over, such as links out of the source."
    )
    failed: int | None = Field(default=None, description="Entries that could not be read, and failed tasks.")
    pending: int | None = Field(default=None, description="Unfinished tasks that the batch caused.")
    rescan: str | None = Field(default=None, description="The `enrichd.dev/rescan` annotation last acted on.")
    started_at: str | None = Field(default=None, description="When the latest scan started.")
    finished_at: str | None = Field(default=None, description="When its work ended.")
