"""Tab completion."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script for tab completion.

    \b
    Examples, for the shell's start-up file:
      eval "$(enrichd completion bash)"
      eval "$(enrichd completion zsh)"
      enrichd completion fish | source
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "enrichd", "_ENRICHD_COMPLETE", f"{shell}_source")


def worker_names(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from enrichd.runtime.loading import available_workers

    return [name for name in available_workers() if name.startswith(typed)]


def catalog_paths(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Asks only a server that is already running: starting a catalog would make the Tab key slow."""
    from enrichd.cli.connection import Target
    from enrichd.cli.terminal import inert
    from enrichd.errors import EnrichdError

    try:
        client = Target.of(ctx).server(timeout=2)
        listing = client.files.folder(typed.rpartition("/")[0] or "/", limit=500) if client else None
    except EnrichdError:
        return []
    if listing is None:
        return []
    paths = [f"{folder.rstrip('/')}/" for folder in listing.folders] + [it.path or "" for it in listing.files]
    return [path for path in paths if path.startswith(typed) and inert(path) == path]
