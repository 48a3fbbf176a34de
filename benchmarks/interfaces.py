"""How long the command line takes to answer, from the start of its process to the end."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENRICHD = str(Path(sys.executable).with_name("enrichd"))
TARGET_MILLISECONDS = 300
COMMANDS = [
    "--help",
    "status",
    "search lighthouse",
    "ls --limit 100",
    "show /notes/7.txt",
    "get /notes/7.txt",
]


def milliseconds(argv: list[str], environment: dict[str, str], repeats: int) -> tuple[list[float], float]:
    """Each run's time on the clock, and the mean time on the CPU, which a busy machine disturbs less."""
    subprocess.run(argv, env=environment, check=True, capture_output=True)  # It may compile bytecode.
    times, cpu_before = [], _children_cpu_seconds()
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(argv, env=environment, check=True, capture_output=True)
        times.append((time.perf_counter() - started) * 1000)
    return times, (_children_cpu_seconds() - cpu_before) * 1000 / repeats


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, files: int, repeats: int) -> None:
    (notes := folder / "notes").mkdir()
    for number in range(files):
        subject = "lighthouse" if number % 10 == 0 else "harbour"
        (notes / f"{number}.txt").write_text(f"Note {number} is about the {subject} and those who keep it.\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ENRICHD_")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program has its bytecode.
    environment["ENRICHD_DATA"] = str(folder / "data")
    subprocess.run([ENRICHD, "run", notes], env=environment, check=True, capture_output=True)

    print(f"Against `enrichd up` with {files:,} files, {repeats} runs each.\n")
    print(f"| Command | Median (ms) | Slowest (ms) | CPU (ms) | Within {TARGET_MILLISECONDS} ms |")
    print("|---|---:|---:|---:|---|")
    cases = {"python -c pass": [sys.executable, "-c", "pass"]}
    cases |= {f"enrichd {command}": [ENRICHD, *command.split()] for command in COMMANDS}
    with subprocess.Popen(
        [ENRICHD, "up", "--port", "0"], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            if not any(b"/console/login" in line for line in server.stdout or ()):
                sys.exit("`enrichd up` did not start.")
            for name, argv in cases.items():
                times, cpu = milliseconds(argv, environment, repeats)
                median = statistics.median(times)
                verdict = "yes" if median <= TARGET_MILLISECONDS else "no"
                print(f"| `{name}` | {median:.0f} | {max(times):.0f} | {cpu:.0f} | {verdict} |")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small catalog and few runs")
    parser.add_argument("--files", type=int, help="the size of the catalog (default: 2,000)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), options.files or (20 if options.quick else 2000), 3 if options.quick else 20)


if __name__ == "__main__":
    main()
