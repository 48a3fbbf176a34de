from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from enrichd.wire.control import BatchStatus, Problem, WorkerDeclaration
from enrichd_operator import reports
from enrichd_operator.manifests import Desired
from enrichd_operator.objects import DATA_WORKERS, EVENTS, PODS, WORKER, Cause
from enrichd_operator.rollout import Rollout, roll
from enrichd_operator.scaling import FOLLOWING_BACKLOG, Decision, Policy
from enrichd_operator.store import Store
from enrichd_operator.workloads import Workload
from support.operating import body, pod, worker_status, workload

NOW = datetime(2026, 5, 1, tzinfo=UTC)
NEW = Desired(WorkerDeclaration("new"), Policy(), deployment={"a": 1}, candidate={"b": 1})
NONE = Workload()
OLD_REGISTERED = worker_status(registered_revision="old", ready=False)
FOUND = reports.Findings("new", "new", None, worker_status(), Decision(0, FOLLOWING_BACKLOG), 0, NONE, NONE)
OOM = {
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"reason": "OOMKilled"}},
}
UNMET = {"status": "False", "lastTransitionTime": reports.timestamp(NOW)}
UNPLACED = UNMET | {"type": "PodScheduled", "reason": "Unschedulable"}
UNPREPARED = UNMET | {"type": "PodReadyToStartContainers"}


@pytest.mark.parametrize(
    ("serving", "worker", "main", "candidate", "expected"),
    [
        pytest.param(None, None, NONE, NONE, ("new", False), id="a new worker needs no candidate"),
        pytest.param(
            "old", OLD_REGISTERED, workload("old"), NONE, ("old", True), id="an update starts as one"
        ),
        pytest.param(
            "bad", OLD_REGISTERED, workload("bad"), NONE, ("new", False), id="nothing working to keep"
        ),
        pytest.param("old", None, workload("old"), NONE, ("old", False), id="no update without the catalog"),
        pytest.param(
            "old", worker_status(), workload("old"), workload("new"), ("new", True), id="it bridges"
        ),
        pytest.param(
            "old", worker_status(), workload("old", 0), workload("new"), ("new", False), id="asleep"
        ),
        pytest.param(
            *(
                "new",
                worker_status(),
                workload("new", 2, pod("new", ready=True)),
                workload("new"),
                ("new", False),
            ),
            id="it leaves once a new pod is ready",
        ),
        pytest.param("new", worker_status(), workload("new"), workload("bad"), ("new", False), id="a revert"),
    ],
)
def test_a_revision_enters_the_deployment_once_it_has_registered(serving, worker, main, candidate, expected):
    assert roll(NEW, serving=serving, worker=worker, main=main, candidate=candidate) == Rollout(*expected)


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"state": {"waiting": {"reason": "ContainerCreating"}}}, None),
        ({"state": {"waiting": {"reason": "ErrImagePull"}}}, "ImageUnavailable"),
        ({"state": {"waiting": {"reason": "ImagePullBackOff"}}}, "ImageUnavailable"),
        (OOM, "OOMKilled"),
        (OOM | {"ready": True}, None),
        ({"state": {"terminated": {"reason": "Error", "exitCode": 1}}}, "Crashed"),
        ({"conditions": [UNPLACED]}, "Unschedulable"),
    ],
)
def test_a_pods_trouble_has_one_steady_reason(details, reason):
    pods = workload("new", 1, pod("new", **details))

    assert getattr(pods.trouble("new"), "reason", None) == reason
    assert pods.trouble("other") is None


def verdicts(status):
    return {
        c["type"]: f"{c['status']} {c['reason']}"
        for c in status["conditions"]
        if c["type"] != "ScalingActive"
    }


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"Ready": "True Registered"}),
        ({"worker": OLD_REGISTERED}, {"Ready": "False Registering", "Reconciling": "True Registering"}),
        (
            {"worker": worker_status(ready=False, problem=Problem("new", "InvalidCode", "Line 2."))},
            {"Ready": "False InvalidCode", "Stalled": "True InvalidCode"},
        ),
        ({"worker": worker_status(problem=Problem("old", "InvalidCode", ""))}, {"Ready": "True Registered"}),
        ({"worker": Cause("Down", "")}, {"Ready": "Unknown Down", "Reconciling": "True Down"}),
        (
            {"main": workload("new", 1, pod("new", **OOM))},
            {"Ready": "False OOMKilled", "Stalled": "True OOMKilled"},
        ),
        (
            {"main": workload("new", 2, pod("new", **OOM), pod("new", ready=True))},
            {"Ready": "True Registered", "Degraded": "True OOMKilled"},
        ),
    ],
)
def test_a_workers_conditions(changes, expected):
    assert verdicts(reports.worker_status(body(), replace(FOUND, **changes), NOW)) == expected


def versioned(name, version, **labels):
    return {"metadata": {"name": name, "resourceVersion": str(version), "labels": labels}, "spec": {}}


def warning(reason, uid="p1"):
    return versioned(f"{uid}.{reason}", 1) | {"reason": reason, "involvedObject": {"uid": uid}}


def waiting(condition, *events):
    return replace(workload("new", 1, pod("new", conditions=[condition])), volume_faults=events)


