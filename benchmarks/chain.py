"""Three stages over real NATS, each of which reads a small file and durably stores one derived from it."""

import argparse
from functools import partial

from benchmarks import backlog
from benchmarks.contest import compare
from benchmarks.peers import running

BASELINE = "FastStream, batched"
STAGES = [
    backlog.inline_worker(
        name, f"work.derive({name!r}, work.bytes() + b'.', mime_type='image/png')", **handles
    )
    for name, handles in {
        "first": {"origin": "Original"},
        "second": {"dtypes": ["first"]},
        "third": {"dtypes": ["second"]},
    }.items()
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--files", type=int, help="files to send down the chain (40,000)")
    parser.add_argument("--rounds", type=int, help="(3)")
    parser.add_argument("--celery", action="store_true", help="also time Celery, on a fortieth of the files")
    options = parser.parse_args()
    files = options.files or (6000 if options.quick else 40_000)
    ours = partial(backlog.enrichd, busy=STAGES, files=files)
    starts = {
        "`enrichd serve` and three `worker`s": ours,
        BASELINE: partial(running.faststream, files=files, stages=len(STAGES)),
        "`enrichd up --nats`": partial(ours, laptop=True),
    }
    if options.celery:
        starts["Celery"] = partial(running.celery, files=files // 40, stages=len(STAGES))
    compare(starts, BASELINE, options.rounds or (1 if options.quick else 3))


if __name__ == "__main__":
    main()
