"""Decides which revision a worker's Deployment runs.

A Deployment that wakes from zero starts only its newest template. So a new revision does not enter it until
it has registered from a second, one-pod Deployment: the candidate. A broken revision then costs one pod,
while the previous one goes on working, sleeping and waking.
"""

from dataclasses import dataclass

from enrichd.wire.control import WorkerStatus
from enrichd_operator.manifests import Desired
from enrichd_operator.objects import revision_of
from enrichd_operator.workloads import Workload


@dataclass(frozen=True)
class Rollout:
    revision: str | None
    """The revision that the worker's own Deployment should run."""
    candidate: bool
    """Whether the desired revision should run as a candidate."""


def roll(
    desired: Desired | None,
    *,
    serving: str | None,
    worker: WorkerStatus | None,
    main: Workload,
    candidate: Workload,
) -> Rollout:
    """`serving` is the revision that the Deployment runs. `worker` is None while the catalog is silent."""
    if desired is None:
        return Rollout(serving, candidate=False)
    revision, awake = desired.revision, not desired.policy.suspend
    if desired.candidate and serving not in (None, revision):
        if worker is None:
            return Rollout(serving, candidate=awake and revision_of(candidate.deployment) == revision)
        if worker.registered_revision == serving:
            return Rollout(serving, candidate=awake)
    # Older pods stop pulling once the candidate has registered, so it works until new ones are ready.
    registered = worker is None or worker.registered_revision == revision
    waiting = bool(main.replicas) and not main.has_ready_pod(revision)
    bridging = awake and registered and waiting and revision_of(candidate.deployment) == revision
    return Rollout(revision, candidate=bridging)
