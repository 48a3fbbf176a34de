"""Each audio, video and hook worker beside its bare call, on a small and a large input.

The bare call of an ffmpeg worker is the very ffprobe and ffmpeg commands that it runs, replayed without it.
"""

import argparse
import json
import pkgutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import urllib3

from enrichd import Work, Worker
from enrichd.configuration import configured
from enrichd.testing import run_worker
from enrichd_workers import BUILT_IN
from enrichd_workers.hooks.jvm import command

Call = Callable[[], object]
HEADER = "| Worker | Input | Bare, ms | Worker, ms | Added, ms | Added |\n|---|---|--:|--:|--:|--:|"

_RECEIVER = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Sink(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 204 No Content\\r\\n\\r\\n")
server = HTTPServer(("127.0.0.1", 0), Sink)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
"""
_SCRIPT = "def isHandled(e, p) { true }\ndef execute(s, d) { d.set('lines', s.readLines('UTF-8').size()) }"
_BARE_SCRIPT = """
def run = { new File(args[0]).withInputStream { it.readLines('UTF-8').size() } }
System.in.newReader().eachLine { println run(); System.out.flush() }
"""


def prepared(name: str, **config: Any) -> Any:
    worker = configured(pkgutil.resolve_name(BUILT_IN[name]), config, {})
    worker.prepare()
    return worker


def row(name: str, label: str, worker: Worker, file: Path, bare: Call, repeats: int, **options: Any) -> str:
    """Times `is_handled` and `execute`, in turns with the bare call, and gives the medians after a first run."""
    times: dict[str, list[float]] = {"bare": [], "worker": []}

    class Timed(Worker):
        def execute(self, work: Work) -> None:
            timed("worker", lambda: worker.is_handled(work.element, None) and worker.execute(work))

    def timed(who: str, call: Call) -> None:
        started = time.perf_counter()
        call()
        times[who].append((time.perf_counter() - started) * 1000)

    for _ in range(repeats + 1):
        timed("bare", bare)
        run_worker(Timed(), file, **options)
    alone, whole = (statistics.median(taken[1:]) for taken in times.values())
    return f"| `{name}` | {label} | {alone:.1f} | {whole:.1f} | {whole - alone:+.1f} | {whole / alone - 1:+.0%} |"


def made(file: Path, sources: str) -> Path:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *sources.split(), file], check=True)
    return file


def replay(worker: Worker, file: Path, folder: Path) -> Call:
    commands: list[list[str]] = []

    class Recorded(Worker):
        def execute(self, work: Work) -> None:
            with patch("subprocess.Popen", wraps=subprocess.Popen) as started:
                worker.execute(work)
            moves = {str(work.local_path()): str(file), str(work.scratch()): str(folder)}
            for call in started.call_args_list:
                commands.append(words := list(call.args[0]))
                for old, new in moves.items():
                    words[:] = [word.replace(old, new) for word in words]

    run_worker(Recorded(), file)
    return lambda: [subprocess.run(words, check=True, capture_output=True) for words in commands]


def ffmpeg_rows(folder: Path, quick: bool) -> Iterator[str]:
    sizes = [(1, "320x180", 1, 1)] if quick else [(1, "320x180", 1, 7), (5, "1280x720", 60, 3)]
    for seconds, size, audio_seconds, repeats in sizes:
        picture = f"-f lavfi -i testsrc2=size={size}:rate=25 -f lavfi -i sine -t {seconds} -preset ultrafast"
        inputs = {
            "video": (f"{seconds} s, {size}, H.264", made(folder / "video.mp4", picture)),
            "audio": (
                f"{audio_seconds} s, MP3",
                made(folder / "audio.mp3", f"-f lavfi -i sine -t {audio_seconds}"),
            ),
        }
        for name in (name for name, home in BUILT_IN.items() if ".media." in home):
            worker, (label, file) = prepared(name), inputs[name.partition("-")[0]]
            yield row(name, label, worker, file, replay(worker, file, folder), repeats)


def hook_rows(folder: Path, quick: bool) -> Iterator[str]:
    text, repeats = folder / "text.txt", 5 if quick else 200
    groovy, pool = prepared("groovy", script=_SCRIPT), urllib3.PoolManager()
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen([*command(None, [], 256)[:-1], "-e", _BARE_SCRIPT, text], **pipes) as jvm,
        subprocess.Popen([sys.executable, "-c", _RECEIVER], **pipes) as receiver,
    ):
        try:
            url = receiver.stdout.readline().strip()
            webhook = prepared("webhook", url=url, body={"text": "{{ text }}"})

            def post() -> None:
                body = json.dumps({"text": text.read_text()}, ensure_ascii=False)
                pool.request("POST", url, body=body.encode())

            def count() -> None:
                jvm.stdin.write("\n")
                jvm.stdout.readline()

            for label, lines in (("1 kB of text", 25), ("1 MB of text", 25_000)):
                text.write_text("The lighthouse keeper wrote every day.\n" * lines)
                yield row("groovy", label, groovy, text, count, repeats)
                yield row("webhook", label, webhook, text, post, repeats)
        finally:
            receiver.kill()
            groovy.jvm.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        for rows in (ffmpeg_rows, hook_rows):
            for line in rows(Path(folder), quick):
                print(line, flush=True)


if __name__ == "__main__":
    main()
