"""Routes for workers, batches and tasks."""

import os
from typing import Annotated

from litestar import delete, get, post, put
from litestar.params import (
    FromPath,
    FromQuery,
    JSONBody,
    QueryParameter,
)

from enrichd.access import ADMIN, READ
from enrichd.api.common import After, Desks, Limit
from enrichd.wire import Page
from enrichd.wire.control import (
    INPUT_FOLDER_VARIABLE,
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


@get("/workers", guards=READ, sync_to_thread=True)
def list_workers(catalog: Desks) -> Page[WorkerStatus]:
    return Page(catalog.workers.list())


@get("/workers/{name:str}", guards=READ, sync_to_thread=True)
def get_worker(catalog: Desks, name: FromPath[str]) -> WorkerStatus:
    return catalog.workers.get(name)


@put("/workers/{name:str}", guards=ADMIN, sync_to_thread=True)
def declare_worker(catalog: Desks, name: FromPath[str], data: JSONBody[WorkerDeclaration]) -> WorkerStatus:
    """Declares the revision that should run."""
    return catalog.workers.declare(name, data)


@delete("/workers/{name:str}", guards=ADMIN, sync_to_thread=True)
def remove_worker(catalog: Desks, name: FromPath[str]) -> None:
    """Skips its pending tasks. Its outputs and history stay."""
    catalog.workers.remove(name)


@get("/batches", guards=READ, sync_to_thread=True)
def list_batches(catalog: Desks) -> Page[BatchStatus]:
    """Every batch that is declared or running, and the latest 100 that were submitted."""
    return Page(catalog.batches.list())


@post("/batches", guards=ADMIN, sync_to_thread=True)
def submit_batch(catalog: Desks, data: JSONBody[BatchRequest]) -> BatchStatus:
    """Takes CAF's batch JSON, and scans the input folder."""
    folder = os.environ.get(INPUT_FOLDER_VARIABLE)
    return catalog.batches.submit(data, folder and os.path.realpath(folder))


@get("/batches/{name:str}", guards=READ, sync_to_thread=True)
def get_batch(catalog: Desks, name: FromPath[str]) -> BatchStatus:
    return catalog.batches.get(name)


@put("/batches/{name:str}", guards=ADMIN, sync_to_thread=True)
def declare_batch(catalog: Desks, name: FromPath[str], data: JSONBody[BatchDeclaration]) -> BatchStatus:
    return catalog.batches.declare(name, data)


@delete("/batches/{name:str}", guards=ADMIN, sync_to_thread=True)
def remove_batch(catalog: Desks, name: FromPath[str]) -> None:
    """Stops its scan. Its files stay."""
    catalog.batches.remove(name)


@get("/batches/{name:str}/problems", guards=READ, sync_to_thread=True)
def list_problems(
    catalog: Desks, name: FromPath[str], after: After = None, limit: Limit = 100
) -> Page[ScanProblem]:
    """The files and folders that the latest scan did not take."""
    return catalog.batches.problems(name, after, limit)


@get("/tasks", guards=READ, sync_to_thread=True)
def list_tasks(
    catalog: Desks,
    task_state: Annotated[TaskState | None, QueryParameter(name="state")] = None,
    worker: FromQuery[str | None] = None,
    oid: FromQuery[str | None] = None,
    after: After = None,
    limit: Limit = 100,
) -> Page[TaskStatus]:
    return catalog.tasks.list(state=task_state, worker=worker, oid=oid, after=after, limit=limit)


@post("/reprocess", guards=ADMIN, sync_to_thread=True, status_code=200)
def reprocess(catalog: Desks, data: JSONBody[Reprocess]) -> Reprocessed:
    """Runs ended tasks again."""
    return catalog.tasks.reprocess(data)


ROUTES = [
    *(list_workers, get_worker, declare_worker, remove_worker),
    *(list_batches, submit_batch, get_batch, declare_batch, remove_batch, list_problems),
    *(list_tasks, reprocess),
]
