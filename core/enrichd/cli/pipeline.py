"""Commands for whoever runs the pipeline: status, failures and reprocess."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from enrichd.cli import wording
from enrichd.cli.completion import catalog_paths, worker_names
from enrichd.cli.connection import Target, client_options
from enrichd.cli.lists import list_options, print_list
from enrichd.cli.terminal import Look, Styled, Table, heading, say, say_json, say_lines, style, tell
from enrichd.errors import NotFound

if TYPE_CHECKING:
    from enrichd.client import Client
    from enrichd.wire.control import BatchStatus, TaskStatus, WorkerStatus
    from enrichd.wire.search import Summary

_BATCH_LOOKS: dict[str, Look] = {"complete": "good", "failed": "bad", "running": "notable"}


@click.command()
@client_options
def status(target: Target, as_json: bool) -> None:
    """Show the totals, and how workers and batches are doing.

    \b
    Examples:
      enrichd status
      enrichd status --json
    """
    from enrichd.wire.control import scanner_name

    with target.connect() as client:
        summary, workers, batches = client.elements.summary(), client.workers.list(), client.batches.list()
    if as_json:
        say_json({"summary": summary, "workers": workers, "batches": batches})
        return
    place = f"{target.data} (no server is running)" if target.embedded else client.url
    Table().add([[style("Catalog", "strong"), place], *holdings(summary)])
    scanners = {scanner_name(batch.id) for batch in batches}
    if shown := [worker for worker in workers if worker.name not in scanners or worker.problem]:
        say()
        table = Table("worker", "state", ">backlog", ">done", ">skipped", ">failed", ">each task", ">oldest")
        table.add(_worker_row(worker, running=not target.embedded) for worker in shown)
    if batches:
        say()
        print_batches(batches)
    notes = [f"{worker.name}: {worker.problem.message}" for worker in workers if worker.problem]
    notes += [f"{batch.id}: {note}" for batch in batches for note in batch_notes(batch)]
    if failed := sum(worker.failed for worker in workers):
        notes.append(f"{wording.count(failed, 'task')} failed. `enrichd failures` says why.")
    if target.embedded and (backlog := sum(worker.backlog for worker in workers)):
        notes.append(f"`enrichd run` or `enrichd up` takes up the {wording.count(backlog, 'waiting task')}.")
    if notes:
        heading("Notes")
        say_lines("\n".join(notes))


def holdings(summary: Summary) -> list[list[str]]:
    rows = {
        "Files": f"{summary.originals:,} ({wording.size(summary.bytes)})",
        "Types": wording.tally({wording.mime_type(kind): n for kind, n in summary.by_type.items()}, most=4),
        "Derived": wording.tally(summary.by_dtype, most=12),
    }
    return [[style(name, "strong"), text] for name, text in rows.items() if text]


def _worker_row(worker: WorkerStatus, *, running: bool) -> list[object]:
    return [
        worker.name,
        _state(worker, running),
        f"{worker.backlog:,}",
        f"{worker.done:,}",
        f"{worker.skipped:,}",
        style(f"{worker.failed:,}", "bad") if worker.failed else 0,
        wording.duration(worker.task_seconds) if worker.task_seconds is not None else "-",
        wording.duration(worker.oldest_seconds) if worker.backlog else "-",
    ]


def _state(worker: WorkerStatus, running: bool) -> Styled:
    if worker.problem:
        return style(worker.problem.reason, "bad")
    if worker.suspended:
        return style("suspended", "notable")
    if not running:
        return style("stopped", "faint")
    if not worker.ready:
        return style("starting", "notable")
    return style("working" if worker.backlog or worker.backfilling else "idle", "good")


def print_batches(batches: list[BatchStatus]) -> None:
    counts = ("matched", "ingested", "unchanged", "missing", "skipped", "failed", "pending")
    Table("batch", "state", *(f">{name}" for name in counts), "into").add(
        [it.id, style(it.state, _BATCH_LOOKS[it.state]), *(f"{getattr(it, n):,}" for n in counts), it.into]
        for it in batches
    )


def batch_notes(batch: BatchStatus) -> list[str]:
    notes = [*filter(None, [batch.error]), *batch.notes]
    if batch.waiting_for:
        notes.append(f"Waiting for {'; '.join(batch.waiting_for)}")
    if batch.problems:
        notes.append(f"Some files were not taken. `enrichd failures --batch {batch.id}` lists them.")
    return notes


@click.command()
@click.option("-w", "--worker", metavar="NAME", shell_complete=worker_names, help="Only this worker's tasks.")
@click.option(
    "--traceback", "tracebacks", is_flag=True, help="Also print where in the worker's code each failed."
)
@click.option("--batch", metavar="ID", help="List instead the files that this batch's scan could not take.")
@list_options()
@client_options
def failures(target: Target, worker: str | None, tracebacks: bool, batch: str | None, **listing: Any) -> None:
    """List the tasks that failed, and why.

    \b
    Examples:
      enrichd failures
      enrichd failures --worker text-extractor --traceback
    """
    with target.connect() as client:
        if batch:
            table = Table("kind", "path", "reason")
            print_list(
                client.batches.problems(batch),
                lambda problems: table.add((it.kind, it.path, it.reason) for it in problems),
                empty="The scan took every file that matched.",
                **listing,
            )
            return
        table = Table("worker", "path", "error")
        print_list(
            client.tasks.list(state="failed", worker=_known(client, worker)),
            _print_tracebacks if tracebacks else lambda tasks: table.add(map(failure_row, tasks)),
            empty="No task has failed.",
            **listing,
        )


def failure_row(task: TaskStatus) -> list[str]:
    return [
        task.worker,
        task.path or task.oid or "-",
        wording.clipped(" ".join((task.error or "").split()), 300),
    ]


def _print_tracebacks(tasks: list[TaskStatus]) -> None:
    for task in tasks:
        about = f"  {task.worker}, {wording.count(task.attempts, 'attempt')}"
        say(style(task.path or task.oid or task.id, "strong"), style(about, "faint"))
        say_lines(task.traceback or task.error or "")


def _known(client: Client, worker: str | None) -> str | None:
    """A misspelt name must not pass for a worker with nothing to report. A removed one keeps its history."""
    if worker and not client.tasks.list(worker=worker).page(limit=1).items:
        names = [it.name for it in client.workers.list()]
        if worker not in names:
            remedy = wording.nearest(worker, names) or "`enrichd status` lists them."
            raise NotFound(f"The catalog has no worker named {worker}. {remedy}")
    return worker


@click.command()
@click.argument("path", required=False, shell_complete=catalog_paths)
@click.option("--path", "path_option", hidden=True)
@click.option("-w", "--worker", metavar="NAME", shell_complete=worker_names, help="Only this worker's tasks.")
@click.option("--failed", is_flag=True, help="Only tasks that failed.")
@click.option("--outdated", is_flag=True, help="Only tasks done with other code or config.")
@click.option("--all", "everything", is_flag=True, help="Every task that has ended.")
@click.option("--dry-run", is_flag=True, help="Count the tasks and queue none.")
@client_options
def reprocess(
    target: Target,
    path: str | None,
    path_option: str | None,
    worker: str | None,
    failed: bool,
    outdated: bool,
    everything: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Run tasks again.

    PATH is a file, a folder or a glob, and each option narrows the choice. A worker with side effects, such
    as a webhook, runs again only if --worker names it.

    \b
    Examples:
      enrichd reprocess --failed
      enrichd reprocess /inbox --worker text-extractor --dry-run
    """
    from enrichd.cli.arguments import catalog_path
    from enrichd.wire.control import Reprocess

    path = path or path_option
    if not (path or worker or failed or outdated or everything or dry_run):
        raise click.UsageError("Choose the tasks: PATH, --worker, --failed, --outdated or --all.")
    path = catalog_path(path) if path and not path.startswith(("**", "{")) else path
    path = path or (None if worker or failed or outdated else "/")
    with target.connect() as client:
        queued = client.tasks.reprocess(
            Reprocess(
                worker=_known(client, worker), path=path, failed=failed, outdated=outdated, dry_run=dry_run
            )
        )
    if as_json:
        say_json(queued)
    else:
        detail = f": {wording.tally(queued.by_worker, most=20)}" if queued.tasks else ""
        say(f"{'Would queue' if dry_run else 'Queued'} {wording.count(queued.tasks, 'task')}{detail}.")
    if target.embedded and queued.tasks and not dry_run:
        tell("No workers are running. Start `enrichd run` or `enrichd up` again, with the same workers.")
