"""The pages for whoever runs the pipeline: workers, batches and failures."""

from litestar import get
from litestar.params import FromPath, FromQuery

from enrichd.console.pages import Desks, Html, Visit, page
from enrichd.wire.control import scanner_name

_FIRST_FAILURES = 5
_ROWS = 50


@get("/pipeline", sync_to_thread=True)
def overview(request: Visit, catalog: Desks) -> Html:
    workers = catalog.workers.list()
    return page(
        request,
        "pipeline",
        # A batch stands for its scanner, unless the scanner has something to say.
        workers=[it for it in workers if it.problem or it.failed or not it.name.startswith(scanner_name(""))],
        batches=sorted(
            catalog.batches.list(), key=lambda it: (it.state != "running", -it.started_at.timestamp())
        ),
        ended=catalog.batches.ended_tasks(),
        failures=catalog.tasks.list(state="failed", limit=_FIRST_FAILURES),
    )


@get("/failures", sync_to_thread=True)
def failures(
    request: Visit, catalog: Desks, worker: FromQuery[str] = "", after: FromQuery[str | None] = None
) -> Html:
    found = catalog.tasks.list(state="failed", worker=worker or None, after=after, limit=_ROWS)
    return page(request, "failures", failures=found, worker=worker, after=after)


@get("/batches/{name:str}", sync_to_thread=True)
def batch(request: Visit, catalog: Desks, name: FromPath[str], after: FromQuery[str | None] = None) -> Html:
    return page(
        request,
        "batch",
        batch=catalog.batches.get(name),
        ended=catalog.batches.ended_tasks(),
        problems=catalog.batches.problems(name, after, _ROWS),
        after=after,
    )


ROUTES = [overview, failures, batch]
