"""Finds the catalog that a command is meant for: a named server, a running `up`, or a data folder."""

from __future__ import annotations

import fcntl
import functools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from enrichd.errors import Conflict, NotFound, Unauthorized

if TYPE_CHECKING:
    from enrichd.client import Client

Command = Callable[..., None]

_URL_FILE = "url"
KNOCK_FILE = "knock"
"""A command that finds the data folder in use leaves this file, and `enrichd run` then starts to listen."""
_LOCK_PATIENCE_SECONDS = 20  # Commands in one pipeline or loop take turns at the data folder.

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
data_option = click.option(
    "--data",
    envvar="ENRICHD_DATA",
    show_envvar=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The data folder, by default ~/.local/share/enrichd.",
)
_url_option = click.option(
    "--url",
    envvar="ENRICHD_URL",
    show_envvar=True,
    metavar="URL",
    help="A server, reached with ENRICHD_TOKEN.",
)


def data_folder(given: Path | None) -> Path:
    shared = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return Path(given or os.environ.get("ENRICHD_DATA") or shared / "enrichd").expanduser().absolute()


def holds_catalog(data: Path) -> bool:
    from enrichd.scan import DATA_FOLDER_MARKER

    return bool(os.environ.get("ENRICHD_DATABASE_URL")) or (data / DATA_FOLDER_MARKER).exists()


@contextmanager
def announced(data: Path, url: str, token: str) -> Iterator[None]:
    """Tells other commands where this process listens. The lock dies with it, so no stale URL is believed."""
    draft = data / f"{_URL_FILE}.new"
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        generated = token != os.environ.get("ENRICHD_TOKEN", "").strip()  # The user's own is never written.
        print(url, token if generated else "", sep="\n", file=file, flush=True)
        record = draft.replace(data / _URL_FILE)
        try:
            yield
        finally:
            record.unlink(missing_ok=True)


def announcement(data: Path) -> tuple[str, str]:
    """The URL and the generated token of the process that serves this data folder, or empty strings."""
    with suppress(FileNotFoundError, NotADirectoryError), (data / _URL_FILE).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.readline().strip(), file.readline().strip()
    return "", ""


class Target:
    def __init__(self, url: str | None, data: Path) -> None:
        self.url = url
        self.data = data
        self.embedded = False
        """Whether `connect` had to start the catalog itself, in which case no worker is running."""

    @classmethod
    def of(cls, ctx: click.Context) -> Target:
        data_typed, url_typed = (
            ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in ("data", "url")
        )
        if data_typed and url_typed and not ctx.resilient_parsing:
            ctx.fail("Give --url or --data, and not both.")
        return cls(None if data_typed else ctx.params.get("url"), data_folder(ctx.params.get("data")))

    def server(self, *, timeout: float = 60) -> Client | None:
        """A client of the server that is named, or of the one that holds the data folder."""
        from enrichd.client import Client

        token = os.environ.get("ENRICHD_TOKEN")
        if self.url and token:
            return Client(self.url, token, timeout=timeout)
        local_url, local_token = announcement(self.data)
        if not (url := self.url or local_url):
            return None
        # The data folder's token goes to the data folder's server, and to no other.
        if url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == local_url:
            token = local_token or token
        if not token:
            raise Unauthorized(f"The server at {url} needs a token. Set ENRICHD_TOKEN.")
        return Client(url, token, timeout=timeout)

    @contextmanager
    def connect(self, *, create: bool = False, share: bool = False) -> Iterator[Client]:
        """Only with `create` is a catalog made. With `share`, other commands can use one that is started here."""
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        with ExitStack() as stack:
            while not (client := self.server()):
                try:
                    client = self._embed(stack, create, share)
                    break
                except Conflict:
                    if time.monotonic() > deadline:
                        raise
                    (knock := self.data / KNOCK_FILE).touch()
                    time.sleep(0.5)
                    knock.unlink(missing_ok=True)
            yield stack.enter_context(client)

    def _embed(self, stack: ExitStack, create: bool, share: bool) -> Client:
        if not create and not holds_catalog(self.data):
            raise NotFound(
                f"There is no catalog in {self.data}. Make one with `enrichd run FOLDER`, "
                "or name yours with ENRICHD_DATA or ENRICHD_URL."
            )
        from enrichd.cli.turns import yielding_output
        from enrichd.client import Client
        from enrichd.server import embedded

        with ExitStack() as opened:
            if not share:
                opened.enter_context(yielding_output((self.data / KNOCK_FILE).exists))
            url, token = opened.enter_context(embedded(self.data))
            if share:
                opened.enter_context(announced(self.data, url, token))
            stack.push(opened.pop_all())
        self.embedded = True
        return Client(url, token)


def client_options(command: Command) -> Command:
    """Adds `--json`, `--url` and `--data`. The command receives `as_json`, and a `Target` before the rest."""

    @functools.wraps(command)
    def with_target(url: str | None, data: Path | None, **options: Any) -> None:
        command(Target.of(click.get_current_context()), **options)

    return json_option(_url_option(data_option(with_target)))
