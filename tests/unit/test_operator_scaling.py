import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enrichd.resources import Scaling
from enrichd_operator.figures import total
from enrichd_operator.objects import Cause
from enrichd_operator.scaling import History, Load, Policy, decide
from support.operating import worker_status

DOWN = Cause("Down", "")
QUERIED = Policy(Scaling(prometheus={"query": "q", "target": 10}))


@pytest.mark.parametrize(
    ("current", "load", "expected"),
    [
        pytest.param(1, Load(0, 0, 1), (0, "FollowingBacklog"), id="an idle worker sleeps"),
        pytest.param(0, Load(1, 0, 0.001), (1, "FollowingBacklog"), id="one file wakes it"),
        pytest.param(
            1, Load(120, 1, 1), (4, "FollowingBacklog"), id="it jumps to what drains the backlog in time"
        ),
        pytest.param(1, Load(9000, 1, 1), (10, "AtMaximum"), id="a flood stops at the maximum"),
        pytest.param(
            1, Load(9000, 500, 0.001), (1, "FollowingBacklog"), id="many cheap tasks need one replica"
        ),
        pytest.param(1, Load(3, 1, 600), (3, "FollowingBacklog"), id="no more replicas than tasks"),
        pytest.param(5, Load(4, 4, 0.1), (4, "FollowingBacklog"), id="never below the work in flight"),
        pytest.param(
            1, Load(9000, 1, None, 1), (1, "FollowingBacklog"), id="an unmeasured worker is not guessed at"
        ),
        pytest.param(
            1, Load(50, 1, None, 3), (5, "FollowingBacklog"), id="a long first task counts before it ends"
        ),
        pytest.param(1, Load(900, 1, 0.01, 5), (1, "FollowingBacklog"), id="one slow file is no trend"),
        pytest.param(1, Load(5, 1, 0.01, 60), (5, "FollowingBacklog"), id="tasks that turn slow are noticed"),
        pytest.param(4, DOWN, (4, "Down"), id="an outage changes nothing"),
        pytest.param(0, DOWN, (0, "Down"), id="an outage wakes nobody"),
    ],
)
def test_the_backlog_sets_the_count(current, load, expected):
    decision = decide(Policy(), current=current, load=load)

    assert (decision.replicas, decision.cause.reason) == expected


@pytest.mark.parametrize(
    ("policy", "options", "expected"),
    [
        pytest.param(Policy(concurrency=4), {}, (1, "FollowingBacklog"), id="concurrency divides the need"),
        pytest.param(Policy(Scaling(min_replicas=6)), {}, (6, "FollowingBacklog"), id="the minimum"),
        pytest.param(
            Policy(fixed=20), {"load": DOWN}, (20, "FixedReplicas"), id="spec.replicas needs no figures"
        ),
        pytest.param(Policy(fixed=2, suspend=True), {}, (0, "Suspended"), id="suspending beats all"),
        pytest.param(Policy(fixed=0), {"registered": False}, (1, "Registering"), id="one pod registers"),
        pytest.param(QUERIED, {"query": 71}, (8, "FollowingQuery"), id="a query asks for more"),
        pytest.param(QUERIED, {"query": -5}, (4, "FollowingBacklog"), id="a query cannot starve the backlog"),
        pytest.param(QUERIED, {"query": float("inf")}, (10, "AtMaximum"), id="an infinite value"),
        pytest.param(QUERIED, {"query": DOWN, "current": 7}, (7, "Down"), id="no fall without Prometheus"),
    ],
)
def test_the_spec_bends_the_count(policy, options, expected):
    decision = decide(policy, **{"current": 2, "load": Load(120, 2, 1)} | options)

    assert (decision.replicas, decision.cause.reason) == expected


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    current=st.integers(0, 30),
    running=st.integers(0, 50),
    waiting=st.integers(0, 10**9),
    seconds=st.none() | st.floats(0, 1e6),
    concurrency=st.integers(1, 8),
)
def test_the_count_is_bounded_serves_all_work_and_rises_with_it(
    current, running, waiting, seconds, concurrency
):
    def count(more):
        load = Load(running + waiting + more, running, seconds)
        return decide(Policy(concurrency=concurrency), current=current, load=load).replicas

    assert 0 <= count(0) <= count(100) <= 10
    assert (count(0) > 0) == (running + waiting > 0)
    assert count(0) * concurrency >= min(running, min(current, 10) * concurrency)


def follow(steps, *, current, policy=None):
    """The replicas after each (time, backlog) of ten-minute tasks."""
    history, counts, policy = History(), [], policy or Policy()
    for now, backlog in steps:
        load = DOWN if backlog is None else Load(backlog, 0, 600)
        current = history.steadied(
            decide(policy, current=current, load=load), policy, current=current, now=now
        )
        counts.append(current)
    return counts


def test_the_count_rises_at_once_and_falls_only_after_idle_seconds():
    assert follow([(0, 8), (1, 3), (100, 0), (120, 0), (122, 0), (221, 0)], current=0) == [8, 8, 8, 8, 3, 0]


def test_a_restart_or_an_outage_starts_the_wait_again():
    assert follow([(0, 0), (119, 0), (121, 0)], current=5) == [5, 5, 0]
    assert follow([(0, 5), (500, None), (501, 0), (622, 0)], current=0) == [5, 5, 5, 0]


def test_a_lowered_maximum_does_not_wait():
    assert follow([(0, 0)], current=9, policy=Policy(Scaling(max_replicas=2))) == [2]


def test_delayed_retries_are_no_load_and_silence_ends_with_any_outcome():
    history = History()

    assert history.load(worker_status(backlog=5, delayed=5), 0) == Load(0, 0, None)
    assert history.load(worker_status(backlog=5, running=1), 10).silent_seconds == 0
    assert history.load(worker_status(backlog=5, running=1), 17).silent_seconds == 7
    assert history.load(worker_status(backlog=4, running=1, failed=1), 18).silent_seconds == 0
    assert history.load(worker_status(backlog=4, running=None), 19).reason == "QueueUnreachable"


@pytest.mark.parametrize(
    ("kind", "result", "expected"),
    [
        ("vector", [{"value": [0, "2"]}, {"value": [0, "3.5"]}], 5.5),
        ("scalar", [0, "7"], 7),
        ("vector", [], "QueryFailed"),
        ("vector", [{"value": [0, "NaN"]}], "QueryFailed"),
        ("matrix", [], "QueryFailed"),
    ],
)
def test_a_query_with_no_number_is_unknown_and_not_zero(kind, result, expected):
    value = total({"status": "success", "data": {"resultType": kind, "result": result}})

    assert getattr(value, "reason", value) == expected
