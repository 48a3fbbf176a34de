"""The cache of models, for machines and clusters that cannot download."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from enrichd.cli import wording
from enrichd.cli.connection import json_option
from enrichd.cli.terminal import Table, say_json, tell

if TYPE_CHECKING:
    from enrichd_workers.models.cache import Model


@click.group()
def models() -> None:
    """Fill and list the cache of models.

    ENRICHD_MODELS names the cache, by default ~/.cache/enrichd/models.

    \b
    Examples:
      enrichd models list
      enrichd models pull audio-to-text
    """


@models.command()
@click.argument("names", nargs=-1)
@json_option
def pull(names: tuple[str, ...], as_json: bool) -> None:
    """Download and convert models, for use offline.

    A name is a worker's, a hub model's or a folder's. With none, it takes every worker's default model.

    \b
    Examples:
      enrichd models pull
      enrichd models pull image-tags openai/whisper-base
    """
    from enrichd_workers.models import cache

    pulled = []
    for name in names or cache.DEFAULTS:
        tell(f"Getting {name}")
        pulled += cache.pull([name])
    _print_models(pulled, as_json)


@models.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the default models and those in the cache.

    \b
    Example:
      enrichd models list
    """
    from enrichd_workers.models import cache

    _print_models(cache.listing(), as_json)


def _print_models(listed: list[Model], as_json: bool) -> None:
    if as_json:
        items = [
            {
                "name": it.name,
                "worker": it.worker,
                "cached": it.cached,
                "size": it.size,
                "folder": str(it.folder),
            }
            for it in listed
        ]
        say_json({"items": items, "next": None})
        return
    Table("model", "default of", ">size", "folder").add(
        (it.name, it.worker, *((wording.size(it.size), it.folder) if it.cached else ("-", "not cached")))
        for it in listed
    )
