"""Inputs for the operator's pure parts."""

from enrichd.wire.control import WorkerStatus
from enrichd_operator.objects import REVISION_LABEL
from enrichd_operator.workloads import Workload


def worker_status(**changes):
    fields = {
        "name": "a",
        "revision": "new",
        "registered_revision": "new",
        "ready": True,
        "task_seconds": None,
        **dict.fromkeys(("problem", "pipe")),
        **dict.fromkeys(("suspended", "side_effects", "backfilling"), False),
        **dict.fromkeys(("backlog", "delayed", "running", "done", "skipped", "failed", "oldest_seconds"), 0),
    }
    return WorkerStatus(**fields | changes)


def body(kind="DataWorker", **spec):
    metadata = {"name": "a", "namespace": "files", "uid": "u1", "generation": 2}
    return {"apiVersion": "enrichd.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def pod(revision, *, ready=False, conditions=(), **container):
    return {
        "metadata": {"name": "p", "uid": "p1", "labels": {REVISION_LABEL: revision}},
        "status": {
            "conditions": [{"type": "Ready", "status": str(ready)}, *conditions],
            "containerStatuses": [{"image": "mine:1", "ready": ready, **container}],
        },
    }


def workload(revision, replicas=1, *pods):
    return Workload(
        {"metadata": {"labels": {REVISION_LABEL: revision}}, "spec": {"replicas": replicas}}, pods
    )
