"""Ingesting a folder of small files against `cp -r` and `sync`, and rescanning it against `find`.

Both forms are measured with no worker but the scanner: `enrichd run` as a whole command, and a catalog and one
scanner replica that are already running on NATS, from the batch's declaration until it is complete.
"""

import argparse
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import psutil

from enrichd import Client, EnrichdError
from enrichd.resources import GlobBatch

ENRICHD = str(Path(sys.executable).with_name("enrichd"))
FILE_BYTES = 2048
INGEST_TARGET, RESCAN_TARGET, MEMORY_TARGET_MB = 4, 8, 300
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("ENRICHD_")}


@dataclass
class Measure:
    seconds: float
    cpu_seconds: float
    peak_mb: dict[str, float]


def make_source(root: Path, files: int, per_folder: int) -> None:
    chance, long_ago = random.Random(0), (time.time() - 3600,) * 2
    for number in range(files):
        if number % per_folder == 0:
            (folder := root / f"folder-{number // per_folder:05}").mkdir(parents=True)
        (file := folder / f"file-{number:07}.bin").write_bytes(chance.randbytes(FILE_BYTES))
        os.utime(file, long_ago)


def family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    return []


def cpu_seconds() -> float:
    """Of everything that this process has started, ended or not."""
    own = psutil.Process()
    return sum(own.cpu_times()[2:4]) + sum(sum(it.cpu_times()[:4]) for it in own.children(recursive=True))


def measured(action: Callable[[], object], groups: dict[str, Callable[[], list[psutil.Process]]]) -> Measure:
    """A group's memory is the largest sum of its processes' resident sizes."""
    peaks, done = dict.fromkeys(groups, 0.0), threading.Event()

    def sample() -> None:
        while groups and not done.wait(0.1):
            for name, members in groups.items():
                with suppress(psutil.Error):
                    peaks[name] = max(peaks[name], sum(it.memory_info().rss for it in members()) / 1e6)

    os.sync()
    (sampler := threading.Thread(target=sample, daemon=True)).start()
    cpu, started = cpu_seconds(), time.perf_counter()
    action()
    measure = Measure(time.perf_counter() - started, cpu_seconds() - cpu, peaks)
    done.set()
    sampler.join()
    return measure


def shell(script: str, *arguments: Path) -> Measure:
    return measured(lambda: subprocess.run(["sh", "-c", script, "sh", *arguments], check=True), {})


def check(counted: int, files: int) -> None:
    if counted != files:
        raise SystemExit(f"The batch counted {counted:,} of {files:,} files.")


def as_a_command(folder: Path, files: int) -> list[Measure]:
    environment = ENVIRONMENT | {"ENRICHD_DATA": str(folder / "data")}
    command = [ENRICHD, "run", str(folder / "source"), "--no-default-workers"]
    groups = {
        "catalog": lambda: psutil.Process().children(),
        "scanner": lambda: [it for child in psutil.Process().children() for it in family(child.pid)[1:]],
    }
    measures = []
    for count in ("ingested", "unchanged"):
        measures.append(
            measured(
                lambda: subprocess.run(command, env=environment, check=True, capture_output=True), groups
            )
        )
        status = subprocess.check_output([ENRICHD, "status", "--json"], env=environment)
        check(msgspec.json.decode(status)["batches"][0][count], files)
    return measures


