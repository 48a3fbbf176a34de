"""Everything about one element, on one screen."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from enrichd.cli import wording
from enrichd.cli.arguments import element_named
from enrichd.cli.completion import catalog_paths
from enrichd.cli.connection import Target, client_options
from enrichd.cli.terminal import Look, Table, heading, say, say_json, say_lines, style

if TYPE_CHECKING:
    from enrichd.client import Client
    from enrichd.wire import Page
    from enrichd.wire.elements import Element, ElementDetail

_ROWS = 20
_STATE_LOOKS: dict[str, Look] = {"done": "good", "failed": "bad", "pending": "notable", "skipped": "faint"}


@click.command()
@click.argument("path", shell_complete=catalog_paths)
@client_options
def show(target: Target, path: str, as_json: bool) -> None:
    """Show a file's properties, text, derived files and tasks.

    PATH may also be the oid of a file, an entity or a relationship.

    \b
    Examples:
      enrichd show /inbox/report.txt
      enrichd show /inbox/report.txt --json
    """
    with target.connect() as client:
        element = element_named(client, path)
        if as_json:
            say_json(element)
            return
        _print_facts(client, element)
        _section("Properties", _property_rows(element))
        descendants = client.elements.descendants(element.oid).page(limit=_ROWS)
        rows = [[it.derived and it.derived.dtype, wording.size(it.size), it.path] for it in descendants.items]
        _section("Derived", rows, descendants)
        texts = [it for it in [element, *descendants.items] if it.derived and it.mime_type == "text/plain"]
        if text := next((it for it in texts if it.size), None):
            _print_text(client, text)
        _print_graph(client, element)
        tasks = client.tasks.list(oid=element.oid).page(limit=5 * _ROWS)
        rows = [[it.worker, style(it.state, _STATE_LOOKS[it.state]), it.error] for it in tasks.items]
        _section("Tasks", sorted(rows, key=lambda row: str(row[0])), tasks)


def _print_facts(client: Client, element: ElementDetail) -> None:
    facts = {
        "oid": element.oid,
        "type": element.mime_type,
        "concept": element.concept,
        "size": wording.size(element.size),
        "sha256": element.sha256,
        "source": element.source,
    }
    if element.derived:
        facts["dtype"] = element.derived.dtype
        facts["made by"] = element.maker or "a person"
        facts["made from"] = " <- ".join(map(_label, client.elements.lineage(element.oid)))
    if element.ends:
        facts["from"], facts["to"] = (_label(client.elements.get(end)) for end in element.ends)
    say(style(_label(element), "strong"))
    Table(indent="  ").add((style(name, "faint"), fact) for name, fact in facts.items() if fact)


def _property_rows(element: ElementDetail) -> list[list[Any]]:
    rows = []
    for name, value in sorted(element.properties.items()):
        writers = ", ".join(it.writer or "a person" for it in element.written if it.name == name)
        rows.append([name, wording.value(value), style(writers, "faint")])
    return rows


def _print_text(client: Client, text: Element) -> None:
    with closing(client.files.stream_version(text.ref or "")) as chunks:
        lines = [line for line in next(chunks, b"").decode(errors="replace").splitlines() if line.strip()]
    heading("Text")
    say_lines(wording.clipped("\n".join(lines[:6]), 500))
    if len(lines) > 6:
        say("  ", style("…", "faint"))


def _print_graph(client: Client, element: Element) -> None:
    mentions = client.elements.mentions(element.oid).page(limit=_ROWS)
    rows = [[it.concept, it.title, style(it.entity or "unresolved", "faint")] for it in mentions.items]
    _section("Mentions", rows, mentions)
    relationships = client.elements.relationships(element.oid).page(limit=_ROWS)
    rows = []
    for relationship in relationships.items:
        start, end = (_label(client.elements.get(oid)) for oid in relationship.ends or ())
        rows.append([start, relationship.concept, end])
    _section("Relationships", rows, relationships)


def _section(title: str, rows: list[list[Any]], page: Page[Any] | None = None) -> None:
    if rows:
        heading(f"{title} (the first {len(rows)})" if page and page.next else title)
        Table(indent="  ").add(rows)


def _label(element: Element) -> str:
    return element.path or element.name