@pytest.mark.parametrize("report", [reports.worker_status, reports.batch_status])
@pytest.mark.parametrize(
    ("main", "reason"),
    [
        (waiting(UNPLACED), "Unschedulable"),
        (waiting(UNPREPARED, warning("FailedMount"), warning("FailedAttachVolume", "p2")), "FailedMount"),
        (waiting(UNPREPARED, warning("FailedAttachVolume"), warning("FailedMount")), "FailedAttachVolume"),
    ],
)
def test_a_wait_for_a_node_or_a_volume_shows_at_once_and_stalls_after_ten_minutes(report, main, reason):
    early, late = (report(body(), replace(FOUND, main=main), NOW + timedelta(minutes=m)) for m in (9, 10))

    def holding(status):
        return {name: verdict for name, verdict in verdicts(status).items() if verdict.startswith("True")}

    assert holding(early) == {"Reconciling": f"True {reason}"}
    assert holding(late) == {"Stalled": f"True {reason}"}
    events = [*reports.events(None, early), *reports.events(early, late)]
    assert [(kind, cause.reason) for kind, cause in events] == [("Normal", reason), ("Warning", reason)]


def test_a_delay_hides_no_crash_and_a_mounted_volume_is_no_delay():
    both = workload("new", 2, pod("new", conditions=[UNPLACED]), pod("new", **OOM))

    assert both.trouble("new").reason == "OOMKilled"
    assert waiting(UNPREPARED | {"status": "True"}, warning("FailedMount")).trouble("new") is None


def test_nothing_new_means_the_same_status_and_no_event():
    first = reports.worker_status(body(), FOUND, NOW)

    second = reports.worker_status(body() | {"status": first}, FOUND, NOW + timedelta(hours=1))

    assert second == first
    assert [cause.reason for _, cause in reports.events(None, first)] == ["Registered"]
    assert not list(reports.events(first, second))


def test_an_outage_keeps_the_last_figures():
    first = reports.worker_status(body(), replace(FOUND, worker=worker_status(backlog=7)), NOW)

    during = reports.worker_status(body() | {"status": first}, replace(FOUND, worker=Cause("Down", "")), NOW)

    assert (during["backlog"], during["registeredRevision"]) == (7, "new")


def batch_status(**changes):
    counts = dict.fromkeys(("matched", "ingested", "unchanged", "missing", "skipped", "failed", "pending"), 0)
    fields = {"id": "a", "state": "running", "scanning": False, "error": None, "into": "/a", "rescan": ""}
    lists = {"waiting_for": [], "notes": [], "problems": []}
    batch = BatchStatus(**counts | fields | lists | changes, started_at=NOW, finished_at=None)
    return reports.batch_status(body("GlobBatch"), replace(FOUND, batch=batch), NOW)


@pytest.mark.parametrize(
    ("changes", "complete", "failed", "words"),
    [
        ({"scanning": True}, "False Scanning", "False Scanning", "unfinished"),
        ({"waiting_for": ["pipe a has no reader"]}, "False Waiting", "False Waiting", "pipe a has no reader"),
        ({"state": "complete", "matched": 2, "failed": 1}, "True Completed", "False Completed", "1 failed"),
        ({"state": "complete", "notes": ["Try **x."]}, "True NoMatches", "False NoMatches", "Try **x."),
        (
            {"state": "failed", "error": "/ann is missing."},
            "False ScanFailed",
            "True ScanFailed",
            "/ann is missing.",
        ),
    ],
)
def test_a_batchs_conditions_say_why_and_its_events_name_no_file(changes, complete, failed, words):
    status = batch_status(**changes)

    assert (verdicts(status)["Complete"], verdicts(status)["Failed"]) == (complete, failed)
    assert words in status["conditions"][0]["message"]
    assert [words in cause.message for _, cause in reports.events(None, status)] == [False]


def test_the_store_never_goes_back_in_time():
    store = Store(lambda *_: None)

    store.put(DATA_WORKERS, versioned("a", 10))
    store.put(DATA_WORKERS, versioned("a", 9))
    assert store.objects[DATA_WORKERS]["a"]["metadata"]["resourceVersion"] == "10"
    store.remove(DATA_WORKERS, versioned("a", 12))
    store.put(DATA_WORKERS, versioned("a", 11))
    assert not store.objects[DATA_WORKERS]
    store.put(DATA_WORKERS, versioned("a", 13))
    store.remove(DATA_WORKERS, versioned("a", 12))
    assert "a" in store.objects[DATA_WORKERS]


def test_the_store_keeps_only_the_warnings_about_volumes():
    store = Store(lambda *_: None)

    for reason in ("FailedAttachVolume", "Unhealthy", "FailedMount"):
        store.put(EVENTS, warning(reason))

    assert list(store.objects[EVENTS]) == ["p1.FailedAttachVolume", "p1.FailedMount"]


def test_a_list_reveals_missed_deletions_and_spares_what_came_meanwhile():
    heard = []
    store = Store(lambda kind, name: heard.append((kind, name)))
    store.put(PODS, versioned("gone", 1, **{WORKER.label: "a"}))

    marked = store.mark(PODS)
    store.put(PODS, versioned("newer", 5, **{WORKER.label: "a"}))
    store.replace(PODS, marked, [])

    assert [pod["metadata"]["name"] for pod in store.workload(WORKER, "a").pods] == ["newer"]
    assert heard == [(DATA_WORKERS, "a")] * 3
