"""Routes for elements, their graph and search."""

import codecs
from typing import Annotated, Literal

import msgspec
from litestar import delete, get, post, put
from litestar.params import (
    FromPath,
    FromQuery,
    JSONBody,
    QueryParameter,
    RawBody,
)

from enrichd.access import ADMIN, READ
from enrichd.api.common import After, AnyRequest, Desks, Limit, raw_tail
from enrichd.catalog.search import Filters, property_pairs
from enrichd.errors import InvalidInput
from enrichd.wire import Page
from enrichd.wire.elements import Element, ElementDetail, Kind, Mention, NewElement, Resolution
from enrichd.wire.search import Hit, Listing, Summary


@get("/elements", guards=READ, sync_to_thread=True)
def list_elements(
    catalog: Desks,
    path: FromQuery[str | None] = None,
    prefix: FromQuery[str | None] = None,
    kind: FromQuery[Kind | None] = None,
    concept: FromQuery[str | None] = None,
    origin: FromQuery[Literal["Original", "Derived", "Any"]] = "Any",
    after: After = None,
    limit: Limit = 100,
) -> Page[Element]:
    """The file at `path`, the files whose path starts with `prefix`, or all elements."""
    return catalog.elements.list(
        path=path, prefix=prefix, kind=kind, concept=concept, origin=origin, after=after, limit=limit
    )


@post("/elements", guards=ADMIN, sync_to_thread=True)
def create_elements(catalog: Desks, data: JSONBody[list[NewElement]]) -> Page[Element]:
    """Finds or makes entities and relationships."""
    return catalog.graph.create(data)


@get("/elements/{oid:str}", guards=READ, sync_to_thread=True)
def get_element(catalog: Desks, oid: FromPath[str]) -> ElementDetail:
    return catalog.elements.get(oid)


@delete("/elements/{oid:str}", guards=ADMIN, sync_to_thread=True)
def delete_element(catalog: Desks, oid: FromPath[str]) -> None:
    """Removes an element with its descendants and relationships."""
    catalog.graph.delete(oid)


@put("/elements/{oid:str}/properties/{name:path}", guards=ADMIN, sync_to_thread=True)
def set_property(request: AnyRequest, catalog: Desks, oid: FromPath[str], body: RawBody) -> Element:
    """Sets a person's value, which is the JSON body."""
    try:
        value = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise InvalidInput(
            f'The body must be one JSON value, with text in quotes, as in "blue": {error}.'
        ) from None
    return catalog.graph.set_property(oid, raw_tail(request, 3), value)


@delete("/elements/{oid:str}/properties/{name:path}", guards=ADMIN, sync_to_thread=True)
def unset_property(request: AnyRequest, catalog: Desks, oid: FromPath[str]) -> None:
    """Removes a person's value, which uncovers any that workers wrote."""
    catalog.graph.unset_property(oid, raw_tail(request, 3))


@get("/elements/{oid:str}/lineage", guards=READ, sync_to_thread=True)
def get_lineage(catalog: Desks, oid: FromPath[str]) -> Page[Element]:
    """The way back up: the source first and the original last."""
    return catalog.elements.lineage(oid)


@get("/derived/{oid:str}", guards=READ, sync_to_thread=True)
def list_derived(
    catalog: Desks, oid: FromPath[str], after: After = None, limit: Limit = 1000
) -> Page[Element]:
    """All descendants."""
    return catalog.elements.descendants(oid, after=after, limit=limit)


@get("/elements/{oid:str}/relationships", guards=READ, sync_to_thread=True)
def list_relationships(
    catalog: Desks, oid: FromPath[str], after: After = None, limit: Limit = 100
) -> Page[Element]:
    return catalog.graph.relationships(oid, after=after, limit=limit)


@get("/elements/{oid:str}/mentions", guards=READ, sync_to_thread=True)
def list_mentions(
    catalog: Desks, oid: FromPath[str], after: After = None, limit: Limit = 1000
) -> Page[Mention]:
    """The mentions of an entity, or those in a file and in the texts derived from it."""
    return catalog.graph.mentions(oid, after=after, limit=limit)


@put("/mentions/{mention:str}/entity", guards=ADMIN, sync_to_thread=True)
def resolve_mention(catalog: Desks, mention: FromPath[str], data: JSONBody[Resolution]) -> Mention:
    return catalog.graph.resolve(mention, data)


@delete("/mentions/{mention:str}/entity", guards=ADMIN, sync_to_thread=True)
def unresolve_mention(catalog: Desks, mention: FromPath[str]) -> None:
    """Says that the mention means no entity."""
    catalog.graph.resolve(mention, None)


@get("/search", guards=READ, sync_to_thread=True)
def search(
    catalog: Desks,
    q: FromQuery[str] = "",
    type: Annotated[str | None, QueryParameter(description="A MIME type, such as `image/*`.")] = None,
    path: Annotated[str | None, QueryParameter(description="A folder.")] = None,
    concept: FromQuery[str | None] = None,
    property: Annotated[
        list[str] | None, QueryParameter(description="`name=value`; may be repeated.")
    ] = None,
    after: After = None,
    limit: Limit = 20,
) -> Page[Hit]:
    """Originals and entities, best first, each with the matches that led to it."""
    filters = Filters(type, path, concept, property_pairs(property or ()))
    return catalog.search.find(q, filters, after=after, limit=limit)


@get("/folders", guards=READ, sync_to_thread=True)
def list_folder(
    catalog: Desks, path: FromQuery[str] = "/", after: After = None, limit: Limit = 100
) -> Listing:
    """A folder's subfolders and originals."""
    return catalog.elements.folder(path, after=after, limit=limit)


@get("/summary", guards=READ, sync_to_thread=True)
def get_summary(catalog: Desks, prefix: FromQuery[str] = "/") -> Summary:
    return catalog.elements.summary(prefix)


ROUTES = [
    *(list_elements, create_elements, get_element, delete_element, set_property, unset_property),
    *(get_lineage, list_derived, list_relationships, list_mentions, resolve_mention, unresolve_mention),
    *(search, list_folder, get_summary),
]
