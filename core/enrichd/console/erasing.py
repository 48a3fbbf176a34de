"""The pages for erasure: the receipts, and a plan to review."""

from litestar import get
from litestar.params import FromPath, FromQuery

from enrichd.console.pages import Desks, Html, Offset, Visit, page

_RECEIPTS = 20
_REVIEWED = 60


@get("/erasures", sync_to_thread=True)
def receipts(request: Visit, catalog: Desks, after: FromQuery[str | None] = None) -> Html:
    found = catalog.erasures.latest(before=after, limit=_RECEIPTS)
    return page(request, "erasures", found=found, after=after)


@get("/erasures/{erasure:str}", sync_to_thread=True)
def review(
    request: Visit, catalog: Desks, erasure: FromPath[str], q: FromQuery[str] = "", start: Offset = 0
) -> Html:
    """A plan never stores its query, so the words that led to it come from the address."""
    part = catalog.erasures.review(erasure, q, slice(start, start + _REVIEWED))
    if part.state != "planned":
        return page(request, "receipt", erasure=part)
    listed = (*part.originals, *part.copies, *part.entities)
    return page(
        request,
        "plan",
        erasure=part,
        words=q,
        known=catalog.elements.several(oid for item in listed for oid in (item.oid, item.via) if oid),
        start=start,
        step=_REVIEWED,
        longest=max(part.counts[group] for group in ("originals", "copies", "entities")),
    )


ROUTES = [receipts, review]
