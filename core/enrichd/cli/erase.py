"""Erasure: show the plan, ask, erase, and give the receipt."""

from __future__ import annotations

import shlex
import sys
import time
from typing import TYPE_CHECKING

import click

from enrichd.cli.arguments import catalog_path, element_named
from enrichd.cli.completion import catalog_paths
from enrichd.cli.connection import Target, client_options
from enrichd.cli.find import described
from enrichd.cli.lists import print_list
from enrichd.cli.terminal import Table, heading, say, say_json, style, tell
from enrichd.errors import EnrichdError, InvalidInput

if TYPE_CHECKING:
    from enrichd.client import Client
    from enrichd.wire.search import Doomed, Erasure

_DERIVED_SHOWN = 20


@click.command()
@click.argument("paths", nargs=-1, shell_complete=catalog_paths)
@click.option("-q", "--query", metavar="WORDS", help="Erase every file that this search finds.")
@click.option("--exclude", multiple=True, metavar="PATH", help="Spare this file, or oid, of the plan.")
@click.option("--dry-run", is_flag=True, help="Show the plan and stop.")
@click.option("--confirm", "planned", metavar="ID", help="Go on with exactly the plan of a --dry-run.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--receipts", is_flag=True, help="List the erasures so far.")
@click.option("--lift", metavar="ID", help="Lift an erasure's tombstones, so that its files may come back.")
@client_options
def erase(
    target: Target,
    paths: tuple[str, ...],
    query: str | None,
    exclude: tuple[str, ...],
    dry_run: bool,
    planned: str | None,
    yes: bool,
    receipts: bool,
    lift: str | None,
    as_json: bool,
) -> None:
    """Erase files for good, with their copies and derived files.

    It shows the plan and asks. PATHS may also be the oids of files or entities. Tombstones keep a scan or an
    upload from bringing the files back. The source files that a scan read are named, and never deleted.

    \b
    Examples:
      enrichd erase --query '"Grumpy Cat"' --dry-run
      enrichd erase /inbox/report.txt --yes
      enrichd erase --receipts
    """
    if sum(map(bool, [paths or query, planned, receipts, lift])) != 1:
        raise click.UsageError("Give PATHS or --query, or else one of --confirm, --receipts and --lift.")
    if lift and dry_run:
        raise click.UsageError("--lift has no dry run. `enrichd erase --receipts` counts the tombstones.")
    with target.connect() as client:
        if receipts:
            _print_receipts(client, as_json)
        elif lift:
            client.erasures.lift_tombstones(lift)
            if as_json:
                say_json(client.erasures.get(lift))
            else:
                say("The tombstones are lifted, so its files may be ingested again.")
        else:
            oids = [element_named(client, path).oid for path in paths]
            plan = client.erasures.get(planned) if planned else client.erasures.plan(oids=oids, query=query)
            _carry_out(client, plan, exclude, dry_run=dry_run, yes=yes, as_json=as_json)


def _carry_out(
    client: Client, plan: Erasure, exclude: tuple[str, ...], *, dry_run: bool, yes: bool, as_json: bool
) -> None:
    spared = [_planned_oid(plan, typed) for typed in exclude]
    if plan.state == "planned":
        empty = not _everything(plan)
        if not as_json:
            _print_plan(plan, spared)
        elif dry_run or empty or not yes:
            say_json(plan)
        if empty:
            tell("Nothing matches, so nothing was erased.")
            return
        resume = shlex.join(["enrichd", "erase", "--confirm", plan.id, *(f"--exclude={it}" for it in spared)])
        if dry_run:
            tell(f"Nothing was erased. To erase exactly this: {resume}")
            return
        if not yes and not _agreed():
            raise EnrichdError(
                f"Nothing was erased. To erase exactly this without being asked: {resume} --yes"
            )
        plan = client.erasures.confirm(plan.id, exclude=spared)
    receipt = plan
    while receipt.state == "running":
        time.sleep(0.5)
        receipt = client.erasures.get(plan.id)
    receipt.sources = plan.sources  # Only the answer to the confirmation names them.
    if as_json:
        say_json(receipt)
    else:
        _print_receipt(receipt)


def _agreed() -> bool:
    try:
        return click.confirm("Erase this for good?", err=True)
    except click.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt) and sys.stdin.isatty():
            raise KeyboardInterrupt from None
        tell()
        return False


def _everything(plan: Erasure) -> list[Doomed]:
    return [*plan.originals, *plan.copies, *plan.descendants, *plan.entities]


def _planned_oid(plan: Erasure, typed: str) -> str:
    """A misspelt exclusion stops the command, as the file that was meant would otherwise be erased."""
    for doomed in _everything(plan):
        if typed == doomed.oid or catalog_path(typed) == doomed.path:
            if doomed.reason == "derived":
                raise InvalidInput(f"{typed} is derived, and goes with its original. Exclude that.")
            return doomed.oid
    raise InvalidInput(
        f"--exclude {typed} is not in the plan, and nothing was erased. See it with --dry-run."
    )


def _print_plan(plan: Erasure, spared: list[str]) -> None:
    kept = set(spared)
    for doomed in sorted(plan.descendants, key=lambda it: it.oid):
        if doomed.via in kept:
            kept.add(doomed.oid)
    sections = {
        "Originals": plan.originals,
        "Identical copies": plan.copies,
        "Derived files": plan.descendants,
        "Entities": plan.entities,
    }
    for title, members in sections.items():
        if members:
            heading(f"{title} ({sum(it.oid not in kept for it in members):,})")
        shown = members[:_DERIVED_SHOWN] if members is plan.descendants else members
        for doomed in shown:
            mark = style("  spared", "good") if doomed.oid in kept else ""
            say("  ", doomed.path or f"{doomed.title or ''} ({doomed.oid})", mark)
            for match in doomed.matches[:1]:
                say("    ", described(match))
        if len(members) > len(shown):
            say(f"  and {len(members) - len(shown):,} more")
    if _everything(plan):
        say()
    for warning in plan.warnings:
        say(style("Warning: ", "notable"), warning)


def _print_receipt(receipt: Erasure) -> None:
    say(f"Erased: {_counted(receipt)}. The receipt is {receipt.id}.")
    if receipt.sources:
        heading("enrichd never deletes source files. These are still there:")
        for source in receipt.sources:
            say("  ", source)


def _print_receipts(client: Client, as_json: bool) -> None:
    table = Table("id", "state", "when", ">tombstones", "elements")

    def show(erasures: list[Erasure]) -> None:
        table.add(
            (
                it.id,
                it.state,
                f"{(it.finished_at or it.planned_at).astimezone():%F %R}",
                it.tombstones,
                _counted(it),
            )
            for it in erasures
        )

    print_list(
        client.erasures.list(), show, empty="Nothing has been erased.", as_json=as_json, limit=0, after=None
    )


def _counted(erasure: Erasure) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in erasure.counts.items() if number) or "nothing"
