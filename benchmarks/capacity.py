"""Many worker connections against one catalog, which is kept saturated: its throughput and memory over time.

Each connection speaks the workers' protocol as a pod does, with its own sockets to NATS and to the catalog, but
runs no code: it pulls tasks, commits a property for each, acks, and sends a pulse each second. New files are
scanned in all the while, so the database grows as it would.
"""

import argparse
import asyncio
import hashlib
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import msgspec
import psutil
import uvloop

from enrichd.queue import work_channel
from enrichd.queue.nats import NatsQueue, NatsSettings
from enrichd.runtime.http_link import HttpLink
from enrichd.wire.control import BatchDeclaration, scanner_name
from enrichd.wire.scans import Copied, Found, ScanStep
from enrichd.wire.tasks import Commit, Content, Outcome, Pulse, Registration, Task
from support.fleet import WORKER_TOKEN, Fleet
from support.postgres import Postgres

WORKERS = [f"worker-{number}" for number in range(10)]
SCANNER = scanner_name("source")
FILES_A_STEP, BACKLOG_FILES = 250, 3000
TASKS = msgspec.json.Decoder(Task)


class Load:
    def __init__(self, fleet: Fleet, per_commit: int) -> None:
        self.fleet, self.per_commit = fleet, per_commit
        self.files = self.committed = 0
        self.waits: list[float] = []
        self.reads: list[float] = []
        self.active: set[int] = set()

    async def replica(self, number: int, queue: NatsQueue) -> None:
        worker, link = WORKERS[number % len(WORKERS)], HttpLink(self.fleet.url, WORKER_TOKEN)

        async def pulse() -> None:
            await asyncio.sleep(number % 100 / 100)
            while True:
                began = time.perf_counter()
                await asyncio.to_thread(link.pulse, worker, Pulse("r1"))
                self.reads.append(time.perf_counter() - began)
                await asyncio.sleep(1)

        async with asyncio.TaskGroup() as group:
            group.create_task(pulse())
            while True:
                if not (deliveries := await queue.pull(work_channel(worker, "bulk"), self.per_commit)):
                    await asyncio.sleep(0.25)
                    continue
                tasks = [TASKS.decode(delivery.data) for delivery in deliveries]
                outcomes = [Outcome(task.id, task.run, properties={"element": {worker: 1}}) for task in tasks]
                began = time.perf_counter()
                commit = asyncio.create_task(asyncio.to_thread(link.commit, worker, Commit("r1", outcomes)))
                while not (await asyncio.wait([commit], timeout=2))[0]:
                    await queue.keep(deliveries)
                await commit
                self.waits.append(time.perf_counter() - began)
                await queue.ack(deliveries)
                self.committed += len(tasks)
                self.active.add(number)

    async def scanner(self, queue: NatsQueue) -> None:
        link = HttpLink(self.fleet.url, WORKER_TOKEN)
        while not (deliveries := await queue.pull(work_channel(SCANNER, "bulk"), 1)):
            await asyncio.sleep(0.05)
        task = TASKS.decode(deliveries[0].data)
        while True:
            while self.files - self.committed / len(WORKERS) > BACKLOG_FILES:
                await asyncio.sleep(0.05)
            copied = [new_file(number) for number in range(self.files, self.files + FILES_A_STEP)]
            await asyncio.to_thread(link.scan, SCANNER, ScanStep(task.id, task.run, copied=copied))
            self.files += FILES_A_STEP

    async def watch(self, seconds: float, periods: int) -> None:
        """The tasks are the catalog's own count, so a repeated one adds nothing."""
        catalog = psutil.Process(self.fleet.catalog.pid)

        async def reading() -> tuple[float, int, float]:
            workers = await asyncio.to_thread(self.fleet.client.workers.list)
            return time.perf_counter(), sum(worker.done for worker in workers), sum(catalog.cpu_times()[:2])

        print("| Until (s) | Connections that committed | Tasks/s | Commits/s | Commit p50, p99 (s) ", end="")
        print("| Pulse p50, p99 (s) | Files | Catalog CPU | Catalog RSS (MB) |", "|---:" * 9 + "|", sep="\n")
        await asyncio.sleep(min(10, seconds / 4))  # Until every connection has joined.
        first = before = await reading()
        for period in range(1, periods + 1):
            self.waits, self.reads, self.active = [], [], set()
            await asyncio.sleep(first[0] + seconds * period / periods - time.perf_counter())
            now = await reading()
            span, tasks, cpu = (later - earlier for later, earlier in zip(now, before, strict=True))
            print(
                f"| {now[0] - first[0]:.0f} | {len(self.active)} | {tasks / span:,.0f} | {len(self.waits) / span:.0f} "
                f"| {spread(self.waits)} | {spread(self.reads)} | {self.files:,} | {cpu / span:.0%} "
                f"| {catalog.memory_info().rss / 1e6:.0f} |",
                flush=True,
            )
            before = now


def spread(seconds: list[float]) -> str:
    if len(seconds) < 2:
        return "too few"
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return f"{cuts[49]:.2f}, {cuts[98]:.2f}"


def new_file(number: int) -> Copied:
    data = b"The content of file %d" % number
    found = Found(f"{number // 1000}/{number}.bin", len(data), 0)
    return Copied(found, Content(len(data), hashlib.sha256(data).hexdigest(), data))


async def measure(fleet: Fleet, connections: int, per_commit: int, seconds: float, periods: int) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * connections + 4))
    link, load = HttpLink(fleet.url, WORKER_TOKEN), Load(fleet, per_commit)
    for worker in WORKERS:
        fleet.declare(worker)
        link.register(worker, Registration("r1", {}))
    fleet.client.batches.declare(
        "source", BatchDeclaration("**", source="/source", into="/source", revision="r1")
    )
    link.register(SCANNER, Registration("r1", {"kinds": []}))
    settings = NatsSettings(fleet.nats.url, user="worker", password="two")
    async with AsyncExitStack() as stack:
        queues = [await NatsQueue.connect(settings, worker=True) for _ in range(connections + 1)]
        for queue in queues:
            stack.push_async_callback(queue.close)
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(load.scanner(queues.pop()))]
            while load.files < BACKLOG_FILES:
                await asyncio.sleep(0.1)
            running += [group.create_task(load.replica(*each)) for each in enumerate(queues)]
            await load.watch(seconds, periods)
            for job in running:
                job.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 seconds")
    parser.add_argument("--seconds", type=float, default=90, help="such as 600 (default: 90)")
    parser.add_argument("--connections", type=int, default=200)
    parser.add_argument("--per-commit", type=int, default=50, help="tasks; 1 is how slow workers commit")
    parser.add_argument("--postgres", action="store_true", help="on a PostgreSQL server that it starts")
    options = parser.parse_args()
    seconds = 20 if options.quick else options.seconds
    print(
        f"{options.connections} connections of {len(WORKERS)} workers, up to {options.per_commit} tasks a commit, "
        f"on {'PostgreSQL' if options.postgres else 'SQLite'}. All of it shares {psutil.cpu_count()} cores.\n"
    )
    with tempfile.TemporaryDirectory(prefix="enrichd-bench-") as folder, ExitStack() as stack:
        url = stack.enter_context(Postgres(fsync="on")).new_database() if options.postgres else ""
        fleet = stack.enter_context(Fleet(Path(folder), ENRICHD_DATABASE_URL=url))
        periods = max(2, min(10, int(seconds // 15)))
        uvloop.run(measure(fleet, options.connections, options.per_commit, seconds, periods))


if __name__ == "__main__":
    main()
