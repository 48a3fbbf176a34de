"""Workers, batches and tasks."""

import builtins
import time

from enrichd.client.paging import Paged
from enrichd.transport import Transport, segment
from enrichd.wire.control import (
    BatchDeclaration,
    BatchRequest,
    BatchStatus,
    Reprocess,
    Reprocessed,
    ScanProblem,
    TaskState,
    TaskStatus,
    WorkerDeclaration,
    WorkerStatus,
)

_POLL_SECONDS = 0.2


class Workers:
    def __init__(self, http: Transport) -> None:
        self._http = http

    def declare(self, name: str, declaration: WorkerDeclaration) -> WorkerStatus:
        return self._http.call("PUT", f"/workers/{segment(name)}", WorkerStatus, declaration)

    def remove(self, name: str) -> None:
        self._http.send("DELETE", f"/workers/{segment(name)}")

    def get(self, name: str) -> WorkerStatus:
        return self._http.call("GET", f"/workers/{segment(name)}", WorkerStatus)

    def list(self) -> builtins.list[WorkerStatus]:
        return builtins.list(Paged(self._http, "/workers", WorkerStatus))


class Batches:
    """A declared batch has its name for its id."""

    def __init__(self, http: Transport) -> None:
        self._http = http

    def declare(self, name: str, declaration: BatchDeclaration) -> BatchStatus:
        return self._http.call("PUT", f"/batches/{segment(name)}", BatchStatus, declaration)

    def submit(self, request: BatchRequest) -> BatchStatus:
        """Starts a CAF batch, which reads under the server's input folder."""
        return self._http.call("POST", "/batches", BatchStatus, request)

    def remove(self, batch_id: str) -> None:
        self._http.send("DELETE", f"/batches/{segment(batch_id)}")

    def get(self, batch_id: str) -> BatchStatus:
        return self._http.call("GET", f"/batches/{segment(batch_id)}", BatchStatus)

    def list(self) -> builtins.list[BatchStatus]:
        return builtins.list(Paged(self._http, "/batches", BatchStatus))

    def problems(self, batch_id: str) -> Paged[ScanProblem]:
        return Paged(self._http, f"/batches/{segment(batch_id)}/problems", ScanProblem)

    def wait(self, batch_id: str, *, timeout: float = float("inf")) -> BatchStatus:
        """Returns once the batch has ended, or as it stands after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while (batch := self.get(batch_id)).state == "running" and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return batch


class Tasks:
    def __init__(self, http: Transport) -> None:
        self._http = http

    def list(
        self, *, state: TaskState | None = None, worker: str | None = None, oid: str | None = None
    ) -> Paged[TaskStatus]:
        return Paged(self._http, "/tasks", TaskStatus, {"state": state, "worker": worker, "oid": oid})

    def reprocess(self, selection: Reprocess) -> Reprocessed:
        return self._http.call("POST", "/reprocess", Reprocessed, selection)
