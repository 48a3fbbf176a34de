"""The task loop at the head of a queue ten times as long, with 20 workers registered."""

import argparse
from functools import partial

from benchmarks import backlog
from benchmarks.contest import compare
from benchmarks.task_loop import NO_OP

OTHERS = [
    backlog.inline_worker(f"other-{number}", "pass", mimeTypes=[f"video/x-{number}"]) for number in range(19)
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    tasks = 20_000 if options.quick else 200_000
    shallow = partial(backlog.enrichd, busy=[NO_OP], files=tasks)
    starts = {
        (baseline := f"{tasks:,} queued"): shallow,
        f"{10 * tasks:,} queued, 20 workers": partial(shallow, backlog=10 * tasks, others=OTHERS),
    }
    compare(starts, baseline, options.rounds)


if __name__ == "__main__":
    main()
