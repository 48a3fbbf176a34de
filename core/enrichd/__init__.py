"""The enrichd SDK: everything that a worker or a client of the catalog imports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from enrichd.client import Client as Client
    from enrichd.cpus import available_cpus as available_cpus
    from enrichd.errors import EnrichdError as EnrichdError
    from enrichd.errors import InvalidInput as InvalidInput
    from enrichd.errors import RetryLater as RetryLater
    from enrichd.errors import Unprocessable as Unprocessable
    from enrichd.globs import Glob as Glob
    from enrichd.handles import Handles as Handles
    from enrichd.ranges import RangeReader as RangeReader
    from enrichd.scan import DATA_FOLDER_MARKER as DATA_FOLDER_MARKER
    from enrichd.scan import Scan as Scan
    from enrichd.wire.elements import Element as Element
    from enrichd.wire.scans import Found as Found
    from enrichd.work import Entity as Entity
    from enrichd.work import Work as Work
    from enrichd.worker import Worker as Worker

# Names load on first use, so that the command line starts without pydantic.
_HOMES = {
    "Client": "client",
    "DATA_FOLDER_MARKER": "scan",
    "Element": "wire.elements",
    "EnrichdError": "errors",
    "Entity": "work",
    "Found": "wire.scans",
    "Glob": "globs",
    "Handles": "handles",
    "InvalidInput": "errors",
    "RangeReader": "ranges",
    "RetryLater": "errors",
    "Scan": "scan",
    "Unprocessable": "errors",
    "Work": "work",
    "Worker": "worker",
    "available_cpus": "cpus",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'enrichd' has no attribute {name!r}")
        return getattr(import_module(f"enrichd.{_HOMES[name]}"), name)
