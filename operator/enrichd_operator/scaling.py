"""How many replicas a worker needs.

    needed = ceil(runnable tasks * seconds per task / (drainSeconds * concurrency))

That is raised to what a PromQL query asks for, and kept within the resource's bounds. The count rises to it
at once. It falls only to the highest need of the last `idleSeconds`, and never below the work in flight.
"""

import math
from dataclasses import dataclass, field

from enrichd.resources import Scaling
from enrichd.wire.control import WorkerStatus
from enrichd_operator.objects import Cause

# Before a worker's first outcome, a shorter silence says more about its start than about its tasks.
_FIRST_OUTCOME_SECONDS = 2

SUSPENDED = Cause("Suspended", "spec.suspend is true.")
FIXED = Cause("FixedReplicas", "spec.replicas sets the count.")
REGISTERING = Cause("Registering", "One replica runs until the revision has registered.")
QUEUE_UNREACHABLE = Cause("QueueUnreachable", "The catalog cannot reach NATS, so the replicas hold.")
AT_MAXIMUM = Cause("AtMaximum", "The work needs more than scaling.maxReplicas.")
FOLLOWING_BACKLOG = Cause("FollowingBacklog", "The replicas follow the backlog.")
FOLLOWING_QUERY = Cause("FollowingQuery", "The replicas follow scaling.prometheus.query.")


@dataclass(frozen=True)
class Policy:
    scaling: Scaling = field(default_factory=Scaling)
    fixed: int | None = None
    concurrency: int = 1
    suspend: bool = False


@dataclass(frozen=True)
class Load:
    runnable: int
    """Unfinished tasks, less those that wait for a retry's time."""
    running: int
    task_seconds: float | None
    silent_seconds: float = 0
    """How long replicas have held tasks without ending any."""


@dataclass(frozen=True)
class Decision:
    replicas: int
    cause: Cause
    active: bool = True
    """False when the count does not follow the work."""


def decide(
    policy: Policy,
    *,
    current: int,
    load: Load | Cause,
    query: float | Cause | None = None,
    registered: bool = True,
) -> Decision:
    """A `Cause` in place of a figure says why it is unknown. An unknown backlog is not an empty one."""
    bounds = policy.scaling
    if policy.suspend:
        return Decision(0, SUSPENDED, active=False)
    if not registered:
        return Decision(1, REGISTERING, active=False)
    if policy.fixed is not None:
        return Decision(policy.fixed, FIXED, active=False)
    if isinstance(load, Cause):
        return Decision(_within(bounds, current), load, active=False)
    in_flight = min(current, math.ceil(load.running / policy.concurrency))
    needed, cause = max(_to_drain(policy, load), in_flight), FOLLOWING_BACKLOG
    if isinstance(query, Cause):
        return Decision(_within(bounds, max(needed, current)), query, active=False)
    if query is not None and bounds.prometheus:
        asked = math.ceil(min(max(query, 0) / bounds.prometheus.target, bounds.max_replicas + 1))
        if asked > needed:
            needed, cause = asked, FOLLOWING_QUERY
    return Decision(_within(bounds, needed), AT_MAXIMUM if needed > bounds.max_replicas else cause)


def _to_drain(policy: Policy, load: Load) -> int:
    drain_seconds = policy.scaling.drain_seconds
    # A long silence is a lower bound on the time of a task, so ten-minute tasks need not end to be noticed.
    patience = _FIRST_OUTCOME_SECONDS if load.task_seconds is None else drain_seconds
    seconds = max(load.task_seconds or 0, load.silent_seconds if load.silent_seconds >= patience else 0)
    one_task_each = math.ceil(load.runnable / policy.concurrency)
    in_time = math.ceil(min(load.runnable * seconds / (drain_seconds * policy.concurrency), one_task_each))
    return max(in_time, 1 if load.runnable > 0 else 0)


def _within(bounds: Scaling, replicas: int) -> int:
    return min(max(replicas, bounds.min_replicas), bounds.max_replicas)


class History:
    """What scaling remembers about one worker from pass to pass. The caller supplies the time."""

    def __init__(self) -> None:
        self._last_needed: dict[int, float] = {}
        self._latest: int | None = None
        self._ended: int | None = None
        self._silent_since: float | None = None

    def load(self, worker: WorkerStatus | Cause, now: float) -> Load | Cause:
        if isinstance(worker, Cause) or worker.running is None:
            self._silent_since = None
            return worker if isinstance(worker, Cause) else QUEUE_UNREACHABLE
        ended = worker.done + worker.skipped + worker.failed
        if not worker.running:
            self._silent_since = None
        elif self._silent_since is None or ended != self._ended:
            self._silent_since = now
        self._ended = ended
        silence = 0 if self._silent_since is None else now - self._silent_since
        runnable = 0 if worker.suspended else worker.backlog - worker.delayed  # A restore can suspend it too.
        return Load(runnable, worker.running, worker.task_seconds, silence)

    def steadied(self, decision: Decision, policy: Policy, *, current: int, now: float) -> int:
        """The highest count of the last `idleSeconds`. After a restart, that includes the count it found."""
        if decision.active:
            self._last_needed[current if self._latest is None else self._latest] = now
        else:
            self._last_needed.clear()
        self._latest = decision.replicas
        since = now - policy.scaling.idle_seconds
        self._last_needed = {count: time for count, time in self._last_needed.items() if time > since}
        return max(decision.replicas, min(max(self._last_needed, default=0), policy.scaling.max_replicas))
