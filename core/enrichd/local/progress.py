"""How far an engine's work has come, and what keeps the rest from ending."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from enrichd.queue import Depth, pipe_channel
from enrichd.wire.control import BatchStatus, WorkerStatus, scanner_name


@dataclass(frozen=True)
class Progress:
    workers: list[WorkerStatus]
    batches: list[BatchStatus]
    """The batches that this engine was given."""
    blocked: list[str] = field(default_factory=list)
    """When nothing more can happen and yet work is left: a sentence for each cause."""

    @property
    def pending(self) -> int:
        return sum(worker.backlog for worker in self.workers)

    @property
    def ended(self) -> int:
        """Tasks that have ended in this catalog, in earlier runs too."""
        return sum(worker.done + worker.skipped + worker.failed for worker in self.workers)


def obstacles(progress: Progress, pipes: Mapping[str, Depth]) -> list[str]:
    """Why the work that is left cannot end. It is empty while anything can still move."""
    if any(batch.state == "running" and not batch.pending for batch in progress.batches):
        return []
    causes: list[str | None] = [_holds_up(w) for w in progress.workers if w.backlog or w.backfilling]
    for channel, depth in pipes.items():
        if depth.waiting or depth.held:
            unread = (
                f"The pipe {channel.removeprefix(pipe_channel(''))} has no reader. "
                "Add a DataWorker that names it, or use --nats and read it with a NATS client."
            )
            causes.append(None if depth.has_reader else unread)
    return [] if None in causes else list(filter(None, causes))


def _holds_up(worker: WorkerStatus) -> str | None:
    batch = worker.name.removeprefix(scanner_name(""))
    name = f"The worker {worker.name}" if batch == worker.name else f"The batch {batch}"
    if worker.backfilling:
        return None
    if worker.suspended:
        return f"{name} is suspended, and {worker.backlog} of its tasks wait. Remove `suspend` to run them."
    return f"{name} no longer starts. {worker.problem.message}" if worker.problem else None
