"""What a supervisor and its child say to each other, one JSON line at a time.

Outcomes do not travel here. The child appends each to a journal that both hold open, which wakes nobody,
outlives a crash, and so shows which task was running.
"""

from typing import Any

import msgspec

from enrichd.errors import InvalidInput
from enrichd.wire.control import Assignment
from enrichd.wire.tasks import Registration, Task


class LoadError(InvalidInput):
    """A worker cannot be loaded, configured or prepared. `reason` is one CamelCase word."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class ContentSource(msgspec.Struct):
    """Where a child reads and writes large content: the blob store if it is given, or else the catalog."""

    blobs: str | None = None
    url: str | None = None
    token: str | None = None


class _Tagged(msgspec.Struct, tag=True):
    pass


class Load(_Tagged):
    assignment: Assignment
    import_path: list[str]


class Loaded(_Tagged):
    registration: Registration
    timeout_seconds: float
    cpu_seconds: float
    added_bytes: int


class Refused(_Tagged):
    reason: str
    message: str


class Chunk(_Tagged):
    worker: str
    tasks: list[Task]
    content: ContentSource
    deadline: float
    """On the monotonic clock, which processes share. Only the first task may start after it."""


class Finished(_Tagged):
    pass


class Call(_Tagged):
    """Asks the supervisor to call the catalog."""

    method: str
    argument: msgspec.Raw


class Answer(_Tagged):
    value: Any = None
    status: int = 200
    error: str = ""
    deadline: float = 0
    """Replaces the chunk's."""


Order = Load | Chunk | Answer
Report = Loaded | Refused | Finished | Call


def line(message: msgspec.Struct) -> bytes:
    return msgspec.json.encode(message) + b"\n"
