"""The queue on NATS JetStream: one memory-backed work-queue stream, with a durable consumer for each channel.

It speaks JetStream's API over plain subjects. The client's own helpers spend a future and a timer on every
message, which costs three times the CPU.
"""

import asyncio
import base64
import itertools
import re
import time
from collections.abc import AsyncIterator, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg

from enrichd.errors import Unavailable
from enrichd.queue import ACK_WAIT_SECONDS, PULL_BYTES, Delivery, Depth, News, Queued
from enrichd.queue.connection import WORKER_INBOX, Connection, NatsSettings, flush

__all__ = ["NatsQueue", "NatsSettings"]

_SECOND = 1_000_000_000
_PULL_SECONDS = 2  # A pull on a missing consumer is never answered.
_PIPE_ACK_WAIT_SECONDS = 30
_CALLS_AT_ONCE = 256
_WORTH_ASKING = 128  # This many announcements cost more than asking whether anyone listens.
_NO_RESPONDERS = "503"
_MESSAGE_ID = re.compile(rb"^Nats-Msg-Id: *(.*?)\r$", re.MULTILINE)

# JetStream's error codes
_NO_STREAM, _NO_CONSUMER = 10059, 10014
_NO_MESSAGE = (10037, 10043, 10057)
_MORE_MEMORY = (
    "The stream needs {settings.max_bytes} bytes of memory. Raise the server's `jetstream.max_memory_store` "
    "and the account's `max_mem`, or lower ENRICHD_NATS_MAX_BYTES."
)
_MORE_SERVERS = "ENRICHD_NATS_REPLICAS asks for {settings.replicas}: lower it or add servers."
_REMEDIES = {
    10002: _MORE_MEMORY,
    10005: f"{_MORE_SERVERS} {_MORE_MEMORY}",
    10023: f"{_MORE_SERVERS} {_MORE_MEMORY}",
    10026: "Raise the account's `max_consumers`: each worker needs two.",
    10027: "Raise the account's `max_streams`.",
    10028: _MORE_MEMORY,
    10039: "Enable `jetstream` for this account.",
    10065: "Another stream takes enrichd's subjects. Remove it, or change ENRICHD_NAMESPACE.",
    10074: _MORE_SERVERS,
    10076: "Start nats-server with `jetstream` enabled.",
    10077: "If the stream is full, raise ENRICHD_NATS_MAX_BYTES.",
    10122: "Raise the account's `memory_max_stream_bytes`, or lower ENRICHD_NATS_MAX_BYTES.",
}


