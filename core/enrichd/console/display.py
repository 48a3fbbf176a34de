"""The templates' filters: values as people read them."""

import zlib
from collections.abc import Callable
from typing import Any

import msgspec
from markupsafe import Markup

from enrichd.wire.elements import Element
from enrichd.wire.search import Doomed, Hit, Match

_HUES = 6
_LARGEST_TILE_BYTES = 512 * 1024
_LARGEST_PICTURE_BYTES = 40 * 1024**2
# SVG is left out: the API never serves it inline.
_BROWSER_PICTURES = {f"image/{name}" for name in ("jpeg", "png", "gif", "webp", "avif", "bmp")}

# A browser hides control characters, and a direction override makes `gpj.exe` read as `exe.jpg`.
_STAND_INS = (
    {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n\r"}
    | {code: f"<U+{code:04X}>" for code in (*range(0x7F, 0xA0), 0x202D, 0x202E)}
    | {ord("\f"): "\n"}
)


def visible(value: object) -> object:
    """Applied to everything that a template prints, before it is escaped."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return value.translate(_STAND_INS)
    return value


def counted(number: int, one: str = "", many: str = "") -> str:
    return f"{number:,} {one if number == 1 or not one else many or f'{one}s'}".rstrip()


def clock(seconds: object) -> str:
    """A running time, as a player shows it. A property may hold anything, and then nothing is shown."""
    if not isinstance(seconds, int | float) or not 0 <= seconds < 1e9:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def as_text(value: Any) -> str:
    return (
        value
        if isinstance(value, str)
        else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    )


def medium(item: Element | Doomed) -> str:
    """The name of an element's icon."""
    if item.path is None:
        return "entity"
    major = (item.mime_type or "").partition("/")[0]
    return major if major in ("image", "video", "audio", "text") else "file"


def picture(item: Element, largest: int = _LARGEST_PICTURE_BYTES) -> str | None:
    """The ref of the file itself, if a browser can show it."""
    return item.ref if item.mime_type in _BROWSER_PICTURES and (item.size or 0) <= largest else None


def tile(item: Hit | Doomed) -> str | None:
    """The ref of a small picture. A small image that has no thumbnail stands for itself."""
    return item.thumbnail or (picture(item, _LARGEST_TILE_BYTES) if isinstance(item, Hit) else None)


def place(match: Match) -> str:
    """Where a match was found, in a word."""
    if match.field == "text":
        return match.dtype or "text"
    return {"path": "name", "entities": "mentions"}.get(match.field, match.field.removeprefix("property:"))


def hue(concept: str) -> str:
    return f"hue-{zlib.crc32(concept.encode()) % _HUES}"


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (counted, clock, as_text, medium, picture, tile, place, hue)
}
