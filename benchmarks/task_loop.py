"""No-op tasks over real NATS, each stored durably with a property and a change; then an idle pod."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import backlog
from benchmarks.contest import compare, cpu_seconds, families
from benchmarks.peers import running
from support.fleet import Fleet

BASELINE = "FastStream, batched"
NO_OP = backlog.inline_worker("no-op", "work.set('size', work.element.size)")


def idle_pod(uploads: int, seconds: float) -> None:
    with tempfile.TemporaryDirectory(prefix="enrichd-bench-") as folder, Fleet(Path(folder)) as fleet:
        fleet.client.workers.declare(NO_OP.name, NO_OP.declaration())
        pod, waits = [backlog.start_pod(fleet, NO_OP)], []
        fleet.drained(NO_OP.name)
        cursor = fleet.client.feed.page(after="now").next
        for number in range(uploads + 1):
            time.sleep(0.05)
            began = time.perf_counter()
            fleet.client.files.put(f"/{number}.bin", b"%d" % number)
            page = fleet.client.feed.page(after=cursor, wait=30, action="property")
            waits.append((time.perf_counter() - began) * 1000)
            assert [change.path for change in page.items] == [f"/{number}.bin"]
            cursor = page.next
        time.sleep(1)
        before = cpu_seconds(pod)
        time.sleep(seconds)
        share = (cpu_seconds(pod) - before) / seconds
        memory = [process.memory_full_info() for process in families(pod)]
    cuts = statistics.quantiles(waits[1:], n=20, method="inclusive")
    resident, shared_once = (sum(getattr(each, kind) for each in memory) / 1e6 for kind in ("rss", "pss"))
    print("\n| When idle | |\n|---|---|")
    print(f"| Upload to stored result, as the feed shows it | p50 {cuts[9]:.1f} ms, p95 {cuts[18]:.1f} ms |")
    print(
        f"| A pod's {len(memory)} processes | RSS {resident:.0f} MB, PSS {shared_once:.0f} MB, {share:.1%} of a core |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--tasks", type=int, help="tasks to time (200,000)")
    parser.add_argument("--rounds", type=int, help="(3)")
    parser.add_argument("--postgres", action="store_true", help="also time the loop on PostgreSQL")
    parser.add_argument("--celery", action="store_true", help="also time Celery, on a fiftieth of the tasks")
    options = parser.parse_args()
    tasks = options.tasks or (20_000 if options.quick else 200_000)
    ours = partial(backlog.enrichd, busy=[NO_OP], files=tasks)
    starts = {
        "`enrichd serve` and `worker`": ours,
        BASELINE: partial(running.faststream, files=tasks),
        "`enrichd up --nats`": partial(ours, laptop=True),
    }
    if options.postgres:
        starts["enrichd on PostgreSQL (whose own CPU is not counted)"] = partial(
            ours, postgres=options.postgres
        )
    if options.celery:
        starts["Celery"] = partial(running.celery, files=tasks // 50)
    compare(starts, BASELINE, options.rounds or (1 if options.quick else 3))
    idle_pod(*((30, 3) if options.quick else (100, 10)))


if __name__ == "__main__":
    main()
