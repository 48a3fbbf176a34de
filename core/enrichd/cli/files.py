"""Commands on one file: put, get, set and rm."""

from __future__ import annotations

import codecs
import os
import sys
import time
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from enrichd.cli import wording
from enrichd.cli.arguments import assignments, catalog_path, element_named, under
from enrichd.cli.completion import catalog_paths
from enrichd.cli.connection import Target, client_options
from enrichd.cli.terminal import inert, say, say_json, tell
from enrichd.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from enrichd.client import Client
    from enrichd.wire.elements import ElementDetail

_QUIET_SECONDS = 10


@click.command()
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.argument("path", required=False, shell_complete=catalog_paths)
@click.option(
    "-p",
    "--property",
    "pairs",
    multiple=True,
    metavar="NAME=TEXT",
    help="A property; NAME:=JSON for non-text.",
)
@click.option("-t", "--type", "mime_type", metavar="TYPE", help="Its MIME type, if you know it.")
@click.option("--derived-from", metavar="PATH", shell_complete=catalog_paths, help="Attach it to this file.")
@click.option("--dtype", metavar="DTYPE", help="What it is to that file, such as lyrics.")
@click.option("--wait", is_flag=True, help="Return once the workers are done with it and its derived files.")
@client_options
def put(
    target: Target,
    file: Path,
    path: str | None,
    pairs: tuple[str, ...],
    mime_type: str | None,
    derived_from: str | None,
    dtype: str | None,
    wait: bool,
    as_json: bool,
) -> None:
    """Store a file, or attach one to a file that is stored.

    FILE may be - for standard input. Without PATH, or with one that ends in /, the file keeps its name.

    \b
    Examples:
      enrichd put notes.txt /inbox/
      enrichd put notes.txt /mail/0001.txt -p from=+15550100 -p 'tags:=["urgent"]' --wait
      enrichd put notes.txt --derived-from /inbox/report.txt --dtype comments
    """
    from enrichd.cli.turns import whole_input
    from enrichd.wire.elements import Attachment

    piped, keeps_name = str(file) == "-", not path or path.endswith("/")
    if not piped and file.is_dir():
        raise InvalidInput(f"{file} is a folder. `enrichd run` and `enrichd up` take whole folders.")
    if bool(derived_from) != bool(dtype):
        raise click.UsageError("--derived-from and --dtype go together.")
    if piped and keeps_name and (path or not dtype):
        raise click.UsageError("Standard input has no name. Give a whole PATH, such as /inbox/notes.txt.")
    properties = assignments(pairs)
    stored_as = under(catalog_path(path or "/")) + file.name if keeps_name else catalog_path(path or "")
    with (
        whole_input() if piped and not target.server() else nullcontext() as copy,
        target.connect(create=not derived_from) as client,
    ):
        attachment = None
        if derived_from and dtype:
            source = element_named(client, derived_from)
            attachment = Attachment(oid=source.oid, dtype=dtype, tstamp=source.tstamp)
            stored_as = stored_as if path else f"{source.path}.{dtype}{'.txt' if piped else file.suffix}"
        content = (copy or sys.stdin.buffer) if piped else file
        element = client.files.put(
            stored_as, content, mime_type=mime_type, properties=properties, attachment=attachment
        )
        if wait and not target.embedded:
            _await_tasks(client, element.oid)
            element = client.elements.get(element.oid)
    if as_json:
        say_json(element)
    else:
        say(f"Stored {element.path} ({wording.size(element.size)}).")
    if target.embedded:
        tell("No workers are running. The next `enrichd run` or `enrichd up` processes it.")


def _await_tasks(client: Client, oid: str) -> None:
    """A task's commit queues its follow-ons, so two looks in a row that find the same calm family suffice."""
    calm_before, tell_at = None, time.monotonic() + _QUIET_SECONDS
    while True:
        family = [oid, *(file.oid for file in client.elements.descendants(oid))]
        pending = (task for member in family for task in client.tasks.list(oid=member, state="pending"))
        if task := next(pending, None):
            if time.monotonic() > tell_at:
                tell(f"The file is stored, and waits for {task.worker}. Ctrl-C stops only the waiting.")
                tell_at = float("inf")
            calm_before = None
            time.sleep(0.1)
        elif calm_before == family:
            return
        else:
            calm_before = family


