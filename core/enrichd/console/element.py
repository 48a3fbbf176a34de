"""The page of one file, entity or relationship, and the list of what was derived from a file."""

from collections.abc import Iterable
from itertools import groupby
from typing import Annotated, Any

from litestar import get
from litestar.params import FromPath, FromQuery, QueryParameter

from enrichd.catalog import Catalog
from enrichd.console import display, lineage, reading
from enrichd.console.pages import Desks, Html, Offset, Visit, page
from enrichd.wire.control import TaskStatus
from enrichd.wire.elements import Element, ElementDetail

_RELATIONSHIPS = 20
_MENTIONS = 30
_DERIVED = 120
_STRIP = 12
_TASKS = 100
_ENCODINGS = {"video-mp4": "MP4", "video-webm": "WebM", "audio-mp4": "MP4", "audio-ogg": "Ogg"}


@get("/elements/{oid:str}", sync_to_thread=True)
def show(
    request: Visit,
    catalog: Desks,
    oid: FromPath[str],
    q: FromQuery[str] = "",
    text: FromQuery[str | None] = None,
    at: Annotated[int | None, QueryParameter(ge=0, le=2**40)] = None,
    play: FromQuery[str | None] = None,
    related: FromQuery[str | None] = None,
    after: FromQuery[str | None] = None,
) -> Html:
    element = catalog.elements.get(oid)
    shared = {"element": element, "q": q, **_relationships(catalog, element, related)}
    if element.kind != "file":
        return page(request, "entity", **shared, **_mentions(catalog, element, after))
    tree = lineage.tree_around(catalog, element)
    own = next((node for node in tree.walk() if node.element.oid == oid), lineage.Node(element))
    family = [node.element for node in own.walk()]
    texts = _texts(catalog, family, text)
    chosen = next((it for it in texts if it.oid == text), texts[0] if texts else None)
    series = element.derivatives.get("frame") or element.derivatives.get("embedded-image") or []
    sampled = series[:: -(-len(series) // _STRIP) or 1]
    hits = catalog.elements.several([*(node.element.oid for node in tree.walk()), *sampled])
    return page(
        request,
        "file",
        **shared,
        tree=tree,
        hits=hits,
        strip=[hits[it] for it in sampled if it in hits],
        playable=_playable(own, play),
        texts=texts,
        reading=chosen and reading.text_page(catalog, chosen, at, q),
        tasks=_tasks(catalog, family),
    )


@get("/elements/{oid:str}/derived", sync_to_thread=True)
def derived(
    request: Visit, catalog: Desks, oid: FromPath[str], dtype: FromQuery[str], start: Offset = 0
) -> Html:
    element = catalog.elements.get(oid)
    oids = element.derivatives.get(dtype, [])
    hits = catalog.elements.several(listed := oids[start : start + _DERIVED])
    files = [hits[it] for it in listed if it in hits]
    return page(
        request,
        "derived",
        element=element,
        dtype=dtype,
        files=files,
        start=start,
        step=_DERIVED,
        total=len(oids),
    )


def _texts(catalog: Catalog, family: list[ElementDetail], asked: str | None) -> list[Element]:
    """The file's own text first. One that was asked for is there even if the tree leaves it out."""
    texts: dict[str, Element] = {it.oid: it for it in family}
    for other in catalog.elements.several([asked] if asked else []).values():
        if other.original == (family[0].original or family[0].oid):
            texts.setdefault(other.oid, other)

    def rank(text: Element) -> tuple[bool, bool]:
        is_own = text.derived is not None and (text.derived.oid, text.derived.dtype) == (
            family[0].oid,
            "text",
        )
        return text is not family[0], not is_own

    return sorted((it for it in texts.values() if reading.is_text(it) and it.size), key=rank)


def _playable(node: lineage.Node, wanted: str | None) -> dict[str, Any]:
    """What a player can be given, by name, and in which order it should try them."""
    if display.medium(node.element) not in ("video", "audio"):
        return {}
    encodings = {it.element.derived.dtype: it.element for it in node.children if it.element.derived}
    choices = {name: encodings[dtype] for dtype, name in _ENCODINGS.items() if dtype in encodings}
    choices["Original"] = node.element
    poster = encodings.get("poster")
    return {
        "names": list(choices),
        "chosen": wanted if wanted in choices else next(iter(choices)),
        "sources": [choices[wanted]] if wanted in choices else list(choices.values()),
        "poster": poster and poster.ref,
    }


def _tasks(catalog: Catalog, family: Iterable[ElementDetail]) -> list[TaskStatus]:
    """The file's own tasks, and those on what was derived from it that have not ended well."""
    own, *others = (catalog.tasks.list(oid=it.oid, limit=_TASKS).items for it in family)
    open_ones = [task for tasks in others for task in tasks if task.state in ("pending", "failed")]
    order = ["failed", "pending", "done", "skipped"]
    return sorted([*own, *open_ones], key=lambda task: (order.index(task.state), task.worker))[:_TASKS]


def _relationships(catalog: Catalog, element: Element, after: str | None) -> dict[str, Any]:
    found = catalog.graph.relationships(element.oid, after=after, limit=_RELATIONSHIPS)
    ends = catalog.elements.several(end for it in (element, *found.items) for end in it.ends or ())
    return {"relationships": found, "ends": ends}


def _mentions(catalog: Catalog, entity: Element, after: str | None) -> dict[str, Any]:
    """A page of an entity's mentions, by the original that they are in."""
    found = catalog.graph.mentions(entity.oid, after=after, limit=_MENTIONS)
    texts = catalog.elements.several(mention.oid for mention in found.items)
    roots = {oid: text.original or oid for oid, text in texts.items()}
    originals = catalog.elements.several(roots.values())
    standing = [mention for mention in found.items if roots.get(mention.oid) in originals]
    groups = [
        (
            originals[root],
            [(it, reading.start_for(it.start), reading.excerpt(catalog, texts[it.oid], it)) for it in group],
        )
        for root, group in groupby(standing, lambda mention: roots[mention.oid])
    ]
    return {"mentioned": groups, "next": found.next, "after": after}


ROUTES = [show, derived]
