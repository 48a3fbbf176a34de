"""Times systems that drain a full queue, in interleaved rounds, so that noise falls on all of them alike."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
PARTS = ("catalog", "workers", "broker")
_STALL_SECONDS = 300


@dataclass(frozen=True)
class Contender:
    """A system at work. `done` counts the tasks whose results are stored."""

    done: Callable[[], int]
    tasks: int
    processes: Mapping[str, list[int]]


Start = Callable[[Path], AbstractContextManager[Contender]]


def families(pids: Iterable[int]) -> list[psutil.Process]:
    return [
        each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True))
    ]


def cpu_seconds(pids: Iterable[int]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in families(pids))


def compare(starts: Mapping[str, Start], baseline: str, rounds: int) -> None:
    """Prints the medians. The rate's ratio is taken within each round."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in starts}
    for _ in range(rounds):
        for name, start in starts.items():
            with (
                tempfile.TemporaryDirectory(prefix="enrichd-bench-") as folder,
                start(Path(folder)) as contender,
            ):
                runs[name].append(_measure(contender))
    print(f"| | tasks/s (range) | times {baseline} | CPU µs/task | {' | '.join(PARTS)} |")
    print("|---" * (4 + len(PARTS)) + "|")
    for name, own in runs.items():
        rates = [run["rate"] for run in own]
        ratio = statistics.median(
            rate / other["rate"] for rate, other in zip(rates, runs[baseline], strict=True)
        )
        cpu = {part: statistics.median(run[part] for run in own) for part in PARTS if part in own[0]}
        print(
            f"| {name} | {statistics.median(rates):,.0f} ({min(rates):,.0f}-{max(rates):,.0f}) | {ratio:.2f} "
            f"| {sum(cpu.values()):.0f} | {' | '.join(f'{cpu[part]:.0f}' if part in cpu else '' for part in PARTS)} |"
        )


def _measure(contender: Contender) -> dict[str, float]:
    """Covers the span from 10% to 90% done, which leaves out start-up and the tail."""
    marks = []
    for share in (0.1, 0.9):
        seen, moved = -1, 0.0
        while (done := contender.done()) < contender.tasks * share:
            if done > seen:
                seen, moved = done, time.monotonic()
            elif time.monotonic() - moved > _STALL_SECONDS:
                raise SystemExit(f"Stalled at {done} of {contender.tasks} tasks.")
            time.sleep(0.1)
        marks.append(
            (done, time.monotonic(), {part: cpu_seconds(pids) for part, pids in contender.processes.items()})
        )
    (first, began, before), (last, ended, after) = marks
    if last == first:
        raise SystemExit("It ended too quickly to measure. Ask for more tasks.")
    return {"rate": (last - first) / (ended - began)} | {
        part: (after[part] - before[part]) / (last - first) * 1e6 for part in after
    }
