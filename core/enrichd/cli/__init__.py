"""The `enrichd` command. A command's module loads when it is named, and imports what is heavy as it runs."""

import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from enrichd.cli.terminal import inert, style, tell
from enrichd.errors import EnrichdError

# The sections of --help. Each command is `module:attribute` in this package.
_SECTIONS = {
    "Process files": {"run": "engine:run", "up": "engine:up", "batch": "batch:batch"},
    "Find and read": {
        "search": "find:search",
        "ls": "find:ls",
        "show": "show:show",
        "derived": "find:derived",
        "get": "files:get",
        "watch": "find:watch",
    },
    "Change": {"put": "files:put", "set": "files:set_", "rm": "files:rm", "erase": "erase:erase"},
    "Look after the pipeline": {
        "status": "pipeline:status",
        "failures": "pipeline:failures",
        "reprocess": "pipeline:reprocess",
    },
    "Look after the catalog": {
        "backup": "upkeep:backup",
        "restore": "upkeep:restore",
        "resume": "upkeep:resume",
        "verify": "upkeep:verify",
    },
    "Choose and write workers": {
        "workers": "workers:workers",
        "try": "trial:try_",
        "validate": "workers:validate",
        "models": "models:models",
    },
    "Roles of pods": {"serve": "roles:serve", "worker": "roles:worker", "operator": "roles:operator"},
    "Shell": {"completion": "completion:completion"},
}
_COMMANDS = {name: home for section in _SECTIONS.values() for name, home in section.items()}
_EXIT_CODES = {400: 2, 413: 2, 404: 3, 410: 3, 401: 4, 403: 4, 503: 5}


class _Enrichd(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, attribute = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"enrichd.cli.{module}"), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from enrichd.cli.wording import nearest

            ctx.fail(f"There is no command {args[0]!r}. {nearest(args[0], _COMMANDS)}".strip())
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, names in _SECTIONS.items():
            commands = [(name, command) for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), it.get_short_help_str(80)) for name, it in commands])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EnrichdError as error:
            _complain(str(error))
            ctx.exit(_EXIT_CODES.get(error.status, 1))
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:  # It may quote file names that the shell expanded.
            raise click.UsageError(inert(error.format_message(), lines=True), error.ctx) from None
        except KeyboardInterrupt:
            tell()
            tell("Interrupted.")
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)
        except OSError as error:
            _complain(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
            ctx.exit(1)


def _complain(message: str) -> None:
    first, *rest = message.split("\n")
    tell(style("Error: ", "bad"), first)
    for line in rest:
        tell(line)


@click.group(
    "enrichd",
    cls=_Enrichd,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Commands talk to ENRICHD_URL if it is set, and otherwise use the data folder (ENRICHD_DATA). "
    "Each has examples in its own --help.",
)
@click.version_option(package_name="enrichd", message="enrichd %(version)s")
def main() -> None:
    """Makes piles of documents, photos, audio and video searchable and erasable.

    \b
    Examples:
      enrichd run ~/Documents
      enrichd search invoice 2024
      enrichd up ~/Documents
    """