@dataclass
class _Pull:
    count: int
    reply: str
    taken: list[Delivery] = field(default_factory=list)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class NatsQueue:
    """Both a `Feeder` and a `Consumer`."""

    def __init__(self, settings: NatsSettings, inbox_prefix: str) -> None:
        self._settings = settings
        self._stream = f"enrichd-{settings.namespace}"
        self._prefix = f"enrichd.{settings.namespace}."
        self._pulls: dict[str, _Pull] = {}
        self._unheard: dict[str, bool] = {}
        self._reply_numbers = itertools.count()
        self._connection = Connection(settings, inbox_prefix, self._receive, self._end_pulls)

    @classmethod
    async def connect(cls, settings: NatsSettings, *, worker: bool = False) -> Self:
        """Does not fail when NATS is down: calls do, until it is up. A `worker` uses the workers' inbox."""
        queue = cls(settings, WORKER_INBOX if worker else "_INBOX")
        await queue._connection.first_attempt()
        return queue

    async def close(self) -> None:
        await self._connection.close()

    async def epoch(self) -> int:
        limits = {"max_bytes": self._settings.max_bytes, "num_replicas": self._settings.replicas}
        if stream := await self._api("STREAM.INFO", absent=[_NO_STREAM]):
            config = stream["config"]
            first = config.get("description", "").rpartition(" ")[2]
            if first.isdecimal() and stream["state"]["last_seq"] >= int(first) - 1:
                if config | limits != config:
                    await self._api("STREAM.UPDATE", config | limits)
                return int(first)
            # It was left half made, or a restarted cluster has brought it back with its sequences reset.
            await self._api("STREAM.DELETE", absent=[_NO_STREAM])
        # Were sequences to repeat, a late ack from a lost stream would delete an unrelated message.
        epoch = time.time_ns() // 1000
        config = {
            "name": self._stream,
            "description": f"Tasks of enrichd, from sequence {epoch}",
            "subjects": [f"{self._prefix}work.>", f"{self._prefix}pipe.>"],
            "retention": "workqueue",
            "storage": "memory",
            "discard": "new",
        }
        await self._api("STREAM.CREATE", config | limits)
        await self._api("STREAM.PURGE", {"seq": epoch})
        return epoch

    async def ensure(self, channel: str) -> None:
        if await self._api("CONSUMER.INFO", channel=channel, absent=[_NO_CONSUMER]):
            return
        ack_wait = _PIPE_ACK_WAIT_SECONDS if channel.startswith("pipe.") else ACK_WAIT_SECONDS
        config = {
            "durable_name": _consumer(channel),
            "filter_subject": self._prefix + channel,
            "ack_policy": "explicit",
            "ack_wait": int(ack_wait * _SECOND),
            "max_deliver": -1,
            "max_ack_pending": -1,
            "max_waiting": 4096,
            "mem_storage": True,
        }
        await self._api("CONSUMER.DURABLE.CREATE", {"stream_name": self._stream, "config": config}, channel)

    async def remove(self, channel: str) -> None:
        await self._api("CONSUMER.DELETE", channel=channel, absent=[_NO_STREAM, _NO_CONSUMER])
        await self._api("STREAM.PURGE", {"filter": self._prefix + channel}, absent=[_NO_STREAM])

    async def channels(self) -> list[str]:
        names: list[str] = []
        while page := (await self._api("CONSUMER.NAMES", {"offset": len(names)})).get("consumers"):
            names += page
        return [channel for name in names if (channel := _channel(name))]

    async def publish(self, channel: str, messages: Sequence[bytes]) -> int:
        subject = self._prefix + channel
        with self._connection.client() as client:
            for data in messages[:-1]:
                await client.publish(subject, data)
        return int((await self._request(subject, messages[-1]))["seq"])

    async def publish_each(self, channel: str, messages: Sequence[tuple[str, bytes]]) -> list[int]:
        subject = self._prefix + channel
        answers = await self._request_all([(subject, data, {"Nats-Msg-Id": key}) for key, data in messages])
        return [answer["seq"] for answer in answers]

    async def depth(self, channel: str) -> Depth:
        info = await self._api("CONSUMER.INFO", channel=channel)
        held = info["num_ack_pending"]
        return Depth(
            info["num_pending"], held, info["ack_floor"]["stream_seq"], bool(held or info["num_waiting"])
        )

    async def last(self, channel: str) -> Queued | None:
        return await self._message({"last_by_subj": self._prefix + channel})

    async def walk(self, channel: str) -> AsyncIterator[Queued]:
        sequence = 1
        while queued := await self._message({"seq": sequence, "next_by_subj": self._prefix + channel}):
            yield queued
            sequence = queued.sequence + 1

    async def delete(self, sequences: Sequence[int]) -> None:
        subject = f"$JS.API.STREAM.MSG.DELETE.{self._stream}"
        requests = [(subject, b'{"seq":%d}' % sequence, None) for sequence in sequences]
        await self._request_all(requests, absent=[_NO_STREAM, *_NO_MESSAGE])

    async def announce(self, news: Sequence[News]) -> None:
        heard: dict[str, bool] = {}
        with self._connection.client() as client:
            for each in news:
                channel = each.channel
                if channel not in heard and len(news) >= _WORTH_ASKING:
                    heard[channel] = await self._is_heard(client, self._prefix + channel, each.encode())
                elif heard.get(channel, True):
                    await client.publish(self._prefix + channel, each.encode())

    async def _is_heard(self, client: Client, subject: str, data: bytes) -> bool:
        """Publishes with a reply subject, where the server tells at once if no one has subscribed."""
        reply = f"{self._connection.inbox}.{next(self._reply_numbers)}"
        self._unheard[reply] = False
        try:
            await client.publish(subject, data, reply=reply)
            await flush(client, _PULL_SECONDS)
            return not self._unheard[reply]
        finally:
            del self._unheard[reply]

    async def pull(self, channel: str, count: int) -> list[Delivery]:
        request = {"batch": count, "no_wait": True, "max_bytes": PULL_BYTES}
        return await self._pull(channel, request, _PULL_SECONDS)

    async def wait(self, channels: Sequence[str], seconds: float) -> list[Delivery]:
        # A pull cannot be called off, so one on a second channel would take a message that then has to wait.
        end = time.monotonic() + seconds
        taken = await self._pull(
            channels[0], {"batch": 1, "expires": int(seconds * _SECOND)}, seconds + _PULL_SECONDS
        )
        if not taken and (early := end - time.monotonic()) > 0:
            await asyncio.sleep(early)
        return taken

    async def ack(self, deliveries: Sequence[Delivery]) -> None:
        await self._answer(deliveries, b"")

    async def hand_back(self, deliveries: Sequence[Delivery]) -> None:
        await self._answer(deliveries, b"-NAK")

    async def keep(self, deliveries: Sequence[Delivery]) -> None:
        await self._answer(deliveries, b"+WPI")

    async def _answer(self, deliveries: Sequence[Delivery], verdict: bytes) -> None:
        with self._connection.client() as client:
            for delivery in deliveries:
                await client.publish(delivery.receipt, verdict)

    async def _pull(self, channel: str, request: dict[str, int], seconds: float) -> list[Delivery]:
        subject = self._prefix + channel
        pull = _Pull(request["batch"], f"{self._connection.inbox}.{next(self._reply_numbers)}")
        self._pulls[subject] = pull
        try:
            with self._connection.client() as client:
                api = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{_consumer(channel)}"
                await client.publish(api, msgspec.json.encode(request), reply=pull.reply)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await pull.ended.wait()
        except asyncio.CancelledError:
            with suppress(Unavailable):
                await self.hand_back(pull.taken)
            raise
        finally:
            del self._pulls[subject]
        return pull.taken

    async def _receive(self, message: Msg) -> None:
        """A task arrives under its own subject, and a status, which ends a pull, under the pull's reply."""
        if not message.reply:
            if message.subject in self._unheard and (message.headers or {}).get("Status") == _NO_RESPONDERS:
                self._unheard[message.subject] = True
            for waiting in self._pulls.values():
                if waiting.reply == message.subject:
                    waiting.ended.set()
            return
        # The reply is $JS.ACK.<stream>.<consumer>.<count>.…, or has a domain and an account first.
        tokens = message.reply.split(".")
        delivery = Delivery(message.data, int(tokens[4 if len(tokens) == 9 else 6]), message.reply)
        if pull := self._pulls.get(message.subject):
            pull.taken.append(delivery)
            if len(pull.taken) >= pull.count:
                pull.ended.set()
        else:
            await self.hand_back([delivery])

    def _end_pulls(self) -> None:
        for pull in self._pulls.values():
            pull.ended.set()

    async def _message(self, query: dict[str, Any]) -> Queued | None:
        message = (await self._api("STREAM.MSG.GET", query, absent=_NO_MESSAGE)).get("message")
        if not message:
            return None
        header = _MESSAGE_ID.search(base64.b64decode(message.get("hdrs", "")))
        return Queued(
            message["seq"], base64.b64decode(message.get("data", "")), header[1].decode() if header else None
        )

    async def _api(
        self, call: str, body: dict[str, Any] | None = None, channel: str = "", *, absent: Container[int] = ()
    ) -> dict[str, Any]:
        subject = f"$JS.API.{call}.{self._stream}" + (f".{_consumer(channel)}" if channel else "")
        return await self._request(subject, msgspec.json.encode(body) if body else b"", absent=absent)

    async def _request_all(
        self, requests: Sequence[tuple[str, bytes, dict[str, str] | None]], *, absent: Container[int] = ()
    ) -> list[dict[str, Any]]:
        answers: list[dict[str, Any]] = []
        for start in range(0, len(requests), _CALLS_AT_ONCE):
            some = requests[start : start + _CALLS_AT_ONCE]
            answers += await asyncio.gather(*(self._request(*request, absent=absent) for request in some))
        return answers

    async def _request(
        self, subject: str, data: bytes, headers: dict[str, str] | None = None, *, absent: Container[int] = ()
    ) -> dict[str, Any]:
        """Returns JetStream's answer, or an empty one for the errors in `absent`."""
        answer: dict[str, Any] = msgspec.json.decode(await self._connection.request(subject, data, headers))
        if not (error := answer.get("error")):
            return answer
        if error.get("err_code") in absent:
            return {}
        remedy = _REMEDIES.get(error.get("err_code"), "").format(settings=self._settings)
        raise Unavailable(
            f"NATS refused the stream {self._stream}: {error.get('description')}. {remedy}".strip()
        )


def _consumer(channel: str) -> str:
    """`work-<worker>-<lane>` or `pipe-<name>`. The fixed first and last words keep any two apart."""
    return channel.replace(".", "-")


def _channel(consumer: str) -> str | None:
    match = re.fullmatch(r"(work)-(.+)-(live|bulk)|(pipe)-(.+)", consumer)
    return ".".join(filter(None, match.groups())) if match else None
