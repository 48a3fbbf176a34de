"""Commands that list what the catalog holds: search, ls, derived and watch."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from enrichd.cli import wording
from enrichd.cli.arguments import assignments, catalog_path, element_named, under
from enrichd.cli.completion import catalog_paths
from enrichd.cli.connection import Target, client_options
from enrichd.cli.lists import list_options, print_list
from enrichd.cli.terminal import Styled, Table, joined, say, say_json, style, tell

if TYPE_CHECKING:
    from enrichd.wire.elements import Change, Element, Kind
    from enrichd.wire.search import Hit, Match

_MATCHES_SHOWN = 3
_SPACES = str.maketrans("\t\n\r\f", "    ")


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("-t", "--type", "mime_type", metavar="TYPE", help="Only this type, such as 'image/*'.")
@click.option("--path", metavar="FOLDER", shell_complete=catalog_paths, help="Only under this folder.")
@click.option("--concept", metavar="NAME", help="Only this concept, such as document or image.")
@click.option("-p", "--property", "pairs", multiple=True, metavar="NAME=VALUE", help="Only with this value.")
@list_options(20)
@client_options
def search(
    target: Target,
    words: tuple[str, ...],
    mime_type: str | None,
    path: str | None,
    concept: str | None,
    pairs: tuple[str, ...],
    **listing: Any,
) -> None:
    """Find files by their text, names and properties.

    It looks in all that was derived from a file too. Every word must occur. Case and accents are ignored,
    and double quotes make a phrase.

    \b
    Examples:
      enrichd search harbour lighthouse
      enrichd search '"quarterly report"' --type application/pdf
      enrichd search invoice --property language=en --json
    """
    wanted = {name: wording.value(value, 10_000) for name, value in assignments(pairs).items()}
    folder = path and catalog_path(path)
    with target.connect() as client:
        hits = client.search(" ".join(words), type=mime_type, path=folder, concept=concept, properties=wanted)
        print_list(hits, _print_hits, empty="Nothing matches.", **listing)


def _print_hits(hits: list[Hit]) -> None:
    for hit in hits:
        about = ", ".join(
            filter(None, [wording.mime_type(hit.mime_type or hit.concept), wording.size(hit.size)])
        )
        say(style(hit.path or hit.name, "strong"), "  ", style(about, "faint"))
        for match in hit.matches[:_MATCHES_SHOWN]:
            say("  ", described(match))


def described(match: Match) -> Styled:
    """Where the words were found, and the snippet with them marked."""
    place = match.dtype if match.dtype and match.field == "text" else match.field.removeprefix("property:")
    snippet, done = match.snippet.translate(_SPACES), 0
    parts: list[str] = [style(f"{place}: ", "faint")]
    for start, end in match.highlights:
        parts += [snippet[done:start], style(snippet[max(start, done) : end], "notable")]
        done = max(end, done)
    return Styled(" ".join(filter(None, joined(*parts, snippet[done:]).split(" "))))


@click.command()
@click.argument("path", default="/", shell_complete=catalog_paths)
@click.option("-a", "--all", "everything", is_flag=True, help="Include derived files.")
@click.option("--kind", type=click.Choice(["file", "entity", "relationship"]), default="file")
@click.option("--concept", metavar="NAME", help="Only this concept, such as document or person.")
@list_options()
@client_options
def ls(target: Target, path: str, everything: bool, kind: Kind, concept: str | None, **listing: Any) -> None:
    """List the files under a folder of the catalog, at any depth.

    \b
    Examples:
      enrichd ls
      enrichd ls /inbox --all
      enrichd ls --kind entity --concept person
    """
    path = catalog_path(path)
    with target.connect() as client:
        if kind != "file":
            graph = Table("oid", "concept", "name")
            print_list(
                client.elements.list(kind=kind, concept=concept),
                lambda items: graph.add(
                    (it.oid, it.concept, " -> ".join(it.ends or [it.name])) for it in items
                ),
                empty=f"The catalog holds no such {kind}.",
                **listing,
            )
            return
        files = client.elements.list(
            prefix=under(path), kind=kind, concept=concept, origin="Any" if everything else "Original"
        )
        if path != "/" and (itself := client.elements.list(path=path)).page().items:
            files = itself
        table = Table(">size", "type", "path")
        print_list(
            files, lambda items: table.add(map(_file_row, items)), empty=f"No files under {path}.", **listing
        )


def _file_row(file: Element) -> list[object]:
    return [wording.size(file.size), wording.mime_type(file.mime_type), file.path]


@click.command()
@click.argument("path", shell_complete=catalog_paths)
@list_options()
@client_options
def derived(target: Target, path: str, **listing: Any) -> None:
    """List all that was derived from a file, at any depth.

    \b
    Examples:
      enrichd derived /inbox/report.txt
      enrichd derived /inbox/report.txt --json
    """
    table = Table("dtype", ">size", "type", "path")
    with target.connect() as client:
        print_list(
            client.elements.descendants(element_named(client, path).oid),
            lambda items: table.add([it.derived and it.derived.dtype, *_file_row(it)] for it in items),
            empty="Nothing has been derived from it. `enrichd show` lists its tasks.",
            **listing,
        )


@click.command()
@click.option("--after", default="now", metavar="CURSOR", help="Start after this cursor.  [default: now]")
@click.option("--past", is_flag=True, help="Start with the oldest change that is kept.")
@click.option("--path", metavar="PATH", shell_complete=catalog_paths, help="Only under this path.")
@click.option("-t", "--type", metavar="TYPE", help="Only this type, such as 'audio/*'.")
@click.option("--dtype", metavar="DTYPE", help="Only derived files of this dtype.")
@click.option(
    "--action", type=click.Choice(["created", "updated", "classified", "property", "deleted", "erased"])
)
@click.option("-n", "--limit", type=click.IntRange(min=1), metavar="N", help="Stop after N changes.")
@client_options
def watch(
    target: Target, after: str, past: bool, limit: int | None, as_json: bool, **filters: str | None
) -> None:
    """Print changes as they happen, until Ctrl-C.

    It waits through a restart of the server and misses nothing. With --json, each line is one change.

    \b
    Examples:
      enrichd watch
      enrichd watch --dtype audio-to-text --json
      enrichd watch --past --limit 10
    """
    with target.connect(share=True) as client:
        changes = client.feed.follow(
            None if past else after, lambda error: tell(error, " Waiting."), **filters
        )
        if target.embedded:
            tell("No workers are running, so only other commands make changes. `enrichd up` runs them.")
        tell(f"Watching {client.url}")
        for change in islice(changes, limit):
            if as_json:
                say_json(change, indent=0)
            else:
                _print_change(change)


def _print_change(change: Change) -> None:
    detail = change.property or (change.mime_type if change.action == "classified" else None)
    notes = " ".join(filter(None, [detail, change.writer and f"by {change.writer}"]))
    subject = change.path or f"{change.kind} {change.oid}"
    say(
        style(change.cursor, "faint"),
        f"  {change.action:10}  ",
        subject,
        style(notes and f"  {notes}", "faint"),
    )
