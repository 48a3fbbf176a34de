"""The laptop form: a catalog, a queue and every worker, in one process and its children."""

from enrichd.local.engine import Engine
from enrichd.local.progress import Progress

__all__ = ["Engine", "Progress"]