@click.command()
@click.argument("path", shell_complete=catalog_paths)
@click.option("--dtype", metavar="DTYPE", help="Get what was derived from it, such as text or thumbnail.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save to this file or folder.")
@client_options
def get(target: Target, path: str, dtype: str | None, output: Path | None, as_json: bool) -> None:
    """Print or save a file's content.

    With --json it prints the file's element, and the content goes only to --output.

    \b
    Examples:
      enrichd get /inbox/report.txt --dtype text
      enrichd get /inbox/report.txt -o copy.txt
    """
    with target.connect() as client:
        file = element_named(client, path)
        file = _derivative(client, file, dtype) if dtype else file
        if file.ref is None:
            raise InvalidInput(f"{path} is not a file, so it has no content. Use `enrichd show`.")
        chunks = client.files.stream_version(file.ref)
        if output and str(output) != "-":
            output = output / file.name if output.is_dir() else output
            _save(chunks, output)
            tell(f"Saved {output} ({wording.size(file.size)}).")
        elif not as_json:
            _print_content(chunks)
        if as_json:
            say_json(file)


def _derivative(client: Client, source: ElementDetail, dtype: str) -> ElementDetail:
    dtypes = set()
    for file in client.elements.descendants(source.oid):
        if file.derived and file.derived.dtype == dtype:
            return client.elements.get(source.derivatives.get(dtype, [file.oid])[0])
        dtypes.add(file.derived.dtype if file.derived else "")
    remedy = f"It has: {', '.join(sorted(dtypes))}." if dtypes else "`enrichd show` lists its tasks."
    raise NotFound(f"No {dtype} was derived from {source.path}. {remedy}")


def _save(chunks: Iterable[bytes], output: Path) -> None:
    """A download that breaks off leaves an earlier file of that name as it was."""
    if not output.parent.is_dir():
        raise InvalidInput(f"The folder {output.parent} does not exist. Make it, or choose another --output.")
    if output.exists() and not output.is_file():  # A device or a pipe must not be replaced.
        with output.open("wb") as stream:
            stream.writelines(chunks)
        return
    draft = output.resolve().with_name(f".enrichd-{os.getpid()}.part")
    try:
        with draft.open("xb") as stream:
            stream.writelines(chunks)
        draft.replace(output.resolve())
    finally:
        draft.unlink(missing_ok=True)


def _print_content(chunks: Iterable[bytes]) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return
    text = "\n"
    for text in codecs.iterdecode(chunks, "utf-8", "backslashreplace"):
        if "\0" in text:
            raise InvalidInput("The file is not text. Save it with --output, or try --dtype text.")
        click.echo(inert(text.replace("\r\n", "\n"), lines=True), nl=False)
    click.echo(nl=not text.endswith("\n"))


@click.command("set")
@click.argument("path", shell_complete=catalog_paths)
@click.argument("pairs", nargs=-1, metavar="[NAME=TEXT | NAME:=JSON]...")
@click.option("--unset", multiple=True, metavar="NAME", help="Withdraw a value that a person set.")
@client_options
def set_(target: Target, path: str, pairs: tuple[str, ...], unset: tuple[str, ...], as_json: bool) -> None:
    """Set a file's properties. A person's value beats a worker's.

    \b
    Examples:
      enrichd set /inbox/report.txt author='Ann Lee' reviewed:=true
      enrichd set /inbox/report.txt --unset author
    """
    if not pairs and not unset:
        raise click.UsageError("Give at least one NAME=TEXT, NAME:=JSON or --unset NAME.")
    values = assignments(pairs)
    with target.connect() as client:
        oid = element_named(client, path).oid
        for name, value in values.items():
            client.elements.set(oid, name, value)
        for name in unset:
            client.elements.unset(oid, name)
        element = client.elements.get(oid)
    if as_json:
        say_json(element)
        return
    for name in [*values, *unset]:
        say(
            name,
            f" is {wording.value(element.properties[name])}" if name in element.properties else " is unset",
        )


@click.command()
@click.argument("paths", nargs=-1, required=True, shell_complete=catalog_paths)
@client_options
def rm(target: Target, paths: tuple[str, ...], as_json: bool) -> None:
    """Remove files and all that was derived from them.

    A scan brings a removed file back while its source is there. `enrichd erase` removes it for good.

    \b
    Example:
      enrichd rm /inbox/report.txt
    """
    from enrichd.wire import Page

    with target.connect() as client:
        elements = {it.oid: it for it in (element_named(client, path) for path in paths)}
        # Derived files are younger, and would go with their source.
        for oid in sorted(elements, reverse=True):
            client.elements.delete(oid)
            if not as_json:
                say(f"Removed {elements[oid].path or elements[oid].name}.")
    if as_json:
        say_json(Page(list(elements.values())))
