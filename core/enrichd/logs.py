"""Logs hold ids, never paths or content."""

import logging
import traceback


def without_data(error: BaseException) -> str:
    """An exception's type and where it was raised. Its message is left out, as it may quote a file."""
    frames = traceback.extract_tb(error.__traceback__)
    trail = " > ".join(f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in frames[-8:])
    return f"{type(error).__name__} at {trail}"


def log_to_stderr() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("enrichd").setLevel(logging.INFO)
