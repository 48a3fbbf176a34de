"""Backup, restore and verification. They work on the catalog's storage itself, and not through its API."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from enrichd.cli import wording
from enrichd.cli.connection import data_folder, data_option, json_option
from enrichd.cli.terminal import say, say_json, style, tell
from enrichd.errors import InvalidInput

if TYPE_CHECKING:
    from enrichd.catalog.backup import Manifest, Site

_NAMED = 10


@click.command()
@click.argument("place", type=click.Path(file_okay=False))
@click.option("--update", is_flag=True, help="Replace the backup in PLACE, copying only the new blobs.")
@click.option("--erasures-only", is_flag=True, help="Keep just receipts and tombstones, for --erasures-from.")
@data_option
@json_option
def backup(place: str, update: bool, erasures_only: bool, data: Path | None, as_json: bool) -> None:
    """Copy the catalog to a folder or to S3, while it runs.

    It exits with 1 if the content of any file was already damaged, after saving all the rest.

    \b
    Examples:
      enrichd backup ~/backups/monday
      enrichd backup s3://backups/enrichd --update
    """
    from enrichd.catalog.backup import save

    with _progress("Copying") as progress:
        manifest = save(_site(data), place, update=update, erasures_only=erasures_only, progress=progress)
    if as_json:
        say_json(manifest)
    else:
        say(f"Saved {_holdings(manifest)} to {place}.")
    _end_if_damaged(manifest.damaged)


@click.command()
@click.argument("place", type=click.Path(file_okay=False))
@click.option(
    "--erasures-from",
    metavar="SOURCE",
    help="Repeat the erasures made since, from a later backup or the newer catalog's data folder or database URL.",
)
@click.option("--accept-losses", is_flag=True, help="Go on even if the backup lacks some files' content.")
@data_option
@json_option
def restore(
    place: str, erasures_from: str | None, accept_losses: bool, data: Path | None, as_json: bool
) -> None:
    """Fill an empty catalog from a backup.

    ENRICHD_DATABASE_URL and ENRICHD_BLOBS_URL choose PostgreSQL and S3, whatever the backup was made from.
    Workers with side effects come back suspended. If it is interrupted, run it again.

    \b
    Examples:
      enrichd restore ~/backups/monday --data ~/restored
      enrichd restore ~/backups/monday --erasures-from ~/backups/erasures
    """
    from enrichd.catalog import backup

    with _progress("Copying") as progress:
        restored = backup.restore(
            place, _site(data), erasures_from=erasures_from, accept_losses=accept_losses, progress=progress
        )
    if as_json:
        say_json(restored)
    else:
        say(f"Restored {_holdings(restored.backup)}.")
        if erasures_from:
            say(f"Repeated {wording.count(restored.erasures_replayed, 'later erasure')}.")
        else:
            tell("Whatever was erased after this backup is back. --erasures-from prevents that.")
        for worker in restored.suspended:
            tell(f"{worker} has side effects, and is suspended until `enrichd resume {worker}`.")
    _end_if_damaged(restored.damaged)


@click.command()
@click.argument("worker")
@click.option(
    "--skip-backlog", is_flag=True, help="Skip its waiting tasks, which may have run since the backup."
)
@data_option
@json_option
def resume(worker: str, skip_backlog: bool, data: Path | None, as_json: bool) -> None:
    """Let a worker run again after a restore.

    \b
    Example:
      enrichd resume webhook --skip-backlog
    """
    from enrichd.catalog import backup

    skipped = backup.resume(_site(data), worker, skip_backlog=skip_backlog)
    if as_json:
        say_json({"worker": worker, "skipped": skipped})
    else:
        say(f"Resumed {worker}", f", and skipped {wording.count(skipped, 'task')}." if skip_backlog else ".")


@click.command()
@click.argument("place", required=False, type=click.Path(file_okay=False))
@click.option("--hashes", is_flag=True, help="Also read all content, and compare its SHA-256.")
@data_option
@json_option
def verify(place: str | None, hashes: bool, data: Path | None, as_json: bool) -> None:
    """Check the catalog and its blobs, or a backup.

    It changes nothing, works while the catalog runs, and exits with 1 if it finds a fault.

    \b
    Examples:
      enrichd verify
      enrichd verify ~/backups/monday --hashes
    """
    from enrichd.catalog import backup

    with _progress("Checking") as progress:
        if place:
            verdict = backup.verify_backup(place, hashes=hashes, progress=progress)
        else:
            verdict = backup.verify(_site(data), hashes=hashes, progress=progress)
    if as_json:
        say_json(verdict)
    else:
        say(f"Checked {_amounts(verdict.elements, verdict.blobs, verdict.blob_bytes)}.")
        if verdict.orphans:
            say(
                f"Nothing names {wording.count(verdict.orphans, 'blob')} in the store, which costs only space."
            )
        for fault in verdict.faults:
            say(style(fault.problem, "bad"), f" ({fault.count:,}): ", _some(fault.examples, fault.count))
        say(
            "Restore a backup, or delete these files and bring them in again."
            if verdict.faults
            else "No faults."
        )
    click.get_current_context().exit(int(bool(verdict.faults)))


def _site(data: Path | None) -> Site:
    from enrichd.catalog.backup import Site

    if os.environ.get("ENRICHD_URL") and not data and not os.environ.get("ENRICHD_DATABASE_URL"):
        raise InvalidInput(
            "This command works on the catalog's storage, which ENRICHD_URL does not lead to. "
            "Run it where the catalog runs, or name the data folder with --data."
        )
    return Site.from_environment(data_folder(data))


@contextmanager
def _progress(verb: str) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TransferSpeedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), verb, FileSizeColumn(), TransferSpeedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as shown:
        task = shown.add_task(verb, total=None)
        yield lambda size: shown.advance(task, size)


def _holdings(manifest: Manifest) -> str:
    from enrichd.catalog.storage.rows import as_time

    rows = {name: table.rows for name, table in manifest.tables.items()}
    if manifest.erasures_only:
        held = f"the erasures, with {wording.count(rows['tombstones'], 'tombstone')},"
    else:
        held = _amounts(rows["elements"], rows["blobs"], manifest.blob_bytes)
    return f"{held} as of {as_time(manifest.taken):%Y-%m-%d %H:%M:%S} UTC"


def _amounts(elements: int, blobs: int, size: int) -> str:
    return f"{wording.count(elements, 'element')} and {wording.count(blobs, 'blob')} ({wording.size(size)})"


def _some(names: list[str], count: int) -> str:
    return ", ".join(names[:_NAMED]) + (", …" if count > _NAMED else "")


def _end_if_damaged(oids: list[str]) -> None:
    if oids:
        tell(
            style(f"The content of {wording.count(len(oids), 'file')} is lost: ", "bad"),
            _some(oids, len(oids)),
        )
        tell("`enrichd show OID` names each. Delete them and bring them in again.")
        click.get_current_context().exit(1)
