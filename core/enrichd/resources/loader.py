"""Reads DataWorkers and GlobBatches from the files that `kubectl apply -f` would take."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from enrichd.errors import InvalidInput
from enrichd.resources.base import API_VERSION, GROUP
from enrichd.resources.data_worker import DataWorker
from enrichd.resources.glob_batch import GlobBatch

_KINDS: dict[str, type[DataWorker | GlobBatch]] = {"DataWorker": DataWorker, "GlobBatch": GlobBatch}
_SUFFIXES = (".yaml", ".yml")
_LARGEST_FILE = 8 * 1024 * 1024


def load_manifests(paths: Iterable[str | Path]) -> list[DataWorker | GlobBatch]:
    """Reads files, and the YAML files directly in folders. Other kinds, such as a Secret, are passed over.

    A batch's `source.folder` comes back absolute. Raises `InvalidInput` with a line for each fault.
    """
    paths = list(paths)
    found: dict[tuple[str, str], tuple[Path, DataWorker | GlobBatch]] = {}
    faults: list[str] = []
    for file, named in _files(paths):
        try:
            documents = _documents(file)
        except InvalidInput as error:
            faults.append(f"{file}: {error}")
            continue
        for document in documents:
            try:
                resource = _resource(document, file, named=named)
            except InvalidInput as error:
                faults.append(f"{file}: {error}")
                continue
            if resource:
                first, twin = found.setdefault((resource.kind, resource.name), (file, resource))
                if twin != resource:
                    faults.append(f"{file}: {resource.kind} {resource.name} is also in {first}. Rename one.")
    if faults:
        raise InvalidInput("\n".join(faults))
    if paths and not found:
        raise InvalidInput(f"There is no DataWorker or GlobBatch in {', '.join(map(str, paths))}.")
    return [resource for _, resource in found.values()]


def _files(paths: Iterable[str | Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    for path in map(Path, paths):
        if path.is_dir():
            for file in sorted(path.iterdir()):
                if file.suffix.lower() in _SUFFIXES and not file.name.startswith("."):
                    yield file, False
        else:
            yield path, True


class _Loader(yaml.SafeLoader):
    """Reads YAML as kubectl does: a date or a time is text, a key is text, and no key comes twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != "tag:yaml.org,2002:merge":
                if key.value in seen:
                    problem = f"{key.value} is given twice. Remove one, or put '---' between resources"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return str(node.value)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        return self.construct_text(node) if ":" in node.value else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_text)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)


def _documents(file: Path) -> list[Any]:
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InvalidInput(f"{error.strerror}. Name a manifest, or a folder of them.") from error
    if len(content) > _LARGEST_FILE:
        raise InvalidInput("This is larger than 8 MiB, the most for a file of manifests. Split it.")
    try:
        documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidInput(f"The YAML is not valid{line}: {error.problem}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidInput("This cannot be read as YAML. Save the manifest as UTF-8 text.") from error
    return [item for document in documents for item in _items(document)]


def _items(document: Any) -> list[Any]:
    """`kubectl get -o yaml` wraps its resources in a List."""
    wraps = isinstance(document, dict) and document.get("kind") == "List"
    return list(document["items"]) if wraps and isinstance(document.get("items"), list) else [document]


def _resource(document: Any, file: Path, *, named: bool) -> DataWorker | GlobBatch | None:
    fields = document if isinstance(document, dict) else {}
    kind, api_version = str(fields.get("kind") or ""), str(fields.get("apiVersion") or "")
    if kind not in _KINDS:
        nearest = difflib.get_close_matches(kind, _KINDS, n=1, cutoff=0.75)
        if not kind and (named or "spec" in fields):
            raise InvalidInput(
                f"A manifest starts with 'apiVersion: {API_VERSION}' and a kind; this has no kind."
            )
        if nearest or api_version.startswith(GROUP):
            remedy = f"Did you mean {nearest[0]}?" if nearest else "Use DataWorker or GlobBatch."
            raise InvalidInput(f"{kind!r} is not a kind of enrichd. {remedy}")
        return None
    try:
        return _anchored(_KINDS[kind].parse(fields), file.absolute().parent)
    except InvalidInput as error:
        name = fields["metadata"].get("name") if isinstance(fields.get("metadata"), dict) else None
        raise InvalidInput(f"{kind} {name or 'with no name'}: {error}") from None


def _anchored(resource: DataWorker | GlobBatch, base: Path) -> DataWorker | GlobBatch:
    if isinstance(resource, DataWorker) or not (source := resource.spec.source) or not source.folder:
        return resource
    source = source.model_copy(update={"folder": str((base / Path(source.folder).expanduser()).resolve())})
    return resource.model_copy(update={"spec": resource.spec.model_copy(update={"source": source})})
