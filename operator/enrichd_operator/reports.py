"""Turns what a pass found into a resource's status, and a change of status into events.

The conditions follow kstatus: `Reconciling` and `Stalled` are present only while they hold.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from enrichd.resources.status import Condition, DataWorkerStatus, GlobBatchStatus
from enrichd.wire.control import BatchStatus, WorkerStatus
from enrichd_operator.manifests import rescan_of
from enrichd_operator.objects import WORKER, Cause, Delay, Manifest
from enrichd_operator.scaling import SUSPENDED, Decision
from enrichd_operator.workloads import Workload

_LONGEST_MESSAGE = 1000
# A cluster autoscaler needs some minutes to add a node, and a volume six to leave a dead one.
_LONGEST_DELAY = timedelta(minutes=10)
_OUTAGES = {"CatalogUnreachable", "QueueUnreachable", "PrometheusUnreachable", "QueryFailed"}
_BATCH_COUNTS = ("matched", "ingested", "unchanged", "missing", "skipped", "failed", "pending")

Truth = Literal["True", "False", "Unknown"]
Verdicts = dict[str, tuple[Truth, Cause]]


@dataclass(frozen=True)
class Findings:
    revision: str | None
    """The revision that the spec asks for."""
    serving: str | None
    fault: Cause | None
    """Why the spec was not accepted, by the models, the catalog or the API server."""
    worker: WorkerStatus | Cause
    decision: Decision
    replicas: int
    main: Workload
    candidate: Workload
    batch: BatchStatus | None = None

    def obstacle(self) -> Cause | None:
        """What keeps the desired revision from working. Unless it is a `Delay`, it will until someone acts."""
        if self.fault or self.decision.cause == SUSPENDED:
            return self.fault
        if self.main.has_ready_pod(self.revision) or self.candidate.has_ready_pod(self.revision):
            return None
        if trouble := self.candidate.trouble(self.revision) or self.main.trouble(self.revision):
            return trouble
        problem = self.worker.problem if isinstance(self.worker, WorkerStatus) else None
        return (
            Cause(problem.reason, problem.message) if problem and problem.revision == self.revision else None
        )


def worker_status(body: Manifest, found: Findings, now: datetime) -> Manifest:
    known = found.worker if isinstance(found.worker, WorkerStatus) else None
    figures = ("registered_revision", "backlog", "done", "skipped", "failed")
    return DataWorkerStatus(
        **_common(body, found, _worker_verdicts(found, now), now),
        **({name: getattr(known, name) for name in figures} if known else _kept(body, figures)),
        selector=f"{WORKER.label}={body['metadata']['name']}",
        revision=found.revision,
    ).document()


def batch_status(body: Manifest, found: Findings, now: datetime) -> Manifest:
    batch = found.batch
    figures = _kept(body, (*_BATCH_COUNTS, "rescan", "started_at", "finished_at"))
    if batch:
        figures = {name: getattr(batch, name) for name in _BATCH_COUNTS} | {
            "rescan": rescan_of(body) or None,
            "started_at": timestamp(batch.started_at),
            "finished_at": timestamp(batch.finished_at) if batch.finished_at else None,
        }
    return GlobBatchStatus(**_common(body, found, _batch_verdicts(found, now), now), **figures).document()


def _outlook(obstacle: Cause, now: datetime) -> str:
    """Flux and Helm give up on a `Stalled` resource, and wait for one that is `Reconciling`."""
    may_pass = isinstance(obstacle, Delay) and now - obstacle.since < _LONGEST_DELAY
    return "Reconciling" if may_pass else "Stalled"


def _worker_verdicts(found: Findings, now: datetime) -> Verdicts:
    worker = found.worker
    if obstacle := found.obstacle():
        serves = isinstance(worker, WorkerStatus) and worker.registered_revision == found.serving is not None
        if serves and (found.fault or found.serving != found.revision):
            obstacle = replace(obstacle, message=f"{obstacle.message} (The previous revision keeps working.)")
        return {"Ready": ("False", obstacle), _outlook(obstacle, now): ("True", obstacle)}
    if found.decision.cause == SUSPENDED:
        return {"Ready": ("False", SUSPENDED)}
    if isinstance(worker, Cause):
        return {"Ready": ("Unknown", worker), "Reconciling": ("True", worker)}
    if worker.suspended:
        return {
            "Ready": (
                "False",
                Cause("Suspended", "A restore suspended it. See: enrichd resume --help"),
            )
        }
    if not worker.ready:
        waiting = Cause("Registering", "A pod is starting, checking the config and running prepare.")
        return {"Ready": ("False", waiting), "Reconciling": ("True", waiting)}
    return {"Ready": ("True", Cause("Registered", f"Revision {found.revision} takes the tasks."))}


def _batch_verdicts(found: Findings, now: datetime) -> Verdicts:
    batch, obstacle = found.batch, found.obstacle()
    if batch and batch.state == "failed" and not found.fault:
        obstacle = Cause("ScanFailed", batch.error or "The scan failed.")
    if obstacle and (found.fault or not batch or batch.state != "complete"):
        # Trouble with a pod often passes, such as a claim that is still being bound.
        failed: Truth = "False" if obstacle == found.main.trouble(found.revision) else "True"
        return {
            "Complete": ("False", obstacle),
            "Failed": (failed, obstacle),
            _outlook(obstacle, now): ("True", obstacle),
        }
    if batch is None:
        unknown = found.worker if isinstance(found.worker, Cause) else Cause("Declaring", "The batch is new.")
        return {"Complete": ("Unknown", unknown), "Reconciling": ("True", unknown)}
    if batch.state == "complete":
        summary = f"{batch.matched} matched, {batch.ingested} ingested, {batch.failed} failed."
        cause = Cause("Completed" if batch.matched else "NoMatches", " ".join([summary, *batch.notes]))
        return {"Complete": ("True", cause), "Failed": ("False", cause)}
    if found.decision.cause == SUSPENDED:
        return {"Complete": ("False", SUSPENDED), "Failed": ("False", SUSPENDED)}
    reason = "Scanning" if batch.scanning else "Waiting" if batch.waiting_for else "Processing"
    waits = f" It waits for: {'; '.join(batch.waiting_for)}." if batch.waiting_for else ""
    cause = Cause(reason, f"{batch.pending} tasks are unfinished.{waits}")
    return {"Complete": ("False", cause), "Failed": ("False", cause), "Reconciling": ("True", cause)}


def _common(body: Manifest, found: Findings, verdicts: Verdicts, now: datetime) -> dict[str, Any]:
    verdicts["ScalingActive"] = ("True" if found.decision.active else "False", found.decision.cause)
    trouble = found.main.trouble(found.serving)
    if trouble and "Stalled" not in verdicts and verdicts.get("Reconciling") != ("True", trouble):
        verdicts["Degraded"] = ("True", trouble)
    generation, before = body["metadata"]["generation"], _conditions(body.get("status"))
    conditions = [
        Condition(
            type=name,
            status=truth,
            reason=cause.reason,
            message=cause.message[:_LONGEST_MESSAGE],
            observed_generation=generation,
            last_transition_time=(
                before[name]["lastTransitionTime"]
                if before.get(name, {}).get("status") == truth
                else timestamp(now)
            ),
        )
        for name, (truth, cause) in verdicts.items()
    ]
    return {
        "observed_generation": generation,
        "conditions": conditions,
        "replicas": found.main.count("replicas"),
        "ready_replicas": found.main.count("readyReplicas"),
        "desired_replicas": found.replicas,
    }


def _kept(body: Manifest, names: tuple[str, ...]) -> dict[str, Any]:
    """The last known figures, while there are no new ones."""
    fields = DataWorkerStatus.model_fields | GlobBatchStatus.model_fields
    return {name: body.get("status", {}).get(fields[name].alias) for name in names}


def _conditions(status: Manifest | None) -> dict[str, Manifest]:
    return {condition["type"]: condition for condition in (status or {}).get("conditions", [])}


def timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def headline(status: Manifest | None) -> object:
    """The part of a status whose change cannot wait: all but the figures that move with each task."""
    verdicts = {name: (c["status"], c["reason"]) for name, c in _conditions(status).items()}
    return verdicts, [
        (status or {}).get(name) for name in ("observedGeneration", "replicas", "desiredReplicas")
    ]


def events(before: Manifest | None, after: Manifest) -> Iterator[tuple[str, Cause]]:
    """An event's type and cause for each transition. A batch's own messages may name files."""
    old, new = _conditions(before), _conditions(after)

    def changed(name: str) -> bool:
        return name in new and any(
            old.get(name, {}).get(key) != new[name][key] for key in ("status", "reason")
        )

    if "Ready" in new and (changed("Ready") or changed("Stalled")):
        yield (
            "Warning" if "Stalled" in new else "Normal",
            Cause(new["Ready"]["reason"], new["Ready"]["message"]),
        )
    if "Complete" in new and (changed("Complete") or changed("Stalled")):
        cause = Cause(
            new["Complete"]["reason"], f"Complete is {new['Complete']['status']}. Its message says more."
        )
        yield "Warning" if "Stalled" in new else "Normal", cause
    if changed("Degraded"):
        yield (
            "Warning",
            Cause(new["Degraded"]["reason"], "A pod cannot work. The Degraded condition says more."),
        )
    if changed("ScalingActive") and new["ScalingActive"]["reason"] in _OUTAGES:
        yield "Warning", Cause(new["ScalingActive"]["reason"], new["ScalingActive"]["message"])
    was, now = (before or {}).get("desiredReplicas"), after["desiredReplicas"]
    if was is not None and was != now:
        yield "Normal", Cause("Scaled", f"From {was} to {now} replicas. {new['ScalingActive']['message']}")
