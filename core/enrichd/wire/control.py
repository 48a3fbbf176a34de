"""How workers and batches are declared to the catalog, and how it reports on them."""

from datetime import datetime
from typing import Any, Literal

from enrichd.wire import Message, Request

Backfill = Literal["Missing", "Outdated", "Never"]
Lane = Literal["live", "bulk"]
TaskState = Literal["pending", "done", "skipped", "failed"]

STANDING_SCANNER = "glob-filter"
INPUT_FOLDER_VARIABLE = "CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER"


def scanner_name(batch: str) -> str:
    """The worker that scans for a declared batch. No resource can take the name: it holds an underscore."""
    return f"scan_{batch}"


class Assignment(Message):
    """What a runtime is told to run. A pod reads it from `ENRICHD_WORKER`."""

    name: str
    revision: str
    uses: str | None = None
    code: str | None = None
    config: dict[str, Any] = {}
    """As written: the runtime replaces each `${VAR}`."""
    handles: dict[str, Any] = {}
    """The keys, in camelCase, that replace the class's own."""
    concurrency: int | None = None
    timeout_seconds: float | None = None


class WorkerDeclaration(Request):
    """The body of `PUT /workers/{name}`: the revision that should run, before any of its code has."""

    revision: str
    pipe: str | None = None
    max_attempts: int = 3
    backfill: Backfill = "Missing"
    suspend: bool = False


class Problem(Message):
    """Why a revision cannot register. `reason` is one CamelCase word, fit for a condition."""

    revision: str
    reason: str
    message: str


class WorkerStatus(Message):
    name: str
    revision: str
    registered_revision: str | None
    ready: bool
    """Whether the declared revision has registered."""
    suspended: bool
    problem: Problem | None
    pipe: str | None
    side_effects: bool
    backfilling: bool
    backlog: int
    """All unfinished tasks, running ones included."""
    delayed: int
    """The part of the backlog that waits for a retry's time."""
    running: int | None
    """Tasks that replicas hold now; null when the queue cannot be asked."""
    done: int
    skipped: int
    failed: int
    task_seconds: float | None
    """The recent mean time of one task."""
    oldest_seconds: float


class TaskStatus(Message):
    id: str
    worker: str
    oid: str | None
    path: str | None
    trigger: str
    state: TaskState
    lane: Lane
    attempts: int
    error: str | None
    traceback: str | None
    queued_at: datetime


class Reprocess(Request):
    """Selects ended tasks to run again. Each field that is given narrows the choice."""

    worker: str | None = None
    path: str | None = None
    """A file, a folder or a glob."""
    failed: bool = False
    outdated: bool = False
    task: str | None = None
    """One task, by its id. That counts as asking for its worker by name."""
    dry_run: bool = False


class Reprocessed(Message):
    tasks: int
    by_worker: dict[str, int]
    dry_run: bool


class BatchRequest(Request):
    """CAF's batch JSON, the body of `POST /batches`."""

    batch_definition: str
    batch_type: str = "GlobPattern"
    task_message_type: str = "DocumentMessage"
    task_message_params: dict[str, str] | None = None
    target_pipe: str | None = None


class BatchDeclaration(BatchRequest, kw_only=True):
    """The body of `PUT /batches/{name}`. It also declares the batch's scanner."""

    source: str
    """Identifies the source for good, such as `/home/ann/photos`, `pvc:archive` or `s3://bucket/prefix`."""
    into: str
    revision: str
    """The scanner's revision."""
    interval_seconds: float | None = None
    on_missing: Literal["Keep", "Delete"] = "Keep"
    suspend: bool = False
    rescan: str = ""
    """Any new value starts another scan."""


class ScanProblem(Message):
    """A file or folder that was not taken. `failed` means that it could not be read or stored."""

    path: str
    kind: Literal["skipped", "failed"]
    reason: str


class BatchStatus(Message):
    """The file counts are those of the latest scan. `failed` also counts the failed tasks that it caused."""

    id: str
    state: Literal["running", "complete", "failed"]
    scanning: bool
    matched: int
    ingested: int
    unchanged: int
    missing: int
    skipped: int
    failed: int
    pending: int
    waiting_for: list[str]
    error: str | None
    notes: list[str]
    problems: list[ScanProblem]
    """The first few; `GET /batches/{id}/problems` has them all."""
    into: str
    rescan: str
    started_at: datetime
    finished_at: datetime | None