def as_services(folder: Path, files: int) -> list[Measure]:
    source, token = str(folder / "source"), "the-token-of-this-benchmark"
    batch = GlobBatch.parse({"metadata": {"name": "source"}})
    nats_port, port, metrics_port = free_ports(3)
    settings = {
        "ENRICHD_DATA": str(folder / "data"),
        "ENRICHD_URL": f"http://127.0.0.1:{port}",
        "ENRICHD_TOKEN": token,
        "ENRICHD_NATS_URL": f"nats://127.0.0.1:{nats_port}",
        "ENRICHD_WORKER": msgspec.json.encode(batch.assignment(source)).decode(),
        "ENRICHD_METRICS_ADDRESS": f"127.0.0.1:{metrics_port}",
    }
    nats = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin") or "nats-server"
    with (
        running([nats, "-js", "-a", "127.0.0.1", "-p", nats_port, "-sd", folder / "nats"], {}),
        running([ENRICHD, "serve", "--host", "127.0.0.1", "--port", port], settings) as catalog,
        running([ENRICHD, "worker"], settings) as scanner,
        Client(settings["ENRICHD_URL"], token) as client,
    ):

        def scan(glob: str, rescan: str) -> None:
            declaration = msgspec.structs.replace(batch.declaration(source, rescan), batch_definition=glob)
            client.batches.declare(batch.name, declaration)
            while client.batches.get(batch.name).state == "running":
                time.sleep(0.05)

        for _ in range(600):  # An empty scan shows that all three are up.
            with suppress(EnrichdError):
                scan("nothing", "")
                break
            time.sleep(0.1)
        groups = {"catalog": lambda: family(catalog), "scanner": lambda: family(scanner)}
        measures = []
        for count in ("ingested", "unchanged"):
            measures.append(measured(partial(scan, "**", rescan=count), groups))
            check(getattr(client.batches.get(batch.name), count), files)
        return measures


@contextmanager
def running(argv: list[object], settings: dict[str, str]) -> Iterator[int]:
    with subprocess.Popen(
        list(map(str, argv)), env=ENVIRONMENT | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [it.getsockname()[1] for it in sockets]


def row(files: int, name: str, measure: Measure, floor: Measure | None = None, target: int = 0) -> None:
    cells = [f"{files:,}", name, f"{measure.seconds:.2f}", f"{measure.cpu_seconds:.2f}"]
    cells += [f"{measure.seconds / files * 1e6:.0f}"]
    cells += [f"{measure.seconds / floor.seconds:.1f} (target {target})" if floor else ""]
    cells += [f"{peak:.0f}" if (peak := measure.peak_mb.get(it)) else "" for it in ("catalog", "scanner")]
    print(f"| {' | '.join(cells)} |", flush=True)


def compare(folder: Path, files: int, per_folder: int) -> None:
    make_source(source := folder / "source", files, per_folder)
    row(files, "`cp -r`, `sync`", copy := shell('cp -r "$1" "$2" && sync', source, folder / "copy"))
    shutil.rmtree(folder / "copy")
    finds = [shell('find "$1" -type f -printf "%s %T@ %p\\n" > /dev/null', source) for _ in range(3)]
    row(files, "`find`, median of 3", find := sorted(finds, key=lambda it: it.seconds)[1])
    for name, form in {"`enrichd run`": as_a_command, "Services": as_services}.items():
        ingest, rescan = form(folder, files)
        row(files, f"{name}: ingest", ingest, copy, INGEST_TARGET)
        row(files, f"{name}: rescan", rescan, find, RESCAN_TARGET)
        shutil.rmtree(folder / "data")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100_000], help="such as 100000 1000000")
    parser.add_argument("--per-folder", type=int, default=500)
    parser.add_argument("--quick", action="store_true", help="2,000 files")
    options = parser.parse_args()
    print(
        f"Files of {FILE_BYTES:,} bytes, {options.per_folder:,} to a folder, in a warm cache. "
        f"The target for memory is {MEMORY_TARGET_MB} MB each.\n"
    )
    print("| Files | Case | Wall (s) | CPU (s) | µs a file | Times the floor | Catalog (MB) | Scanner (MB) |")
    print("|---:|---|---:|---:|---:|---:|---:|---:|")
    for files in [2000] if options.quick else options.files:
        with tempfile.TemporaryDirectory(prefix="enrichd-ingest-") as folder:
            compare(Path(folder), files, options.per_folder)


if __name__ == "__main__":
    main()
