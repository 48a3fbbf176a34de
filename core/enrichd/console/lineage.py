"""The tree of what was derived from an original, cut down to what fits on a page."""

from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from enrichd.catalog import Catalog
from enrichd.errors import NotFound
from enrichd.wire.elements import ElementDetail

_OF_ONE_DTYPE = 3
_MOST_NODES = 48
_MOST_DTYPES_LEFT_OUT = 24


@dataclass
class Node:
    element: ElementDetail
    children: list["Node"] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    """How many children are not drawn, by dtype."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def tree_around(catalog: Catalog, element: ElementDetail) -> Node:
    """Drawn from the original down, nearest first. The way to `element` is always in it."""
    way = {element.oid, *(ancestor.oid for ancestor in catalog.elements.lineage(element.oid).items)}
    root = Node(catalog.elements.get(element.original) if element.original else element)
    waiting, room = deque([root]), _MOST_NODES
    while waiting:
        node = waiting.popleft()
        for dtype, oids in node.element.derivatives.items():
            drawn = _chosen(oids, way, room)
            room -= len(drawn)
            if len(drawn) < len(oids) and len(node.left_out) < _MOST_DTYPES_LEFT_OUT:
                node.left_out[dtype] = len(oids) - len(drawn)
            for oid in drawn:
                with suppress(NotFound):  # A worker has just replaced it.
                    node.children.append(Node(catalog.elements.get(oid)))
        waiting += node.children
    return root


def _chosen(oids: list[str], way: Collection[str], room: int) -> list[str]:
    # Of a long series, such as a video's frames, one is enough to show what becomes of each.
    first = min(room, len(oids) if len(oids) <= _OF_ONE_DTYPE else 1)
    return [oid for position, oid in enumerate(oids) if position < first or oid in way]
