"""Workers that hand an element to something else: a URL or a script."""

from typing import Any

import msgspec

from enrichd import Element


def plain(element: Element | None) -> dict[str, Any] | None:
    """An element as templates and scripts see it: as the API shows it, with its `name`."""
    return {**msgspec.to_builtins(element), "name": element.name} if element else None
