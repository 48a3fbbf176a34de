"""What the operator's benchmarks share: a throw-away cluster, and a stopwatch."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from support.cluster import ROOT, Cluster, Namespace
from support.processes import eventually


@contextmanager
def namespace(module: str, *, node: bool) -> Iterator[Namespace]:
    """Runs the benchmark again inside a new cluster, unless it is in one already."""
    if "E2E_IMAGE" not in os.environ:
        launcher = str(ROOT / "tools/cluster/with-cluster")
        options = [] if node else ["--no-node"]
        os.execv(launcher, [launcher, *options, sys.executable, "-m", module, *sys.argv[1:]])
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder)) as cluster,
        Namespace(cluster, "bench") as made,
    ):
        yield made


def seconds_until(condition: Callable[[], object], since: float) -> float:
    eventually(condition, 300, every=0.02)
    return time.monotonic() - since
