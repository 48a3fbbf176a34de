"""Kills, pauses and restarts, in a seeded order. As in a cluster, whatever has died is started again."""

import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import psutil

from support.processes import eventually

_TARGETS = {"worker": 8, "catalog": 5, "nats": 4, "postgres": 2, "s3": 1}
_LONG_PAUSE_SHARE = 0.06
_LONG_PAUSE_SECONDS = 17  # Past the time in which a frozen leader loses its lock.
_AT_ONCE = 3


class Fault(NamedTuple):
    target: str
    choice: int
    action: str
    after: float
    seconds: float


def schedule(seed, count, targets):
    """The first faults kill each kind of part once, so that a short run leaves none out."""
    chance = random.Random(f"faults {seed}")
    weights = {target: weight for target, weight in _TARGETS.items() if target in targets}
    first = list(reversed(weights))
    faults = []
    for target in (first + chance.choices(list(weights), list(weights.values()), k=count))[:count]:
        actions = ["kill", "kill", "pause", "restart", *(["kill child"] if target == "worker" else [])]
        action = "kill" if len(faults) < len(first) else chance.choice(actions)
        seconds = chance.uniform(0, 1)
        if action == "pause":  # Many outlast the wait for an ack, after which others get the same tasks.
            seconds = _LONG_PAUSE_SECONDS if chance.random() < _LONG_PAUSE_SHARE else chance.uniform(0.5, 8)
        faults.append(Fault(target, chance.randrange(1000), action, chance.uniform(0, 0.8), seconds))
    return faults


class Saboteur:
    def __init__(self, parts, say):
        self._parts, self._say = parts, say
        self._busy, self._turn = set(), threading.Condition()
        self._pool, self._under_way = ThreadPoolExecutor(_AT_ONCE + 8), []
        self.done = Counter()
        self.deaths = []
        """The logs of parts that ended though no fault had hit them."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pool.shutdown()

    def inflict(self, fault):
        """Returns once it has begun. It ends by itself, and may overlap with the next ones."""
        time.sleep(fault.after)
        parts = self._parts[fault.target]
        with self._turn:
            self._turn.wait_for(lambda: len(self._busy) < _AT_ONCE and set(parts) - self._busy)
            free = [part for part in parts if part not in self._busy]
            self._take(part := free[fault.choice % len(free)], fault)
        self.done[fault.target, fault.action] += 1
        self._say(f"{fault.action} {fault.target} {parts.index(part)} for {fault.seconds:.1f} s")

    def revive(self):
        """Starts what has ended by itself, as a catalog does that finds no database when it starts."""
        with self._turn:
            for kind, parts in self._parts.items():
                for part in set(parts) - self._busy:
                    if not part.running:
                        if kind != "catalog" or "The database failed" not in part.log.read_text()[-500:]:
                            self.deaths.append(part.log.name)
                        self._take(part, Fault(kind, 0, "kill", 0, 1))

    def settle(self):
        for future in self._under_way:
            future.result()

    def _take(self, part, fault):
        self._busy.add(part)
        self._under_way.append(self._pool.submit(self._hit, part, fault))

    def _hit(self, part, fault):
        try:
            if fault.action == "pause":
                _pause(part, fault.seconds)
            elif fault.action == "kill child":
                for child in _children(part):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            else:
                if fault.action == "restart":
                    _ask_to_end(part)
                part.kill()
                time.sleep(fault.seconds)
                eventually(lambda: _starts(part), every=1)
        finally:
            with self._turn:
                self._busy.discard(part)
                self._turn.notify_all()


def _children(part):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(part.pid).children()
    return []


def _pause(part, seconds):
    if part.running:
        part.signal(signal.SIGSTOP)
        time.sleep(seconds)
        part.signal(signal.SIGCONT)


def _ask_to_end(part):
    """With a short grace period, as the kubelet does."""
    if part.running:
        part.signal(signal.SIGTERM)
        with suppress(AssertionError):
            eventually(lambda: not part.running, 4)


def _starts(part):
    """A connection of someone else's may hold its port for a moment."""
    with suppress(AssertionError):
        return part.start()
    return None
