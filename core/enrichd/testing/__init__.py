"""Runs workers in tests, with no servers: one on a file with `run_worker`, or several with `Pipeline`."""

from typing import TYPE_CHECKING, Any

from enrichd.testing.single import Result, run_worker

if TYPE_CHECKING:
    from enrichd.testing.pipeline import Pipeline
else:

    def __getattr__(name: str) -> Any:
        """`enrichd try` needs only `run_worker`, and should not wait for the engine to be imported."""
        if name != "Pipeline":
            raise AttributeError(f"module 'enrichd.testing' has no attribute {name!r}")
        from enrichd.testing.pipeline import Pipeline

        return Pipeline


__all__ = ["Pipeline", "Result", "run_worker"]
