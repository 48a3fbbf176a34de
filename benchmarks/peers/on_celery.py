"""Celery on Redis, with late acks and no result backend. It has no batches, so it commits each task."""

import os
import sys

from celery import Celery

from benchmarks.peers.store import STAGES, Task, commit, first_task

app = Celery(broker=os.environ["PEER_URL"])
app.conf.update(
    task_acks_late=True,
    task_ignore_result=True,
    worker_prefetch_multiplier=256,
    worker_disable_rate_limits=True,
    worker_enable_remote_control=False,
)


@app.task(name="work")
def work(stage: int, task: dict) -> None:
    ((_, result),) = commit(stage, [Task.model_validate(task)])
    work.apply_async((stage + 1, result.model_dump()), queue="celery" if stage + 1 < STAGES else "results")


if __name__ == "__main__":
    for number in range(int(sys.argv[1])):
        work.delay(0, first_task(number).model_dump())
    app.worker_main(
        [
            "worker",
            "-P",
            "solo",
            "-l",
            "WARNING",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )
