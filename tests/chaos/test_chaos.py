"""The short form of `make chaos`, and proof that its checks can fail."""

import pytest

from chaos.faults import schedule
from chaos.model import Model
from chaos.run import run


@pytest.mark.timeout(900)
def test_nothing_is_lost_doubled_stuck_or_resurrected(tmp_path):
    result = run(tmp_path, seed=10, faults=7, files=350)
    assert not result.findings, result.summary()
    assert {target for target, _ in result.faults} == {"worker", "catalog", "nats", "postgres", "s3"}
    assert result.steps.keys() == {"write", "label", "delete", "erase"}


def test_a_broken_commit_fence_is_noticed(tmp_path):
    result = run(tmp_path, seed=3, faults=0, files=200, layout="default", break_fence=True)
    assert any(kind == "stale" and "'echo': 'slow'" in what for kind, what in result.findings), (
        result.summary()
    )


def test_a_seed_fixes_the_workload_and_the_faults():
    def plan(seed):
        return Model(seed, 500, 10).rounds, schedule(seed, 50, {"worker", "nats"})

    assert plan(1) == plan(1)
    assert all(ours != theirs for ours, theirs in zip(plan(1), plan(2), strict=True))
