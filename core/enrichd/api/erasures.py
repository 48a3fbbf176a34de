"""Routes for erasure."""

import asyncio
import time
from typing import Annotated

import msgspec
from litestar import delete, get, post
from litestar.params import (
    FromPath,
    JSONBody,
    QueryParameter,
)

from enrichd.access import ADMIN, allow
from enrichd.api.common import After, Desks, Limit
from enrichd.wire import Page
from enrichd.wire.search import Confirmation, Erasure, ErasureRequest

_AUDIT = [allow("reader")]
_LONGEST_WAIT = 300


@post("/erasures", guards=ADMIN, sync_to_thread=True)
def plan_erasure(catalog: Desks, data: JSONBody[ErasureRequest]) -> Erasure:
    """Makes a plan, and erases nothing."""
    return catalog.erasures.plan(data)


@post("/erasures/{erasure:str}/confirm", guards=ADMIN, status_code=200)
async def confirm_erasure(
    catalog: Desks,
    erasure: FromPath[str],
    data: JSONBody[Confirmation | None] = None,
    wait: Annotated[float, QueryParameter(ge=0, description="Seconds to wait for it to be done.")] = 10,
) -> Erasure:
    """Erases the plan, less any `exclude`. It goes on after the answer, and after a crash."""
    confirmed = await asyncio.to_thread(catalog.erasures.confirm, erasure, data.exclude if data else ())
    deadline = time.monotonic() + min(wait, _LONGEST_WAIT)
    while time.monotonic() < deadline and await asyncio.to_thread(catalog.erasures.state, erasure) != "done":
        await asyncio.sleep(0.05)
    return msgspec.structs.replace(
        await asyncio.to_thread(catalog.erasures.get, erasure), sources=confirmed.sources
    )


@get("/erasures", guards=_AUDIT, sync_to_thread=True)
def list_erasures(catalog: Desks, after: After = None, limit: Limit = 100) -> Page[Erasure]:
    """Receipts, with their counts."""
    return catalog.erasures.list(after=after, limit=limit)


@get("/erasures/{erasure:str}", guards=_AUDIT, sync_to_thread=True)
def get_erasure(catalog: Desks, erasure: FromPath[str]) -> Erasure:
    return catalog.erasures.get(erasure)


@delete("/erasures/{erasure:str}/tombstones", guards=ADMIN, sync_to_thread=True)
def lift_tombstones(catalog: Desks, erasure: FromPath[str]) -> None:
    """Lets the erased files be brought in again."""
    catalog.erasures.lift(erasure)


ROUTES = [plan_erasure, confirm_erasure, list_erasures, get_erasure, lift_tombstones]
