"""Every change of a task's state goes through here, which keeps the tallies exact."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from enrichd.catalog.storage.rows import TICKS_PER_SECOND, TaskRow, tasks_where
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.names import storable

MAX_HOPS = 16
STATES = ("pending", "delayed", "done", "skipped", "failed")
UNFINISHED = ("pending", "delayed")

# Triggers. The last three are followed by a name or an id.
CONTENT, SCAN, PROPERTY, DELETED, PIPE = "content", "scan", "property:", "deleted:", "pipe:"
_PASSING = SCAN, DELETED
NO_ELEMENT = 0
INDEXER = "_index"  # The catalog itself, which indexes long texts a slice at a time.

_LONGEST_ERROR, _LONGEST_TRACEBACK = 2000, 16000
_ENDLESS_CHAIN = (
    f"The chain of causes reached {MAX_HOPS} hops, so workers probably set each other off in a circle. "
    "Narrow their `handles`."
)
_INSERT = (
    "INSERT INTO tasks (id, oid, worker, trigger, run, caused, state, lane, batch, hops, payload, error, due) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)
_UPDATE = (
    "UPDATE tasks SET worker = ?, run = ?, caused = ?, state = ?, lane = ?, batch = ?, hops = ?, attempts = ?, "
    "payload = ?, error = ?, due = ?, traceback = NULL, epoch = NULL, sequence = NULL WHERE id = ?"
)


def want(
    tx: Transaction, oid: int, worker: str, trigger: str, cause: Cause, payload: str | None = None
) -> None:
    """Queues the task for this element, worker and trigger, or queues it again, when the transaction ends."""
    tx.wanted[oid, worker, trigger] = cause, payload


def add(
    tx: Transaction, oid: int, worker: str, trigger: str, cause: Cause, payload: str | None, delay: float = 0
) -> None:
    """Queues a task that is known to be new."""
    tick = tx.tick()
    state, error = (
        ("failed", _ENDLESS_CHAIN) if cause.hops >= MAX_HOPS else ("delayed" if delay else "pending", None)
    )
    due = _after(tx, delay) if delay else None
    tx.sql.later(
        _INSERT,
        (
            tick,
            oid,
            worker,
            trigger,
            tick,
            tick,
            state,
            cause.lane,
            cause.batch,
            cause.hops,
            payload,
            error,
            due,
        ),
    )
    tx.tally[cause.batch, worker, state] += 1


def queue_wanted(tx: Transaction) -> None:
    wanted = {key: value for key, value in tx.wanted.items() if key[0] not in tx.removed}
    tx.wanted = {}
    older = {oid for oid, _, _ in wanted} - tx.created
    existing = (
        {_identity(t.oid, t.worker, t.trigger): t for t in tasks_where(tx.sql, "oid IN ?", older)}
        if older
        else {}
    )
    for (oid, worker, trigger), (cause, payload) in wanted.items():
        task = existing.get(_identity(oid, worker, trigger)) if oid in older else None
        if task is None:
            add(tx, oid, worker, trigger, cause, payload)
        elif not (trigger.startswith(PIPE) and payload == task.payload):
            task.payload, task.caused = payload, tx.tick()
            again(tx, task, cause, worker=worker)


def _identity(oid: int, worker: str, trigger: str) -> tuple[int, str, str]:
    return oid, "" if trigger.startswith(PIPE) else worker, trigger  # A pipe's reader can change.


def again(tx: Transaction, task: TaskRow, cause: Cause | None = None, *, worker: str | None = None) -> None:
    """Queues a new run, which fences out any earlier one. With a cause, its attempts start over."""
    tx.tally[task.batch, task.worker, task.state] -= 1
    if cause:
        # A batch still waits for its unfinished task when a person's change queues that task again.
        task.batch = cause.batch or (task.batch if task.state in UNFINISHED else 0)
        task.lane, task.hops, task.attempts = cause.lane, cause.hops, 0
    task.worker, task.run = worker or task.worker, tx.tick()
    task.state, error = ("failed", _ENDLESS_CHAIN) if task.hops >= MAX_HOPS else ("pending", None)
    tx.tally[task.batch, task.worker, task.state] += 1
    tx.sql.later(
        _UPDATE,
        (
            *(task.worker, task.run, task.caused, task.state, task.lane, task.batch, task.hops),
            *(task.attempts, task.payload, error, None, task.id),
        ),
    )


def is_passing(task: TaskRow) -> bool:
    """Whether the task says nothing about an element's state, and so leaves no row when it ends well."""
    return task.trigger.startswith(_PASSING) or task.worker == INDEXER


def finish(
    tx: Transaction, ended: Sequence[TaskRow], state: str, version: str | None, *, wrote: bool
) -> None:
    """Ends tasks as done or skipped."""
    _count(tx, ended, state)
    passing = [task.id for task in ended if is_passing(task)]
    if passing:
        tx.sql.run("DELETE FROM tasks WHERE id IN ?", passing)
    if len(passing) < len(ended):
        tx.sql.run(
            "UPDATE tasks SET state = ?, version = ?, wrote = ?, error = NULL, traceback = NULL WHERE id IN ?",
            *(state, version, int(wrote), [task.id for task in ended]),
        )


def halt(
    tx: Transaction, task: TaskRow, state: str, error: str, traceback: str | None = None, delay: float = 0
) -> None:
    """Leaves a task failed or delayed, with the reason. Its earlier outputs stay."""
    _count(tx, [task], state)
    tx.sql.run(
        "UPDATE tasks SET state = ?, attempts = ?, error = ?, traceback = ?, due = ?, version = NULL WHERE id = ?",
        *(state, task.attempts, storable(error[:_LONGEST_ERROR])),
        *(traceback and storable(traceback[-_LONGEST_TRACEBACK:]), _after(tx, delay), task.id),
    )


def skip(tx: Transaction, task: TaskRow, reason: str) -> None:
    """Ends a task that its worker never saw. It has no version, so a later backfill counts it as missing."""
    halt(tx, task, "skipped", reason)


def drop(tx: Transaction, dropped: Sequence[TaskRow]) -> None:
    for task in dropped:
        tx.tally[task.batch, task.worker, task.state] -= 1
    if dropped:
        tx.sql.run("DELETE FROM tasks WHERE id IN ?", [task.id for task in dropped])


def _count(tx: Transaction, moved: Sequence[TaskRow], state: str) -> None:
    for (batch, worker, before), count in Counter(map(attrgetter("batch", "worker", "state"), moved)).items():
        tx.tally[batch, worker, before] -= count
        tx.tally[batch, worker, state] += count
    for task in moved:
        task.state = state


def _after(tx: Transaction, seconds: float) -> int:
    return tx.clock + int(seconds * TICKS_PER_SECOND)


def store_tallies(tx: Transaction) -> None:
    rows: dict[tuple[int, str], Counter[str]] = {}
    for (batch, worker, state), change in tx.tally.items():
        for key in {(0, worker), (batch, worker)}:
            rows.setdefault(key, Counter())[state] += change
    for (batch, worker), changes in rows.items():
        tx.sql.later(
            f"INSERT INTO tallies (batch, worker, {', '.join(STATES)}, touched) VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (batch, worker) DO UPDATE SET touched = excluded.touched, "
            + ", ".join(f"{state} = tallies.{state} + excluded.{state}" for state in STATES),
            (batch, worker, *(changes[state] for state in STATES), tx.tick()),
        )
