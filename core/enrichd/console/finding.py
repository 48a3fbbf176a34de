"""The pages for finding things: search, folders and entities."""

from litestar import get
from litestar.params import FromQuery

from enrichd import names
from enrichd.catalog.search import Filters, property_pairs
from enrichd.console.pages import Desks, Html, Visit, page

_RESULTS = 20
_TILES = 60
_ENTRIES = 120


def search(
    request: Visit,
    catalog: Desks,
    q: FromQuery[str] = "",
    type: FromQuery[str] = "",
    path: FromQuery[str] = "",
    concept: FromQuery[str] = "",
    property: FromQuery[list[str] | None] = None,
    after: FromQuery[str | None] = None,
) -> Html:
    """With no words, the newest files."""
    pairs = [pair for pair in property or () if pair]
    path = path and f"/{path.strip('/')}"
    filters = Filters(type.strip(), path, concept, property_pairs(pairs))
    step = _RESULTS if (q := q.strip()) else _TILES
    found = catalog.search.find(q, filters, after=after, limit=step)
    chosen = {"type": type, "path": path, "concept": concept, "property": pairs}
    return page(request, "search", q=q, filters=chosen, found=found, start=int(after or 0), step=step)


@get("/files", sync_to_thread=True)
def browse(
    request: Visit, catalog: Desks, path: FromQuery[str] = "/", after: FromQuery[str | None] = None
) -> Html:
    folder = names.check_path(f"/{inner}") if (inner := path.strip("/")) else "/"
    listing = catalog.elements.folder(folder, after=after, limit=_ENTRIES)
    return page(request, "folder", folder=folder, listing=listing, after=after)


@get("/entities", sync_to_thread=True)
def entities(
    request: Visit, catalog: Desks, concept: FromQuery[str] = "", after: FromQuery[str | None] = None
) -> Html:
    found = catalog.elements.list(kind="entity", concept=concept or None, after=after, limit=_ENTRIES)
    return page(request, "entities", found=found, concept=concept, after=after)


# One handler with two paths would be wrapped for its thread twice, which Litestar cannot run.
ROUTES = [*(get(path, sync_to_thread=True)(search) for path in ("/", "/search")), browse, entities]
