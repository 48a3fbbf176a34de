"""Runs every benchmark, one after another, and passes `--quick` on."""

import subprocess
import sys

TOPICS = [
    *("task_loop", "chain", "folder", "ingest", "catalog", "interfaces", "console"),
    *("workers", "media_workers", "models", "capacity", "operator_scale", "operator_wake"),
]

failed = []
for topic in TOPICS:
    print(f"\n## {topic}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{topic}", *sys.argv[1:]], check=False).returncode:
        failed.append(topic)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
