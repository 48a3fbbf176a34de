"""Numbers, values and suggestions, in words for people."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from enrichd.cli.terminal import json_text


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(number: float | None) -> str:
    if number is None:
        return ""
    for unit in ("B", "kB", "MB", "GB"):
        if number < 999.95:
            return f"{number:.0f} B" if unit == "B" else f"{number:.1f} {unit}"
        number /= 1000
    return f"{number:,.1f} TB"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def tally(counts: Mapping[str, int], *, most: int = 6) -> str:
    """The largest counts, as in `12 text, 3 thumbnail, 2 others`."""
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    rest = sum(number for _, number in ranked[most:])
    named = [f"{number:,} {name}" for name, number in ranked[:most]]
    return ", ".join([*named, count(rest, "other")] if rest else named)


def mime_type(name: str | None) -> str:
    """Office types are long, and differ only at their end."""
    return re.sub(r"^application/vnd\.(openxmlformats-officedocument|oasis)\.", "…", name or "-")


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def value(content: Any, longest: int = 200) -> str:
    return clipped(content if isinstance(content, str) else json_text(content), longest)


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests one of `known`, or nothing."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"Did you mean {close[0]}?" if close else ""
