"""Puts the routes together."""

import codecs
from importlib.metadata import version
from typing import Any

import anyio
import msgspec
from litestar import Litestar, Request, Router, get
from litestar.datastructures import State
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme
from litestar.response import Redirect
from litestar.types import ASGIApp, Method

from enrichd import console
from enrichd.access import Tokens
from enrichd.api import content, elements, erasures, feed, metrics, pipeline, problems, work
from enrichd.api.common import AnyRequest
from enrichd.catalog import Catalog
from enrichd.errors import InvalidInput

MAX_JSON_BYTES = 8 * 1024**2
_UPLOADS_AT_ONCE = 64
_COMMITS_AT_ONCE = 4


class _Request(Request[Any, Any, Any]):
    async def json(self) -> Any:
        """Decodes straight to the route's type, in one pass. Windows puts a byte-order mark in front."""
        body = (await self.body()).removeprefix(codecs.BOM_UTF8)
        expected = self.route_handler.parsed_fn_signature.parameters["data"].annotation
        try:
            return msgspec.json.decode(body or b"null", type=expected)
        except msgspec.ValidationError as error:
            raise InvalidInput(
                f"The body does not fit this route: {error}. /openapi.json has its shape."
            ) from None
        except ValueError as error:
            raise InvalidInput(f"The body is not JSON in UTF-8: {error}.") from None


async def _refuse_nul(request: AnyRequest) -> None:
    if b"%00" in request.scope["raw_path"] or b"%00" in request.scope["query_string"]:
        raise InvalidInput("The URL holds a NUL character, which no name can. Remove it.")


@get("/", include_in_schema=False)
async def home() -> Redirect:
    return Redirect("/console/")


@get("/openapi.json", include_in_schema=False, sync_to_thread=True)
def openapi(request: AnyRequest) -> dict[str, Any]:
    return request.app.openapi_schema.to_schema()


def _operation_id(_: HTTPRouteHandler, method: Method, path: list[Any]) -> str:
    return "_".join([method.lower(), *(getattr(part, "name", part) for part in path)])


def build(catalog: Catalog, tokens: Tokens) -> ASGIApp:
    measures = metrics.Metrics(catalog)
    modules = content, elements, feed, erasures, pipeline, work, metrics
    routes = [home, openapi, *console.ROUTES, *(route for module in modules for route in module.ROUTES)]
    app = Litestar(
        # One router, or Litestar registers a handler again for each other one on its path, and wraps it twice.
        [Router("/", route_handlers=routes)],
        dependencies={"catalog": Provide(lambda: catalog, sync_to_thread=False)},
        state=State(
            {
                "tokens": tokens,
                "metrics": measures,
                "uploads": anyio.CapacityLimiter(_UPLOADS_AT_ONCE),
                "commits": anyio.CapacityLimiter(_COMMITS_AT_ONCE),
            }
        ),
        before_request=_refuse_nul,
        exception_handlers={Exception: problems.respond},
        request_class=_Request,
        request_max_body_size=MAX_JSON_BYTES,
        logging_config=None,
        openapi_config=OpenAPIConfig(
            title="enrichd",
            version=version("enrichd"),
            path="/openapi",
            render_plugins=[],
            use_handler_docstrings=True,
            operation_id_creator=_operation_id,
            components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
            security=[{"token": []}],
        ),
    )
    return measures.measuring(app)
