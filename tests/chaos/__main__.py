"""Runs a seeded workload under random faults, and checks what is left against a model."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path


def main():
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from chaos.run import run

    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a random one")
    parser.add_argument("--faults", type=int, default=200, help="default: 200")
    parser.add_argument("--files", type=int, default=50_000, help="default: 50,000")
    parser.add_argument(
        "--layout",
        choices=["large", "default"],
        default="large",
        help="large: PostgreSQL, S3, two catalogs and three NATS nodes; default: SQLite, a folder and one of each",
    )
    parser.add_argument(
        "--break-fence", action="store_true", help="let any run commit, which must be noticed"
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.

    folder = Path(tempfile.mkdtemp(prefix="enrichd-chaos-"))
    print(f"Seed {options.seed}. Logs and data are in {folder}, which stays if the run fails.", flush=True)
    result = run(folder, **vars(options), say=lambda line: print(line, flush=True))
    print(result.summary())
    if not result.findings:
        shutil.rmtree(folder)
    sys.exit(bool(result.findings))


if __name__ == "__main__":
    main()
