"""Reads the place, time and device that cameras and phones write into a container's tags."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

_APPLE = "com.apple.quicktime."
# For each property, the tags that may hold it, best first.
_TEXTS = {
    "title": ("title", f"{_APPLE}title"),
    "author": ("artist", "author", f"{_APPLE}author"),
    "album": ("album",),
    "deviceMake": (f"{_APPLE}make", "com.android.manufacturer", "make"),
    "deviceModel": (f"{_APPLE}model", "com.android.model", "model"),
}
_LOCATIONS = (f"{_APPLE}location.iso6709", "location", "location-eng")
_TIMES = (f"{_APPLE}creationdate", "creation_time")  # Apple's has the local zone, and survives an export.
_ISO_6709 = re.compile(r"([+-])(\d{1,6})(\.\d+)?([+-])(\d{1,7})(\.\d+)?(?![\d.])", re.ASCII)


def properties(tags: Mapping[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = {
        name: next((tags[tag][:1000] for tag in sources if tags.get(tag)), None)
        for name, sources in _TEXTS.items()
    }
    found["location"] = next(filter(None, (location(tags.get(tag, "")) for tag in _LOCATIONS)), None)
    found["takenAt"] = next(filter(None, (moment(tags.get(tag, "")) for tag in _TIMES)), None)
    return found


def location(text: str) -> dict[str, float] | None:
    """Reads ISO 6709, such as `+51.5334-000.1255+026.756/`. A device with no fix writes zeros."""
    if not (match := _ISO_6709.match(text)):
        return None
    lat, lon = _degrees(*match.groups("")[:3], digits=2), _degrees(*match.groups("")[3:], digits=3)
    return {"lat": lat, "lon": lon} if (lat or lon) and abs(lat) <= 90 and abs(lon) <= 180 else None


def moment(text: str) -> str | None:
    """A clock that was never set gives the start of 1904 or of 1970."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.isoformat(timespec="seconds") if time.year > 1970 else None


def _degrees(sign: str, whole: str, fraction: str, *, digits: int) -> float:
    """Pairs of digits after the degrees are minutes, then seconds. The fraction belongs to the last part."""
    parts = [whole[:digits], *re.findall("..", whole[digits:])]
    parts[-1] += fraction
    return round(float(f"{sign}1") * sum(float(part) / 60**place for place, part in enumerate(parts)), 7)
