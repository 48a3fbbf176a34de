"""Turns EXIF tags into properties. A tag that is missing, blank or out of range gives none."""

import math
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from enrichd_workers.images.loading import DECODING_ERRORS

_MOMENT = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)(?:\D(\d\d))?")
_OFFSET = re.compile(r"[+-](?:0\d|1[0-4]):[0-5]\d")


def properties_of(exif: Image.Exif) -> dict[str, Any]:
    photo, gps = _directory(exif, IFD.Exif), _directory(exif, IFD.GPSInfo)
    heading = _number(gps.get(GPS.GPSImgDirection))
    found = {
        "deviceMake": _text(exif.get(Base.Make)),
        "deviceModel": _text(exif.get(Base.Model)),
        "takenAt": _moment(photo.get(Base.DateTimeOriginal), photo.get(Base.OffsetTimeOriginal))
        or _moment(photo.get(Base.DateTimeDigitized), photo.get(Base.OffsetTimeDigitized)),
        "location": _location(gps),
        "heading": round(heading, 2) % 360 if 0 <= heading <= 360 else None,
    }
    return {name: value for name, value in found.items() if value is not None}


def _directory(exif: Image.Exif, tag: int) -> dict[int, Any]:
    try:
        return exif.get_ifd(tag)
    except (*DECODING_ERRORS, TypeError):
        return {}


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if not isinstance(value, str):
        return None
    with suppress(UnicodeError):  # The standard says ASCII, Pillow reads Latin-1, and devices write UTF-8.
        value = value.encode("latin-1").decode()
    return value.partition("\0")[0].strip()[:200] or None


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _moment(value: object, offset: object) -> str | None:
    """The camera's local time, with its offset from UTC only when the camera recorded one."""
    if not (match := _MOMENT.match(_text(value) or "")):
        return None
    try:
        moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups("00")))
    except ValueError:  # Such as the zeros of a camera whose clock was never set.
        return None
    zone = _OFFSET.fullmatch(_text(offset) or "")
    return moment.isoformat() + (zone[0] if zone else "")


def _location(gps: dict[int, Any]) -> dict[str, float] | None:
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    # A device with no fix writes zeros.
    return {"lat": lat, "lon": lon} if abs(lat) <= 90 and abs(lon) <= 180 and (lat or lon) else None


def _degrees(value: object, hemisphere: object) -> float:
    degrees, *fractions = map(_number, value if isinstance(value, tuple) and value else [value])
    # Some cameras give decimal minutes, and 0/0 seconds.
    degrees += sum(part / 60**place for place, part in enumerate(fractions[:2], 1) if not math.isnan(part))
    return round(-abs(degrees) if (_text(hemisphere) or "").upper()[:1] in ("S", "W") else degrees, 7)
