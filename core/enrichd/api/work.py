"""Routes that workers call: `CatalogLink` over HTTP."""

import anyio
from litestar import Router, post
from litestar.datastructures import State
from litestar.params import FromPath, JSONBody

from enrichd.access import WORK
from enrichd.api.common import Desks
from enrichd.wire.control import Problem
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import Commit, Pulse, Registration, Reservation, Run, Standing

MAX_COMMIT_BYTES = 128 * 1024**2


@post("/work/{worker:str}/register", sync_to_thread=True, status_code=200)
def register(catalog: Desks, worker: FromPath[str], data: JSONBody[Registration]) -> Standing:
    return catalog.work.register(worker, data)


@post("/work/{worker:str}/problem", sync_to_thread=True, status_code=204)
def report(catalog: Desks, worker: FromPath[str], data: JSONBody[Problem]) -> None:
    catalog.work.report(worker, data)


@post("/work/{worker:str}/pulse", sync_to_thread=True, status_code=200)
def pulse(catalog: Desks, worker: FromPath[str], data: JSONBody[Pulse]) -> Standing:
    return catalog.work.pulse(worker, data)


@post("/work/{worker:str}/start", sync_to_thread=True, status_code=200)
def start(catalog: Desks, worker: FromPath[str], data: JSONBody[Run]) -> bool:
    return catalog.work.start(worker, data)


@post("/work/{worker:str}/commit", status_code=200)
async def commit(state: State, catalog: Desks, worker: FromPath[str], data: JSONBody[Commit]) -> Standing:
    # Commits are stored one at a time. Waiting for that, a crowd of them must not hold every thread.
    return await anyio.to_thread.run_sync(catalog.work.commit, worker, data, limiter=state.commits)


@post("/work/{worker:str}/scan", sync_to_thread=True, status_code=200)
def scan(catalog: Desks, worker: FromPath[str], data: JSONBody[ScanStep]) -> ScanAnswer:
    return catalog.work.scan(worker, data)


@post("/contents", sync_to_thread=True, status_code=200)
def small_contents(catalog: Desks, data: JSONBody[list[str]]) -> dict[str, bytes]:
    return catalog.work.small_contents(data)


@post("/blobs", sync_to_thread=True, status_code=200)
def reserve(catalog: Desks, data: JSONBody[Reservation]) -> list[str]:
    return catalog.work.reserve(data)


ROUTES = [
    Router(
        "/",
        route_handlers=[register, report, pulse, start, commit, scan, small_contents, reserve],
        guards=WORK,
        request_max_body_size=MAX_COMMIT_BYTES,
        tags=["workers' protocol"],
    )
]
