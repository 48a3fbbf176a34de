"""Runs every benchmark with all its peers, one after another. `--quick` runs each briefly."""

import subprocess
import sys

from benchmarks.contest import ROOT

RUNS = [
    ["task_loop", "--celery", "--postgres"],
    ["backlog_depth"],
    ["chain", "--celery"],
    ["folder", "--pixeltable", str(ROOT / ".tools" / "pixeltable" / "bin" / "python")],
    *([topic] for topic in ("ingest", "catalog", "interfaces", "console", "workers", "media_workers")),
    *([topic] for topic in ("models", "capacity", "operator_scale", "operator_wake")),
]

failed = []
for topic, *options in RUNS:
    print(f"\n## {topic}\n", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{topic}", *options, *sys.argv[1:]]
    if subprocess.run(command, check=False).returncode:
        failed.append(topic)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
