"""Puts very quick tasks several to a message, since delivering each would cost more than running it."""

from collections.abc import Sequence

_MOST_TASKS = 64
_MOST_SECONDS = 0.01
_MOST_BYTES = 64 * 1024
_FEWEST_MESSAGES = 8  # Replicas share work a message at a time.


def are_quick(seconds_each: float | None) -> bool:
    return seconds_each is not None and seconds_each <= _MOST_SECONDS / 2


def bundled(tasks: Sequence[bytes], seconds_each: float | None) -> list[bytes]:
    """The messages for encoded tasks, in order. Tasks of unknown length travel alone."""
    if not tasks or seconds_each is None:
        return list(tasks)
    size = min(
        int(_MOST_SECONDS / max(seconds_each, _MOST_SECONDS / _MOST_TASKS)),
        _MOST_BYTES // max(map(len, tasks)),
        len(tasks) // _FEWEST_MESSAGES,
    )
    if size < 2:
        return list(tasks)
    return [b"[%b]" % b",".join(tasks[start : start + size]) for start in range(0, len(tasks), size)]
