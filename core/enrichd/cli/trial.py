"""`try`: one worker on one file, in this process, where print() and breakpoint() work."""

from __future__ import annotations

import os
import sys
import time
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from enrichd.cli import wording
from enrichd.cli.arguments import assignments
from enrichd.cli.completion import worker_names
from enrichd.cli.connection import json_option
from enrichd.cli.terminal import Table, heading, say, say_json, say_lines, style, tell
from enrichd.errors import EnrichdError, RetryLater, Unprocessable

if TYPE_CHECKING:
    from enrichd.testing import Result
    from enrichd.wire.tasks import Registration
    from enrichd.worker import Worker


@click.command("try")
@click.argument("worker", shell_complete=worker_names)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-c", "--config", multiple=True, metavar="NAME=TEXT", help="A setting; NAME:=JSON for a list.")
@click.option("-p", "--property", "pairs", multiple=True, metavar="NAME=TEXT", help="A property of the file.")
@click.option("-t", "--type", "mime_type", metavar="TYPE", help="The file's type, in place of detecting it.")
@click.option("--dtype", metavar="DTYPE", help="Treat the file as a derived one of this dtype.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save derived files in this folder.",
)
@json_option
def try_(
    worker: str,
    file: Path,
    config: tuple[str, ...],
    pairs: tuple[str, ...],
    mime_type: str | None,
    dtype: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Run one worker on one file and print its outputs.

    WORKER is a name, module:Class, a .py file or a manifest (workers.yaml:NAME if it holds several). A worker
    that reads extracted text is given the file's text. Nothing is stored, but a webhook really sends.

    \b
    Examples:
      enrichd try thumbnail inbox/photo.jpg --config size=64 --output previews
      enrichd try examples/package/reading_time.py inbox/report.txt
      enrichd try examples/inline/word-count.yaml inbox/report.txt --json
    """
    from enrichd.cli.choices import worker_named
    from enrichd.runtime.loading import prepared

    resource, properties = worker_named(worker), assignments(pairs)
    os.environ.update(resource.spec.plain_env)
    assignment = resource.assignment()
    assignment.config = assignment.config | assignments(config)
    with redirect_stdout(sys.stderr):  # What the worker prints must not mix with the result.
        instance, registration = prepared(assignment)
        content, facts = _input(registration, file, mime_type, dtype)
        started = time.perf_counter()
        result = _execute(instance, content, facts, properties)
    outputs = _outputs(result, facts["name"], output) | {"seconds": round(time.perf_counter() - started, 4)}
    if as_json:
        say_json(outputs)
    else:
        _print_outputs(resource.name, facts, outputs)


def _input(
    registration: Registration, file: Path, mime_type: str | None, dtype: str | None
) -> tuple[Path | bytes, dict[str, Any]]:
    """What a pipeline would hand to this worker: the file with its type settled, or else its text."""
    from enrichd.catalog.routing import Route
    from enrichd.catalog.storage.rows import Row
    from enrichd.names import storable
    from enrichd.runtime.loading import load_worker
    from enrichd.testing import run_worker

    route, name = Route("trial", registration), storable(file.name)

    def takes(mime_type: str | None, dtype: str | None) -> bool:
        concept = next(iter(route.handles.concepts), "file")  # No concept-mapper has run.
        row = Row(2, 2, 1, concept=concept, mime_type=mime_type, parent=1 if dtype else None, dtype=dtype)
        return route.settles_type or route.fits_shape(row)

    if not mime_type and not registration.settles_type:
        mime_type = run_worker(load_worker("mime-type"), file, name=name).outcome.mime_type
    if not takes(mime_type, dtype):
        text_dtype = next(iter(route.handles.dtypes), "text")
        if not dtype and takes("text/plain", text_dtype):
            try:
                made = run_worker(load_worker("text-extractor"), file, name=name, mime_type=mime_type).derived
            except Unprocessable as error:
                raise EnrichdError(f"This worker reads text, and {file} gave none. {error}") from None
            if not made:
                raise EnrichdError(f"This worker reads text, and {file} has none. Try it on a document.")
            facts = {"name": f"{name}.{text_dtype}.txt", "mime_type": "text/plain", "dtype": text_dtype}
            return made[0].data, facts
        tell(
            style("Warning: ", "notable"),
            f"in a pipeline, its `handles` would not take this {mime_type} file.",
        )
    return file, {"name": name, "mime_type": mime_type, "dtype": dtype}


def _execute(
    worker: Worker, content: Path | bytes, facts: dict[str, Any], properties: dict[str, Any]
) -> Result:
    from bdb import BdbQuit

    from enrichd.testing import run_worker

    try:
        return run_worker(worker, content, properties=properties, original_properties=properties, **facts)
    except Unprocessable as error:
        raise EnrichdError(f"The worker cannot process this file. {error}") from None
    except BdbQuit:  # The author has left the debugger.
        raise click.Abort from None
    except RetryLater as error:
        raise EnrichdError(f"The worker asks to run again in {error.seconds:g} s. {error}") from None
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_next and frames.tb_frame.f_globals["__name__"].startswith("enrichd."):
            frames = frames.tb_next  # The author wants their own frames first.
        for line in "".join(traceback.format_exception(type(error), error, frames)).splitlines():
            tell(line)
        raise EnrichdError(
            "The worker raised an exception. In a pipeline, its task would be retried."
        ) from None


def _outputs(result: Result, name: str, folder: Path | None) -> dict[str, Any]:
    import mimetypes

    outcome, derived = result.outcome, []
    for file, stored in zip(result.derived, outcome.derived, strict=True):
        saved = None
        if folder:
            extension = mimetypes.guess_extension(file.mime_type or "") or ".bin"
            extension = f".{stored.extension.lstrip('.')}" if stored.extension else extension
            saved = (
                folder
                / f"{name}.{file.dtype}{f'-{file.index}' if file.index else ''}{extension}".replace("/", "_")
            )
            folder.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(file.data)
        derived.append(
            {
                "dtype": file.dtype,
                "mimeType": file.mime_type,
                "size": len(file.data),
                "properties": file.properties,
                "text": file.data.decode(errors="replace") if file.mime_type == "text/plain" else None,
                "saved": saved and str(saved),
            }
        )
    return {
        "handled": result.handled,
        "mimeType": outcome.mime_type,
        "concept": outcome.concept,
        "properties": result.properties,
        "sourceProperties": outcome.properties.get("source", {}),
        "originalProperties": outcome.properties.get("original", {}),
        "derived": derived,
        "mentions": outcome.mentions,
        "entities": outcome.entities,
        "relationships": outcome.relationships,
        "emissions": outcome.emissions,
    }


def _print_outputs(worker: str, facts: dict[str, Any], outputs: dict[str, Any]) -> None:
    about = ", ".join(filter(None, [facts["mime_type"], wording.duration(outputs["seconds"])]))
    say(style(worker, "strong"), f" on {facts['name']} ", style(f"({about})", "faint"))
    places = {"properties": "", "sourceProperties": "on the source", "originalProperties": "on the original"}

    def end(place: str | int) -> str:
        return str(outputs["entities"][place].title) if isinstance(place, int) else f"the {place}"

    sections: dict[str, list[list[Any]]] = {
        "Classified": [[name, outputs[name]] for name in ("mimeType", "concept") if outputs[name]],
        "Properties": [
            [name, wording.value(value), style(place, "faint") if place else None]
            for key, place in places.items()
            for name, value in outputs[key].items()
        ],
        "Derived": [
            [it["dtype"], it["mimeType"], wording.size(it["size"]), it["saved"]] for it in outputs["derived"]
        ],
        "Mentions": [[f"{it.start}-{it.end}", it.concept, it.title] for it in outputs["mentions"]],
        "Entities": [[it.concept, it.title] for it in outputs["entities"]],
        "Relationships": [[end(it.start), it.concept, end(it.end)] for it in outputs["relationships"]],
        "Emitted": [[it.pipe, wording.value(it.message)] for it in outputs["emissions"]],
    }
    for title, rows in sections.items():
        if rows:
            heading(title)
            Table(indent="  ").add(rows)
    for file in [it for it in outputs["derived"] if it["text"]][:3]:
        heading(f"Text of {file['dtype']}")
        say_lines(wording.clipped(file["text"].strip(), 1000))
    if not any(sections.values()):
        say("It made nothing." if outputs["handled"] else "Its is_handled declined the file.")
