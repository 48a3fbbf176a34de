"""Benchmarks. Each is run as `python -m benchmarks.<topic>`, takes `--quick` and prints a Markdown table."""

import sys
from pathlib import Path

# They start their servers with the same helpers as the tests.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
