"""`enrichd run` on a folder of photos and PDFs, beside a bare process pool, and on 10 small files.

Each photo gets a stored thumbnail and each PDF its stored text. The pool is the limit: the bare libraries on
every core, with no catalog, no copy of the originals, no index and no fsync. enrichd runs twice. For that job
it also types each file, reads each photo's metadata and indexes the text. Its defaults add a thumbnail of each
PDF, languages, concepts and a search for embedded pictures. Figures are those of the whole command's median run.
"""

import argparse
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tests.support import samples

from benchmarks import inputs

ENRICHD = str(Path(sys.executable).with_name("enrichd"))
PEERS = str(Path(__file__).with_name("folder_peers.py"))
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("ENRICHD_")}
PHOTO_SHARE = 7 / 12


def make_folder(folder: Path, files: int, pixels: tuple[int, int], pages: int) -> Path:
    folder.mkdir()
    chance, long_ago = random.Random(0), (time.time() - 3600,) * 2
    photos = [samples.photo(picture=inputs.landscape(chance, pixels)) for _ in range(10)]
    for number in range(files):
        if number < round(files * PHOTO_SHARE):  # The bytes after a JPEG's end make each file distinct.
            file, content = folder / f"{number}.jpg", photos[number % 10] + b"%d" % number
        else:
            file, content = (
                folder / f"{number}.pdf",
                samples.pdf(*(inputs.prose(chance) for _ in range(pages))),
            )
        file.write_bytes(content)
        os.utime(file, long_ago)
    return folder


def measured(command: list[str]) -> tuple[float, float, float, bytes]:
    """Wall and CPU seconds, the peak of all its processes' resident megabytes together, and its output."""
    used, start, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.25)
                break
            with suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(f"{command[0]} ended with status {process.returncode}.")
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used, peak / 1e6, output


def check_complete(summary: dict, files: int) -> None:
    photos = round(files * PHOTO_SHARE)
    made = summary["summary"]["byDtype"]
    if summary["failures"] or made.get("thumbnail", 0) < photos or made.get("text") != files - photos:
        raise SystemExit(f"enrichd did not finish the job: {summary}")


def compare(folder: Path, out: Path, rounds: int, pixeltable: str | None) -> None:
    run = [ENRICHD, "run", str(folder), "--data", str(out), "--json"]
    job = ["--no-default-workers", "-f", str(Path(__file__).with_name("folder_job.yaml"))]
    commands = {
        "Bare process pool": [sys.executable, PEERS, "pool", str(folder), str(out)],
        "enrichd, that job": run + job,
        "enrichd, default workers": run,
    }
    if pixeltable:
        commands["Pixeltable"] = [pixeltable, PEERS, "pixeltable", str(folder), str(out)]
    sizes = [file.stat().st_size for file in folder.iterdir()]
    results = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            *figures, output = measured(command)
            results[name].append(figures)
            if command[0] == ENRICHD:
                check_complete(json.loads(output), len(sizes))
            shutil.rmtree(out)
    medians = {name: sorted(figures)[len(figures) // 2] for name, figures in results.items()}
    for name, (seconds, cpu, megabytes) in medians.items():
        print(
            f"| {len(sizes):,} files, {sum(sizes) / 1e6:.1f} MB | {name} | {seconds:.2f} | {cpu:.2f} "
            f"| {f'{megabytes:.0f}' if megabytes else ''} | {seconds / medians['Bare process pool'][0]:.2f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="60 files, one round")
    parser.add_argument("--files", type=int, default=1200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pixeltable", metavar="PYTHON", help="a Python that has pixeltable and pypdfium2")
    options = parser.parse_args()
    files, rounds = (60, 1) if options.quick else (options.files, options.rounds)
    print("| Folder | Way | Wall s | CPU s | Peak MB | Times the pool |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        compare(make_folder(root / "small", 10, (640, 480), 1), root / "out", rounds, options.pixeltable)
        compare(make_folder(root / "large", files, (1600, 1200), 4), root / "out", rounds, options.pixeltable)


if __name__ == "__main__":
    main()
