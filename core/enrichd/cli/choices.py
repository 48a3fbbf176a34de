"""Turns what was typed (folders, workers, manifests) into the resources that a cluster would be given."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.util import decode_source
from pathlib import Path

from enrichd.cli import wording
from enrichd.cli.arguments import catalog_path
from enrichd.errors import InvalidInput
from enrichd.resources import DataWorker, GlobBatch, default_workers, fingerprint, load_manifests

Resource = DataWorker | GlobBatch


def chosen_resources(
    manifests: Sequence[Path], added: Iterable[str], dropped: Iterable[str], *, defaults: bool
) -> list[Resource]:
    """A manifest replaces the default or added worker of its name."""
    listed = [*(default_workers() if defaults else []), *map(worker_named, added), *load_manifests(manifests)]
    chosen = {(resource.kind, resource.name): resource for resource in listed}
    running = [name for kind, name in chosen if kind == "DataWorker"]
    for name in dropped:
        if name not in running:
            remedy = wording.nearest(name, running) or f"The run has: {', '.join(running) or 'none'}."
            raise InvalidInput(f"--without {name} names no worker of this run. {remedy}")
        chosen.pop(("DataWorker", name), None)
    return list(chosen.values())


def worker_named(typed: str) -> DataWorker:
    """Takes a worker's name, `module:Class`, a Python file, or a manifest with `:name` if it holds several."""
    if manifest := re.fullmatch(r"(.+\.(?:ya?ml|json))(?::(.+))?", typed, re.IGNORECASE):
        return _from_manifest(Path(manifest[1]), manifest[2])
    if typed.endswith(".py"):
        name, spec = Path(typed).stem, {"code": _code(Path(typed))}
    else:
        module, _, name = typed.rpartition(":")
        _import_from_here(module)
        spec = {"uses": typed}
    kebab = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name)
    return DataWorker.parse({"metadata": {"name": _label(kebab, "worker")}, "spec": spec})


def _from_manifest(file: Path, name: str | None) -> DataWorker:
    workers = {it.name: it for it in load_manifests([file]) if isinstance(it, DataWorker)}
    if not workers:
        raise InvalidInput(f"{file} holds no DataWorker.")
    if name not in workers and (name or len(workers) > 1):
        raise InvalidInput(
            f"{file} holds {', '.join(workers)}. Name one, as in {file}:{next(iter(workers))}."
        )
    return workers[name or next(iter(workers))]


def _code(file: Path) -> str:
    try:
        return decode_source(file.read_bytes()) or "\n"
    except OSError as error:
        raise InvalidInput(f"{file}: {error.strerror}. Name a Python file with one Worker class.") from None
    except (SyntaxError, UnicodeDecodeError):
        raise InvalidInput(f"{file} cannot be read as Python. Save it as UTF-8.") from None


def _import_from_here(module: str) -> None:
    """Lets `module:Class` name a module of the current folder, here and in the workers' processes."""
    top = module.partition(".")[0]
    if top and (Path(f"{top}.py").is_file() or Path(top).is_dir()):
        sys.path.append(here := str(Path.cwd()))
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), here]))


def folder_batch(folder: Path, glob: str | None, into: str | None, interval: str | None = None) -> GlobBatch:
    """The same folder and destination always give the same batch, which is how a rerun knows what is new."""
    if not folder.is_dir():
        if folder.exists():
            raise InvalidInput(f"{folder} is not a folder. Name its folder, or store it with `enrichd put`.")
        raise InvalidInput(f"The folder {folder} does not exist. Name a folder of files.")
    source = str(folder.resolve())
    if source != source.encode(errors="replace").decode():
        raise InvalidInput(f"The name of the folder {folder} is not UTF-8. Rename it, or name its parent.")
    name = Path(os.path.normpath(folder.absolute())).name
    into = catalog_path(name if into is None else into)
    spec = {"source": {"folder": source}, "batchDefinition": glob, "into": into, "interval": interval}
    batch_name = f"{_label(name, 'folder', 40)}-{fingerprint(source, into)[:6]}"
    try:
        return GlobBatch.parse({"metadata": {"name": batch_name}, "spec": spec})
    except InvalidInput as error:
        in_options = re.sub(r"\bspec\.(into|interval)\b", r"--\1", str(error).removeprefix("spec: "))
        raise InvalidInput(re.sub(r"(spec\.)?batchDefinition", "--glob", in_options)) from None


def _label(text: str, otherwise: str, longest: int = 63) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:longest].strip("-") or otherwise
