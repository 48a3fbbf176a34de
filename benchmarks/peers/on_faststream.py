"""FastStream on JetStream pull consumers: it commits a batch, publishes the results, and then acks."""

import asyncio
import os

import uvloop
from faststream import AckPolicy, FastStream
from faststream.nats import JStream, NatsBroker, PullSub

from benchmarks.peers.store import STAGES, Task, commit

broker = NatsBroker(os.environ["PEER_URL"], logger=None)


def subscribe(stage: int) -> None:
    @broker.subscriber(
        f"stage.{stage}",
        stream=JStream("TASKS", declare=False),
        durable=f"stage-{stage}",
        no_reply=True,
        pull_sub=PullSub(256, timeout=0.05, batch=True),
        ack_policy=AckPolicy.NACK_ON_ERROR,
    )
    async def work(tasks: list[Task]) -> None:
        await asyncio.gather(
            *(
                broker.publish(
                    result,
                    f"stage.{stage + 1}",
                    stream="TASKS",
                    headers={"Nats-Msg-Id": str(change)},
                    timeout=30,
                )
                for change, result in commit(stage, tasks)
            )
        )


if __name__ == "__main__":
    for number in range(STAGES):
        subscribe(number)
    uvloop.run(FastStream(broker, logger=None).run())
