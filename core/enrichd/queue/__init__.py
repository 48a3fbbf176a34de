"""Delivery of tasks. A queue holds no truth: the catalog refills it from SQL whenever it is lost.

A channel is a subject without its `enrichd.<namespace>.` prefix: `work.<worker>.<lane>` or `pipe.<name>`.
Any call may raise `Unavailable`.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Protocol

ACK_WAIT_SECONDS = 5.0
"""A task that is neither acked nor kept for this long is delivered again."""
PULL_BYTES = 4 * 1024 * 1024


def work_channel(worker: str, lane: str) -> str:
    return f"work.{worker}.{lane}"


def pipe_channel(pipe: str) -> str:
    return f"pipe.{pipe}"


@dataclass(frozen=True, slots=True)
class Depth:
    waiting: int
    held: int
    """Delivered, and not yet acked."""
    ack_floor: int
    """Every message of the channel up to this sequence has left the queue."""
    has_reader: bool
    """Whether anyone is pulling or holds a message."""


@dataclass(frozen=True, slots=True)
class Queued:
    sequence: int
    data: bytes
    message_id: str | None


class News(Protocol):
    """A message of the live feed. It is encoded only if someone listens."""

    @property
    def channel(self) -> str: ...

    def encode(self) -> bytes: ...


class Feeder(Protocol):
    """The catalog's end."""

    async def epoch(self) -> int:
        """Ensures the stream and returns its first sequence, which is above those of all earlier streams."""

    async def ensure(self, channel: str) -> None:
        """Ensures the channel's consumer."""

    async def remove(self, channel: str) -> None:
        """Removes the channel's messages and its consumer, if they exist."""

    async def channels(self) -> list[str]:
        """The channels that have a consumer."""

    async def publish(self, channel: str, messages: Sequence[bytes]) -> int:
        """Returns the last message's sequence. Only that one is confirmed."""

    async def publish_each(self, channel: str, messages: Sequence[tuple[str, bytes]]) -> list[int]:
        """Takes each message with an id against duplicates, confirms each, and returns their sequences."""

    async def depth(self, channel: str) -> Depth: ...

    async def last(self, channel: str) -> Queued | None: ...

    def walk(self, channel: str) -> AsyncIterator[Queued]:
        """Every message still in the channel, held ones included, without delivering any."""

    async def delete(self, sequences: Sequence[int]) -> None:
        """Removes messages. Those that have already left are passed over."""

    async def announce(self, news: Sequence[News]) -> None:
        """Publishes to whoever listens now, storing nothing."""


@dataclass(slots=True)
class Delivery:
    data: bytes
    count: int
    """How often the message has been delivered, this time included."""
    receipt: str


class Consumer(Protocol):
    """A runtime's end. At most one `pull` or `wait` is open on a channel. Cancelling one loses nothing."""

    async def pull(self, channel: str, count: int) -> list[Delivery]:
        """Takes up to `count` messages, and a few megabytes at most, without waiting for any."""

    async def wait(self, channels: Sequence[str], seconds: float) -> list[Delivery]:
        """Idles until the first channel has a message, and takes it. One on another may end it early."""

    async def ack(self, deliveries: Sequence[Delivery]) -> None: ...

    async def hand_back(self, deliveries: Sequence[Delivery]) -> None:
        """Offers messages to any consumer again, which raises their `count`."""

    async def keep(self, deliveries: Sequence[Delivery]) -> None:
        """Puts off redelivery for another `ACK_WAIT_SECONDS`."""
