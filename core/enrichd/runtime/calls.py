"""Calls to the catalog from the event loop, repeated for as long as it is away."""

import asyncio
import logging
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

import msgspec

from enrichd.errors import EnrichdError, Forbidden, Unauthorized, Unavailable
from enrichd.link import CatalogLink
from enrichd.runtime.messages import Answer, Call, ContentSource
from enrichd.wire.scans import ScanStep
from enrichd.wire.tasks import Reservation

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

log = logging.getLogger(__name__)

_AWAY = (Unavailable, Unauthorized, Forbidden)  # A wrong token is no fault of any task.
_LONGEST_PAUSE = 1.0


class Calls:
    def __init__(self, link: CatalogLink, content: ContentSource) -> None:
        self.link, self.content = link, content
        self.trouble: str | None = None
        """Why the catalog cannot be used, while it cannot."""
        self._threads = ThreadPoolExecutor(32, thread_name_prefix="catalog-link")

    def close(self, *, wait: bool = True) -> None:
        self._threads.shutdown(wait, cancel_futures=True)

    async def once(self, method: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, method, *arguments)

    async def patiently(self, method: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        pause = 0.05
        while True:
            try:
                answer = await self.once(method, *arguments)
            except _AWAY as error:
                if not self.trouble:
                    log.warning("Waiting for the catalog. %s", error)
                self.trouble = str(error)
                await asyncio.sleep(pause * random.uniform(0.5, 1))  # Replicas must not all return at once.
                pause = min(pause * 2, _LONGEST_PAUSE)
            else:
                if self.trouble:
                    log.info("The catalog is back.")
                self.trouble = None
                return answer

    async def answer(self, worker: str, call: Call) -> Answer:
        """Makes a call for a child."""
        try:
            return Answer(await self.patiently(self._relay, worker, call))
        except Exception as error:
            status = error.status if isinstance(error, EnrichdError) else 500
            return Answer(status=status, error=str(error) or type(error).__name__)

    def _relay(self, worker: str, call: Call) -> object:
        def argument(kind: type[T]) -> T:
            return msgspec.json.decode(call.argument, type=kind)

        match call.method:
            case "element":
                return self.link.element(argument(str))
            case "small_contents":
                return self.link.small_contents(argument(list[str]))
            case "reserve":
                return self.link.reserve(argument(Reservation))
            case _:
                return self.link.scan(worker, argument(ScanStep))
