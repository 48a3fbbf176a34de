"""Turns a template into a response, with the headers that every page carries. Errors are pages too."""

import logging
from functools import cache
from http import HTTPStatus
from typing import Annotated, Any

import jinja2
from litestar import MediaType, Request, Response, get
from litestar.di import NamedDependency
from litestar.exceptions import HTTPException
from litestar.params import QueryParameter, SkipValidation

from enrichd.access import Role, role_of
from enrichd.catalog import Catalog
from enrichd.console import display, links, marking
from enrichd.console.assets import asset_url
from enrichd.errors import EnrichdError, NotFound
from enrichd.logs import without_data

log = logging.getLogger(__name__)

Visit = Request[Any, Any, Any]
Desks = NamedDependency[SkipValidation[Catalog]]
Offset = Annotated[int, QueryParameter(ge=0, le=2**40)]
Html = Response[str]

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # What is erased must not live on in a browser's cache.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("enrichd.console"),
        autoescape=True,
        auto_reload=False,
        finalize=display.visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= display.FILTERS
    environment.globals |= {"asset": asset_url, "links": links, "runs": marking.runs}
    return environment


def page(request: Visit, template: str, *, status: int = 200, **values: Any) -> Html:
    def here(**changes: object) -> str:
        """This page's URL with some parameters changed. None drops one."""
        return links.url(links.path_of(request), **(request.query_params.dict() | changes))

    role = _role(request)
    shared = {"role": role, "admin": role == "admin", "here": here}
    html = _templates().get_template(f"{template}.html").render(shared | values)
    challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
    return Response(html, status_code=status, media_type=MediaType.HTML, headers=HEADERS | challenge)


def error_page(request: Visit, error: Exception) -> Html:
    if isinstance(error, EnrichdError):
        status, message = error.status, str(error)
    elif isinstance(error, HTTPException) and error.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
        status, message = error.status_code, "The address is not one that the console makes. Check it."
    else:
        log.error("A page failed: %s", without_data(error))
        status, message = 500, "The catalog failed unexpectedly. Its log says where."
    if status == HTTPStatus.UNAUTHORIZED:
        wanted = links.url(links.path_of(request), **request.query_params.dict())
        return page(request, "login", status=status, onward=wanted, refusal=None)
    return page(request, "error", status=status, code=HTTPStatus(status), message=message)


def _role(request: Visit) -> Role | None:
    try:
        role = role_of(request)
    except EnrichdError:
        return None
    return None if role == "worker" else role


# The router never goes back to try a shorter prefix, so each branch needs its own catch-all.
_BRANCHES = (
    *("", "/search", "/files", "/entities", "/pipeline", "/failures"),
    *("/elements/{oid:str}", "/batches/{name:str}", "/erasures/{erasure:str}"),
)


@get(["/elements", "/batches", *(f"{branch}/{{rest:path}}" for branch in _BRANCHES)])
async def unknown() -> Html:
    raise NotFound("The console has no such page. Check the address, or search for what you want.")
