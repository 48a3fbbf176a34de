"""The web console. Its pages only read the catalog; its script makes every change through the REST API."""

from litestar import Router
from litestar.types import ControllerRouterHandler

from enrichd.access import allow
from enrichd.console import assets, element, erasing, finding, login, pages, pipeline

_BEHIND_LOGIN = Router(
    "/",
    route_handlers=[*finding.ROUTES, *element.ROUTES, *pipeline.ROUTES, *erasing.ROUTES, pages.unknown],
    guards=[allow("reader")],
)

ROUTES: list[ControllerRouterHandler] = [
    Router(
        "/console",
        route_handlers=[*login.ROUTES, assets.asset, _BEHIND_LOGIN],
        exception_handlers={Exception: pages.error_page},
        include_in_schema=False,
    )
]
