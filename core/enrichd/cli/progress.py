"""How far a run has come: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from enrichd.cli import wording
from enrichd.cli.terminal import tell
from enrichd.wire.control import BatchStatus, WorkerStatus, scanner_name

Update = Callable[[list[WorkerStatus], list[BatchStatus]], None]

_LOG_EVERY_SECONDS = 30


class Tally:
    """Counts the tasks that have ended since the run began."""

    def __init__(self) -> None:
        self._ended_before: dict[str, int] = {}

    def read(self, workers: list[WorkerStatus], batches: list[BatchStatus]) -> tuple[str, int, int | None]:
        """Returns what is going on, the tasks ended, and their total once the scans have ended."""
        scanners = {scanner_name(batch.id) for batch in batches}
        workers = [worker for worker in workers if worker.name not in scanners and not worker.suspended]
        ended = 0
        for worker in workers:
            now = worker.done + worker.skipped + worker.failed
            # A task that is queued again stops counting as ended, which lowers the baseline.
            self._ended_before[worker.name] = min(self._ended_before.get(worker.name, now), now)
            ended += now - self._ended_before[worker.name]
        if any(batch.scanning for batch in batches):
            return f"Scanning, {wording.count(sum(batch.matched for batch in batches), 'file')}", ended, None
        busiest = max(workers, key=lambda it: it.backlog * (it.task_seconds or 1), default=None)
        doing = busiest.name if busiest and busiest.backlog else "Finishing"
        return doing, ended, ended + sum(worker.backlog for worker in workers)


@contextmanager
def progress() -> Iterator[Update]:
    with (_bar if sys.stderr.isatty() else _log)(Tally()) as update:
        yield update


@contextmanager
def _bar(tally: Tally) -> Iterator[Update]:
    from rich import progress as parts
    from rich.console import Console

    columns = (
        parts.TextColumn("{task.description:24}", markup=False),
        parts.BarColumn(),
        parts.MofNCompleteColumn(),
        "tasks",
        parts.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with parts.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        line = bar.add_task("Starting workers", total=None)

        def update(workers: list[WorkerStatus], batches: list[BatchStatus]) -> None:
            doing, ended, total = tally.read(workers, batches)
            bar.update(line, description=doing, completed=ended, total=total or None)

        yield update


@contextmanager
def _log(tally: Tally) -> Iterator[Update]:
    logged = time.monotonic()

    def update(workers: list[WorkerStatus], batches: list[BatchStatus]) -> None:
        nonlocal logged
        doing, ended, total = tally.read(workers, batches)
        if time.monotonic() - logged > _LOG_EVERY_SECONDS:
            logged = time.monotonic()
            tell(f"{doing}: {ended:,} of {'?' if total is None else f'{total:,}'} tasks")

    yield update
