"""Hosts the engine for `run`, `up` and `batch`: signals, progress, and being found by other commands."""

import asyncio
import atexit
import gc
import logging
import os
import shlex
import signal
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import click
import uvloop

from enrichd.cli import wording
from enrichd.cli.choices import Resource
from enrichd.cli.connection import KNOCK_FILE, announced, announcement, data_folder
from enrichd.cli.progress import progress
from enrichd.cli.report import gather, print_report
from enrichd.cli.terminal import Table, say, say_json, style, tell
from enrichd.errors import Conflict, EnrichdError
from enrichd.local import Engine, Progress
from enrichd.resources import DataWorker, default_workers
from enrichd.wire.control import BatchRequest, BatchStatus

T = TypeVar("T")

_RESUME = "What was done is kept. Run the same command to go on from here."


def run(data: Path, resources: list[Resource], *, nats: str | None, as_json: bool) -> None:
    started = time.monotonic()
    uses = {it.spec.uses or "" for it in resources if isinstance(it, DataWorker)}

    async def work() -> None:
        with progress() as update:
            async with _engine(data, resources, nats) as engine:
                ended = await _settle(engine, lambda now: update(now.workers, now.batches))
                report = gather(engine.catalog, ended, uses, time.monotonic() - started)
        if as_json:
            say_json(report)
        else:
            found_unaided = data == data_folder(None) and not os.environ.get("ENRICHD_URL")
            print_report(report, "" if found_unaided else f" --data {shlex.quote(str(data))}")
        if failed := [batch for batch in report.batches if batch.state == "failed"]:
            raise EnrichdError("\n".join(f"The scan into {it.into} failed. {it.error}" for it in failed))

    _until_signal(work(), _RESUME)


def submit(data: Path, resources: list[Resource], request: BatchRequest, folder: str) -> BatchStatus:
    async def work() -> BatchStatus:
        with progress() as update:
            async with _engine(data, resources, None) as engine:
                batches = engine.catalog.batches
                batch = batches.submit(request, folder)
                await _settle(engine, lambda now: update(now.workers, [batches.get(batch.id)]))
                return batches.get(batch.id)

    return _until_signal(work(), "What was done is kept. `enrichd run` goes on from here.")


def up(data: Path, resources: list[Resource], *, host: str, port: int, nats: str | None) -> None:
    async def work() -> None:
        tell("Starting the workers.")
        async with _engine(data, resources, nats) as engine, _listening(engine, host, port) as (url, token):
            names = [
                it.name for it in resources if isinstance(it, DataWorker) and it.name not in engine.left_out
            ]
            declared = {it.name for it in resources if not isinstance(it, DataWorker)}
            batches = [batch for batch in engine.catalog.batches.list() if batch.id in declared]
            rows = [
                ("Data", data),
                ("Workers", wording.clipped(", ".join(names), 400) or "none"),
                *(("Scanning", f"into {batch.into}") for batch in batches),
                ("API", url),
                ("Console", f"{url}/console/login?token={quote(token, safe='')}"),
            ]
            Table().add((style(name, "strong"), text) for name, text in rows)
            with suppress(BrokenPipeError):
                say("Ready. Press Ctrl-C to stop.")
            await engine.run_forever()

    with suppress(click.exceptions.Exit):  # A signal is how it is meant to end.
        _until_signal(work(), "")


@asynccontextmanager
async def _engine(data: Path, resources: list[Resource], nats: str | None) -> AsyncIterator[Engine]:
    if url := announcement(data)[0]:
        raise Conflict(
            f"enrichd is already running on the data folder {data}, at {url}. "
            "Stop it first, hand it files with `enrichd put`, or name another folder with --data."
        )
    async with Engine(
        data,
        resources,
        nats_url=nats,
        database_url=os.environ.get("ENRICHD_DATABASE_URL") or None,
        blobs_url=os.environ.get("ENRICHD_BLOBS_URL") or None,
        # A program that this machine lacks should cost its own worker's results, and not the whole run.
        optional=[worker.name for worker in default_workers() if worker in resources],
    ) as engine:
        for name, reason in engine.left_out.items():
            tell(style("Warning: ", "notable"), f"{name} is left out. {reason}")
        yield engine


async def _settle(engine: Engine, on_progress: Callable[[Progress], None]) -> Progress:
    door = asyncio.create_task(_answer_a_knock(engine))
    try:
        return await engine.settle(on_progress)
    finally:
        door.cancel()
        await asyncio.gather(door, return_exceptions=True)


async def _answer_a_knock(engine: Engine) -> None:
    """A run loads the API, which is slow to import, only once another command wants to look at the catalog."""
    while not (engine.catalog.data / KNOCK_FILE).exists():
        await asyncio.sleep(0.2)
    await asyncio.to_thread(import_module, "enrichd.api")
    async with _listening(engine, "127.0.0.1", 0):
        await asyncio.Event().wait()


@asynccontextmanager
async def _listening(engine: Engine, host: str, port: int) -> AsyncIterator[tuple[str, str]]:
    from enrichd.api import listening
    from enrichd.server import tokens_for

    tokens = tokens_for(engine.catalog.data)
    async with listening(engine.catalog, tokens, host, port) as url:
        with announced(engine.catalog.data, url, tokens.admin):
            yield url, tokens.admin


def _until_signal(work: Coroutine[Any, Any, T], farewell: str) -> T:
    """The first signal stops the engine cleanly. A second one ends the process, which loses nothing either."""
    received: list[signal.Signals] = []

    async def guarded() -> T:
        task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()

        def stop(number: signal.Signals) -> None:
            if received and number != signal.SIGHUP:
                click.echo("\x1b[?25h", nl=False, err=True)  # The progress bar hides the cursor.
                os._exit(128 + number)
            received.append(number)
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respects nohup.
                loop.add_signal_handler(number, stop, number)
        return await task

    atexit.register(gc.freeze)  # Python would search every module for garbage as it exits.
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    try:
        return uvloop.run(guarded())
    except asyncio.CancelledError:
        if not received:
            raise
        with suppress(OSError):  # After a hang-up there is no terminal to tell.
            tell()
            tell(f"Stopped. {farewell}".strip())
        raise click.exceptions.Exit(128 + received[0]) from None
