"""Finds a worker's class and readies an instance of it. This runs user code, so no supervisor imports it."""

import difflib
import hashlib
import linecache
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from types import ModuleType

import msgspec

from enrichd.configuration import configured
from enrichd.errors import EnrichdError, InvalidInput, Unprocessable
from enrichd.handles import Handles
from enrichd.runtime.messages import LoadError
from enrichd.wire.control import Assignment
from enrichd.wire.tasks import Registration
from enrichd.worker import Worker
from enrichd_workers import BUILT_IN

ENTRY_POINT_GROUP = "enrichd.workers"
_EXTRAS = {
    "azure": ("azure",),
    "heic": ("pillow_heif",),
    "models": (
        "ctranslate2",
        "faster_whisper",
        "huggingface_hub",
        "onnx",
        "onnxruntime",
        "safetensors",
        "tokenizers",
    ),
    "phones": ("phonenumbers",),
}


def available_workers() -> dict[str, str]:
    """Each name that `uses` takes, with its `module:Class`. No package can replace a built-in worker."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)} | BUILT_IN


def load_worker(uses: str | None = None, code: str | None = None) -> type[Worker]:
    """The class in `code`, or the one that `uses` names. Raises `LoadError`."""
    if code is not None:
        return _defined_in(code)
    if not uses:
        raise LoadError("UnknownWorker", "Give either uses (a worker's name) or code (a Worker class).")
    target = uses if ":" in uses else BUILT_IN.get(uses) or _installed(uses)
    module_name, _, class_name = target.partition(":")
    with _explained("InvalidCode", f"Importing {module_name}"):
        module = import_module(module_name)
    try:
        kind: object = reduce(getattr, class_name.split("."), module)
    except AttributeError:
        remedy = _nearest(class_name, list(_workers_in(module))) or "Check the class's name."
        raise LoadError("UnknownWorker", f"{module_name} has no class {class_name!r}. {remedy}") from None
    if not (isinstance(kind, type) and issubclass(kind, Worker)):
        raise LoadError("InvalidCode", f"{target} is not a worker. Name a subclass of enrichd.Worker.")
    return kind


def prepared(assignment: Assignment) -> tuple[Worker, Registration]:
    """An instance that is ready for tasks, and what the catalog must know of it. Raises `LoadError`."""
    kind = load_worker(assignment.uses, assignment.code)
    if kind.execute is Worker.execute:
        raise LoadError("InvalidCode", f"{kind.__name__} has no execute(self, work) method. Add one.")
    with _explained("InvalidConfig", "Reading the config"):
        worker = configured(kind, assignment.config, os.environ)
    with _explained("PrepareFailed", "prepare()"):
        worker.prepare()
    with _explained("InvalidHandles", "Reading `handles`"):
        if not isinstance(worker.handles, Handles):
            raise InvalidInput(f"{kind.__name__}.handles is not a Handles. Write Handles(mime_types=[…]).")
        handles = Handles.model_validate(worker.handles.model_dump(by_alias=True) | assignment.handles)
    shape = [assignment.uses, assignment.code, assignment.config, str(worker.version)]
    return worker, Registration(
        assignment.revision,
        handles.model_dump(by_alias=True),
        _digest(msgspec.json.encode(shape, order="sorted")),
        bool(worker.side_effects),
        bool(worker.settles_type),
    )


def described(error: BaseException) -> str:
    """One of our own errors as it was written, and any other with its type."""
    if isinstance(error, EnrichdError | Unprocessable) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _installed(name: str) -> str:
    known = available_workers()
    if name not in known:
        remedy = _nearest(name, list(known)) or "`enrichd workers` lists them; `module:Class` names your own."
        raise LoadError("UnknownWorker", f"There is no worker named {name!r}. {remedy}")
    return known[name]


def _nearest(name: str, known: list[str]) -> str | None:
    close = difflib.get_close_matches(name, known, n=1) or [each for each in known if name and name in each]
    return f"Did you mean {close[0]}?" if close else None


def _defined_in(code: str) -> type[Worker]:
    module = ModuleType(f"enrichd_inline_{_digest(code.encode())}")
    file = f"<code {module.__name__[-6:]}>"
    sys.modules[module.__name__] = module  # pydantic and dataclasses look a class's module up by name.
    linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
    with _explained("InvalidCode", "Running the code"):
        exec(compile(code, file, "exec"), module.__dict__)
    own = {kind for kind in _workers_in(module).values() if kind.__module__ == module.__name__}
    leaves = [kind for kind in own if not own.intersection(kind.__subclasses__())]
    if len(leaves) != 1:
        found = " and ".join(sorted(kind.__name__ for kind in leaves)) or "none"
        raise LoadError(
            "InvalidCode", f"The code must define one subclass of enrichd.Worker; it has {found}."
        )
    return leaves[0]


def _workers_in(module: ModuleType) -> dict[str, type[Worker]]:
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Worker) and value is not Worker
    }


@contextmanager
def _explained(reason: str, step: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise LoadError("MissingDependency", _missing(error.name or str(error))) from error
    except SyntaxError as error:
        where = "The code" if (error.filename or "<").startswith("<") else error.filename
        text = f": {error.text.strip()}" if error.text else ""
        raise LoadError(
            reason, f"{where} has a syntax error at line {error.lineno} ({error.msg}){text}"
        ) from error
    except (EnrichdError, Unprocessable) as error:
        raise LoadError(reason, described(error)) from error
    except (Exception, SystemExit) as error:
        inline = [
            frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename[:6] == "<code "
        ]
        where = f" at line {inline[-1].lineno}" if inline else ""
        raise LoadError(reason, f"{step} failed{where}: {described(error)}") from error


def _missing(module: str) -> str:
    package = module.partition(".")[0]
    for extra, packages in _EXTRAS.items():
        if package in packages:
            return f"This worker needs the {extra} extra. Install it with: pip install 'enrichd[{extra}]'"
    return f"The module {module!r} is not installed. Check its name, install it, or use an image that has it."


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
