"""Shares child processes, and so the cores, between the workers of one host.

A child loads a worker when it first needs it, so ten workers on two cores cost two processes.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from enrichd.runtime import memory
from enrichd.runtime.messages import Loaded
from enrichd.runtime.process import Child
from enrichd.runtime.workspace import Workspace
from enrichd.wire.control import Assignment

_SLOW_SECONDS = 0.5  # A child that is busy for longer no longer keeps other workers from starting.
_REVIEW_SECONDS = 0.02
_RETIRE_SECONDS = 60
_MODEL_BYTES = 128 * memory.MEBIBYTE


@dataclass(eq=False)
class Tenant:
    """A worker, as the pool knows it."""

    assignment: Assignment
    environment: Mapping[str, str] = field(default_factory=dict)
    running: int = 0
    has_model: bool = False
    patience: float = 0
    """How much longer it waits for a child that has it loaded. Loading it in another costs about as much."""


@dataclass(eq=False)
class _Request:
    tenant: Tenant
    urgent: bool
    granted: asyncio.Future[Child]
    made: float = field(default_factory=time.monotonic)


class Pool:
    def __init__(self, cores: int, temporary_folder: Path) -> None:
        self.memory_limit = memory.limit_bytes()
        self._cores = cores
        self._workspace = Workspace(temporary_folder)
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._requests: list[_Request] = []
        self._closing: set[asyncio.Task[None]] = set()
        self._review: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._review:
            self._review.cancel()
        await asyncio.gather(*(child.close() for child in [*self._idle, *self._busy]), *self._closing)
        self._workspace.close()

    def warm_up(self, count: int) -> None:
        """Starts children ahead of need, so that they import while this process does."""
        self._idle += [Child(self._workspace.folder, {}) for _ in range(min(count, self._cores))]

    def limit(self, tenant: Tenant) -> int:
        """How many children a worker may use at once. A model spreads over the cores by itself."""
        return tenant.assignment.concurrency or (1 if tenant.has_model else self._cores)

    @asynccontextmanager
    async def child(self, tenant: Tenant, *, urgent: bool = False) -> AsyncIterator[Child]:
        """Lends a child, in turn. An exception in the block kills it, as it may be in mid-task."""
        request = _Request(tenant, urgent, asyncio.get_running_loop().create_future())
        self._requests.append(request)
        self._grant()
        sound = False
        try:
            yield await asyncio.shield(request.granted)
            sound = True
        finally:
            if not request.granted.done():
                self._requests.remove(request)
            elif not request.granted.exception():
                self._take_back(tenant, request.granted.result(), sound)

    async def load(self, tenant: Tenant, child: Child) -> Loaded:
        name = tenant.assignment.name
        if name not in child.loaded:
            loaded = await child.load(tenant.assignment)
            tenant.has_model |= loaded.added_bytes > _MODEL_BYTES
            tenant.patience = min(loaded.cpu_seconds, _SLOW_SECONDS)
            child.owner = name if tenant.has_model else None
        return child.loaded[name]

    def _take_back(self, tenant: Tenant, child: Child, sound: bool) -> None:
        tenant.running -= 1
        self._busy.remove(child)
        child.since = time.monotonic()
        if sound and child.alive:
            self._idle.append(child)
        else:
            self._discard(child)
        self._grant()

    def _grant(self) -> None:
        now = time.monotonic()
        self._retire(now)
        for request in sorted(self._requests, key=lambda each: not each.urgent):
            try:
                child = self._has_turn(request.tenant, now) and self._choose(request, now)
            except OSError as error:  # No process can be started.
                self._requests.remove(request)
                request.granted.set_exception(error)
                continue
            if child:
                self._requests.remove(request)
                self._busy.add(child)
                child.since = now
                request.tenant.running += 1
                request.tenant.patience -= now - request.made
                request.granted.set_result(child)
        if self._review:
            self._review.cancel()
        delay = _REVIEW_SECONDS if self._requests else _RETIRE_SECONDS
        self._review = asyncio.get_running_loop().call_later(delay, self._grant)

    def _has_turn(self, tenant: Tenant, now: float) -> bool:
        """A worker is owed one child, or its `concurrency`, whatever others do. More need a free core."""
        if len(self._busy) < self._cores:
            return True
        brisk = sum(now - child.since < _SLOW_SECONDS for child in self._busy)
        if tenant.assignment.concurrency and tenant.running:
            return tenant.running < tenant.assignment.concurrency
        return not tenant.running and brisk < self._cores

    def _choose(self, request: _Request, now: float) -> Child | None:
        tenant, name = request.tenant, request.tenant.assignment.name

        def suits(child: Child) -> bool:
            return child.owner in (None, name) and child.environment == tenant.environment

        free = [child for child in self._idle if suits(child)]
        ready = [child for child in free if name in child.loaded]
        worth_waiting = any(name in child.loaded and suits(child) for child in self._busy)
        if not ready and worth_waiting and now - request.made < tenant.patience:
            return None
        if not free:
            return Child(self._workspace.folder, tenant.environment)
        child = max(ready or free, key=lambda each: (each.owner == name, each.since))
        self._idle.remove(child)
        return child

    def _retire(self, now: float) -> None:
        """Drops the dead, and those that have long been idle, except the last to hold a worker."""
        for child in list(self._idle):
            if not child.alive or (now - child.since >= _RETIRE_SECONDS and self._is_spare(child)):
                self._idle.remove(child)
                self._discard(child)

    def _is_spare(self, child: Child) -> bool:
        others = [other for other in (*self._idle, *self._busy) if other is not child]
        return all(any(name in other.loaded for other in others) for name in child.loaded)

    def _discard(self, child: Child) -> None:
        closing = asyncio.create_task(child.close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
