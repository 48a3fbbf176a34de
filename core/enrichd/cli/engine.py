"""`run` and `up`: the whole of enrichd on one machine. `hosting` does the work."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from enrichd.cli.completion import worker_names
from enrichd.cli.connection import Command, data_folder, data_option, holds_catalog, json_option
from enrichd.errors import InvalidInput

if TYPE_CHECKING:
    from enrichd.cli.choices import Resource

_FOLDER = click.argument("folder", required=False, type=click.Path(path_type=Path))
_GLOB = click.option("--glob", metavar="PATTERN", help="Only matching files, as in '**.pdf'.  [default: **]")
_INTO = click.option("--into", metavar="PATH", help="Their folder in the catalog.  [default: /FOLDER's name]")
_NATS = click.option("--nats", metavar="URL", help="Deliver tasks through this NATS server.")


def worker_options(command: Command) -> Command:
    """Adds the options that choose workers. The command receives `chosen`, which loads their resources."""

    @click.option(
        "-f",
        "--file",
        "manifests",
        multiple=True,
        type=click.Path(path_type=Path),
        help="DataWorker and GlobBatch manifests, or a folder of them.",
    )
    @click.option(
        "--with",
        "added",
        multiple=True,
        metavar="WORKER",
        shell_complete=worker_names,
        help="Add a worker: a name, module:Class or a .py file.",
    )
    @click.option(
        "--without",
        "dropped",
        multiple=True,
        metavar="WORKER",
        shell_complete=worker_names,
        help="Leave one out.",
    )
    @click.option("--no-default-workers", is_flag=True, help="Run only the workers that you name.")
    @functools.wraps(command)
    def with_resources(
        manifests: list[Path], added: list[str], dropped: list[str], no_default_workers: bool, **options: Any
    ) -> None:
        def chosen() -> list[Resource]:
            from enrichd.cli.choices import chosen_resources

            return chosen_resources(manifests, added, dropped, defaults=not no_default_workers)

        try:
            command(chosen=chosen, **options)
        except InvalidInput as error:
            if needy := [name for name in added if f"DataWorker {name}: config." in str(error)]:
                remedy = (
                    f"Give its config in a manifest, with -f. `enrichd workers {needy[0]}` lists the fields."
                )
                raise InvalidInput(f"{error} {remedy}") from None
            raise

    return with_resources


@click.command()
@_FOLDER
@_GLOB
@_INTO
@worker_options
@_NATS
@json_option
@data_option
def run(
    folder: Path | None,
    glob: str | None,
    into: str | None,
    chosen: Callable[[], list[Resource]],
    nats: str | None,
    as_json: bool,
    data: Path | None,
) -> None:
    """Ingest a folder, process it and print a summary.

    A rerun takes what is new or changed and redoes nothing, so it also resumes after Ctrl-C. Without FOLDER, it
    runs the GlobBatches of the manifests, and any tasks that wait. A file that fails does not fail the run.

    \b
    Examples:
      enrichd run ~/Documents
      enrichd run ~/Documents --glob '**.{jpg,png}' --into /photos --with image-ocr
      enrichd run inbox -f examples/inline/word-count.yaml
    """
    from enrichd.cli import hosting

    data = data_folder(data)
    resources = chosen() + _batches(data, folder, glob, into)
    if all(resource.kind != "GlobBatch" for resource in resources) and not holds_catalog(data):
        raise click.UsageError("Name a FOLDER, or give a GlobBatch with -f.")
    hosting.run(data, resources, nats=nats, as_json=as_json)


@click.command()
@_FOLDER
@_GLOB
@_INTO
@click.option("--interval", default="30s", show_default=True, metavar="TIME", help="The pause between scans.")
@worker_options
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8080, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free port."
)
@_NATS
@data_option
def up(
    folder: Path | None,
    glob: str | None,
    into: str | None,
    interval: str,
    chosen: Callable[[], list[Resource]],
    host: str,
    port: int,
    nats: str | None,
    data: Path | None,
) -> None:
    """Keep the workers running, with the console and the API.

    It prints a login link once every worker is ready, and goes on scanning FOLDER. Other commands with the same
    data folder find it by themselves.

    \b
    Examples:
      enrichd up
      enrichd up ~/Documents --with image-ocr --interval 5m
    """
    from enrichd.cli import hosting

    data = data_folder(data)
    resources = chosen() + _batches(
        data, folder, glob, into, f"{interval}s" if interval.isdigit() else interval
    )
    hosting.up(data, resources, host=host, port=port, nats=nats)


def _batches(
    data: Path, folder: Path | None, glob: str | None, into: str | None, interval: str | None = None
) -> list[Resource]:
    from enrichd.cli.choices import folder_batch

    if folder is None and (glob or into):
        raise click.UsageError("--glob and --into apply to a FOLDER. Name one.")
    if folder and folder.resolve().is_relative_to(data.resolve()):
        raise InvalidInput(f"{folder} lies in the data folder {data}, which is never scanned. Change --data.")
    return [folder_batch(folder, glob, into, interval)] if folder else []
