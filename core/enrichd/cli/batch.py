"""CAF's batch JSON, submitted to a server or run here."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from enrichd.cli import wording
from enrichd.cli.connection import Target, client_options
from enrichd.cli.engine import worker_options
from enrichd.cli.pipeline import batch_notes, print_batches
from enrichd.cli.terminal import say_json, say_lines
from enrichd.errors import EnrichdError, InvalidInput

if TYPE_CHECKING:
    from enrichd.cli.choices import Resource
    from enrichd.wire.control import BatchRequest

_LARGEST_FILE = 1024 * 1024
_WORKER_OPTIONS = ("manifests", "added", "dropped", "no_default_workers")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--wait", is_flag=True, help="Wait for all the work that it causes, and not only for the scan.")
@worker_options
@client_options
def batch(
    target: Target, file: Path, wait: bool, chosen: Callable[[], list[Resource]], as_json: bool
) -> None:
    """Run a batch that is written as CAF's JSON.

    It reads under the server's CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER. With no server, set that variable here:
    the batch then runs to its end on this machine, with the workers that you choose.

    \b
    Examples:
      enrichd batch batch.json --wait
      echo '{"batchDefinition": "**.txt"}' | CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER=inbox enrichd batch -
    """
    from enrichd.wire.control import INPUT_FOLDER_VARIABLE

    request = read_batch(file)
    if client := target.server():
        sources = map(click.get_current_context().get_parameter_source, _WORKER_OPTIONS)
        if ParameterSource.COMMANDLINE in sources:
            raise InvalidInput(
                f"The server at {client.url} has its own workers. Choose them where it starts."
            )
        status = client.batches.submit(request)
        while status.state == "running" and (wait or status.scanning):
            time.sleep(0.2)
            status = client.batches.get(status.id)
    elif folder := os.environ.get(INPUT_FOLDER_VARIABLE):
        from enrichd.cli import hosting

        if not Path(folder).is_dir():
            raise InvalidInput(f"{INPUT_FOLDER_VARIABLE} names {folder}, which is not a folder. Correct it.")
        os.environ[INPUT_FOLDER_VARIABLE] = folder = str(Path(folder).resolve())
        status = hosting.submit(target.data, chosen(), request, folder)
    else:
        raise InvalidInput(f"The batch has no folder to read. Set {INPUT_FOLDER_VARIABLE}, or ENRICHD_URL.")
    if as_json:
        say_json(status)
    else:
        print_batches([status])
        say_lines("\n".join(note for note in batch_notes(status) if note != status.error), indent="")
    if status.state == "failed":
        raise EnrichdError(f"The scan failed. {status.error}")


def read_batch(file: Path) -> BatchRequest:
    import msgspec

    from enrichd.caf import check_batch
    from enrichd.wire.control import BatchRequest

    with click.open_file(file, "rb") as stream:
        content = stream.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise InvalidInput(f"{file} is larger than 1 MiB, so it is not a batch.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            f'{file} is not valid JSON ({error}). A batch is {{"batchDefinition": "**"}}.'
        ) from None
    try:
        check_batch(request := msgspec.convert(document, BatchRequest))
    except msgspec.ValidationError as error:
        fields = BatchRequest.__struct_encode_fields__
        unknown = [key for key in document if key not in fields] if isinstance(document, dict) else []
        remedy = (unknown and wording.nearest(unknown[0], fields)) or f"A batch has: {', '.join(fields)}."
        raise InvalidInput(f"{file}: {error}. {remedy}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{file}: {error}") from None
    return request
