"""Runs workers in tests, with no servers."""

from enrichd.testing.single import Result, run_worker

__all__ = ["Result", "run_worker"]
