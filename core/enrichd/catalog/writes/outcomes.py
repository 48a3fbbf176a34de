"""Stores how a worker's runs ended. Only the current run of a pending task gets past the fence."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from enrichd.catalog.routing import Member
from enrichd.catalog.storage.rows import AWAITED, Row, TaskRow, as_hex, elements_by_oid, tasks_where
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.writes import custody, derived, files, graph, notices, tasks
from enrichd.catalog.writes.properties import Edits
from enrichd.catalog.writes.transaction import Cause, Transaction
from enrichd.catalog.writes.vetting import vetted
from enrichd.wire.tasks import Commit, End, Outcome

_LONGEST_DELAY = 3600

Ended = tuple[TaskRow, Row, Outcome]


def retry_delay(attempts: int) -> float:
    """1 s, 4 s, 16 s and so on, up to five minutes."""
    return float(min(4 ** min(attempts - 1, 5), 300))


def fenced(sql: Sql, worker: str, runs: Mapping[int, int]) -> list[TaskRow]:
    """The tasks, given as id and run, whose run may still commit."""
    found = tasks_where(sql, "id IN ?", list(runs))
    return [
        task
        for task in found
        if task.run == runs[task.id] and task.state == "pending" and task.worker == worker
    ]


def store(tx: Transaction, member: Member, commit: Commit, uploads: list[str]) -> list[str]:
    """Returns the new state of each task that was current."""
    # A task that was queued again may come twice in one commit, and its later run is the one that counts.
    outcomes = {outcome.id: outcome for outcome in sorted(commit.outcomes, key=attrgetter("run"))}
    current = fenced(tx.sql, member.name, {task_id: outcome.run for task_id, outcome in outcomes.items()})
    of_deleted = {task.id for task in current if task.trigger.startswith(tasks.DELETED)}
    rows = elements_by_oid(tx.sql, [task.oid for task in current if task.id not in of_deleted])
    reserved = custody.still_reserved(tx.sql, uploads)
    finished: dict[tuple[str, bool], list[TaskRow]] = {}
    ended: list[Ended] = []
    for task in current:
        outcome = outcomes[task.id]
        row = None if task.id in of_deleted else rows.get(task.oid)
        if row and outcome.state == "done":
            outcome = vetted(outcome, row, reserved)
        if outcome.state not in ("done", "skipped"):
            _halt(tx, member, task, outcome)
            continue
        if outcome.state == "skipped" and task.wrote:
            outcome = Outcome(task.id, task.run, "skipped")
        wrote = row is not None and outcome.state == "done" and _has_outputs(outcome)
        if row and (wrote or task.wrote):
            ended.append((task, row, outcome))
        # Mentions that a person resolved outlive a run that finds none, so `wrote` is never taken back.
        finished.setdefault((outcome.state, wrote or bool(task.wrote)), []).append(task)
    for (state, wrote), group in finished.items():
        tasks.finish(tx, group, state, commit.version, wrote=wrote)
    _store_outputs(tx, ended, rows)
    release_untyped(tx, member, current, rows)
    _repeat_outdated(tx, member, commit, current)
    return [task.state for task in current]


def _halt(tx: Transaction, member: Member, task: TaskRow, outcome: Outcome) -> None:
    charged = outcome.state != "postponed"
    task.attempts = max(0, task.attempts + charged - outcome.started)
    error = outcome.error or "The worker gave no reason."
    if outcome.state == "failed" or (charged and task.attempts >= member.declaration.max_attempts):
        tasks.halt(tx, task, "failed", error, outcome.traceback)
    else:
        delay = retry_delay(task.attempts) if charged else min(max(outcome.delay, 0.1), _LONGEST_DELAY)
        tasks.halt(tx, task, "delayed", error, outcome.traceback, delay)


def _has_outputs(outcome: Outcome) -> bool:
    return bool(outcome.derived or outcome.mime_type or outcome.concept) or _has_more_than_files(outcome)


def _has_more_than_files(outcome: Outcome) -> bool:
    return bool(
        outcome.properties
        or outcome.entities
        or outcome.relationships
        or outcome.mentions
        or outcome.emissions
    )


def following(task: TaskRow) -> Cause:
    return Cause(task.lane, task.batch, task.hops + 1, task.worker)


def _store_outputs(tx: Transaction, ended: Sequence[Ended], rows: dict[int, Row]) -> None:
    edits = Edits(tx)
    made = [
        (task, row, out.derived, following(task)) for task, row, out in ended if out.derived or task.wrote
    ]
    if made:
        derived.store(tx, made, edits)
    # Types come first, as a corrected one can remove files whose outcomes are in this same commit.
    for task, row, outcome in ended:
        if (outcome.mime_type or outcome.concept) and row.oid not in tx.removed:
            files.classify(tx, row, outcome.mime_type, outcome.concept, following(task))
    for task, row, outcome in ended:
        if row.oid in tx.removed or not (task.wrote or _has_more_than_files(outcome)):
            continue
        cause = following(task)
        edits.replace(task, cause)
        for place, values in outcome.properties.items():
            edits.set(_oid_at(row, place, ()), values, cause, task)
        if task.wrote or outcome.entities or outcome.relationships or outcome.mentions:
            _store_graph(tx, task, row, outcome, edits)
        for number, emission in enumerate(outcome.emissions, 1):
            sender = f"{as_hex(task.id)}.{number}"
            notices.send(
                tx, row.oid, sender, notices.PipePayload(emission.pipe, sender, emission.message), cause
            )
    edits.apply(rows)


def _store_graph(tx: Transaction, task: TaskRow, row: Row, outcome: Outcome, edits: Edits) -> None:
    cause, makers = following(task), f"{row.makers}{task.worker},"
    entities = graph.find_or_make(
        tx, [graph.entity(e.concept, e.title) for e in outcome.entities], cause, makers
    )
    drafts = [
        graph.relationship(r.concept, _oid_at(row, r.start, entities), _oid_at(row, r.end, entities))
        for r in outcome.relationships
    ]
    named = [*entities, *graph.find_or_make(tx, drafts, cause, makers)]
    properties = [e.properties for e in outcome.entities] + [r.properties for r in outcome.relationships]
    for element, values in zip(named, properties, strict=True):
        edits.set(element.oid, values, cause, task)
    # An entity's own task must not be what keeps it alive.
    graph.claim(tx, {element.oid for element in named} - {row.oid}, task)
    graph.replace_mentions(tx, task, outcome.mentions, entities)


def _oid_at(row: Row, end: End, entities: Sequence[Row]) -> int:
    if isinstance(end, int):
        return entities[end].oid
    return row.oid if end == "element" else row.root if end == "original" else row.parent or row.oid


def release_untyped(
    tx: Transaction, member: Member, ended: Sequence[TaskRow], rows: Mapping[int, Row] | None = None
) -> None:
    """When the typing worker's task ends without a type, the file goes on with its guessed one."""
    if member.registration and member.registration.settles_type:
        over = [
            task for task in ended if task.state not in tasks.UNFINISHED and task.trigger == tasks.CONTENT
        ]
        rows = rows or elements_by_oid(tx.sql, [task.oid for task in over])
        for task in over:
            if (row := rows.get(task.oid)) and row.typing == AWAITED and row.oid not in tx.removed:
                files.classify(tx, row, row.mime_type, None, following(task))


def _repeat_outdated(tx: Transaction, member: Member, commit: Commit, current: Sequence[TaskRow]) -> None:
    """A run that an old revision ends after the new one has registered may be too late for the backfill."""
    registration = member.registration
    if registration is None or registration.revision == commit.revision or registration.side_effects:
        return
    outdated = member.declaration.backfill == "Outdated" and commit.version != registration.version
    for task in current:
        if task.trigger.startswith((tasks.CONTENT, tasks.PROPERTY)) and (task.state == "failed" or outdated):
            tasks.want(tx, task.oid, task.worker, task.trigger, Cause(task.lane, task.batch))
