"""What workers there are, and whether a manifest would work."""

from __future__ import annotations

import inspect
import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from enrichd.cli import wording
from enrichd.cli.completion import worker_names
from enrichd.cli.connection import json_option
from enrichd.cli.terminal import Table, heading, say, say_json, say_lines, style, tell
from enrichd.errors import InvalidInput

if TYPE_CHECKING:
    from enrichd.resources import DataWorker


@click.command()
@click.argument("name", required=False, shell_complete=worker_names)
@json_option
def workers(name: str | None, as_json: bool) -> None:
    """List the installed workers, or describe one with its config.

    `enrichd status` shows those that are running.

    \b
    Examples:
      enrichd workers
      enrichd workers thumbnail
    """
    from enrichd.runtime.loading import available_workers

    if name:
        (say_json if as_json else _print_worker)(_described(name))
        return
    items = []
    for each in sorted(available_workers()):
        try:
            items.append(_described(each))
        except InvalidInput as error:
            items.append({"name": each, "default": False, "description": "", "problem": str(error)})
    if as_json:
        say_json({"items": items, "next": None})
        return
    Table("worker", "default", "does").add(
        (it["name"], "yes" if it["default"] else "", it["problem"] or it["description"].partition("\n")[0])
        for it in items
    )
    tell()
    tell("`enrichd workers NAME` shows one's config. `enrichd run FOLDER --with NAME` adds it to a run.")


def _described(name: str) -> dict[str, Any]:
    from pydantic.alias_generators import to_camel

    from enrichd.runtime.loading import load_worker
    from enrichd_workers import DEFAULT

    with redirect_stdout(sys.stderr):
        kind = load_worker(name)
    model = getattr(kind, "Config", None)
    schema = model.model_json_schema() if model else {}
    schema["properties"] = {to_camel(key): it for key, it in schema.get("properties", {}).items()}
    schema["required"] = [to_camel(key) for key in schema.get("required", [])]
    return {
        "name": name,
        "default": name in DEFAULT,
        "description": inspect.cleandoc(kind.__doc__ or sys.modules[kind.__module__].__doc__ or ""),
        "problem": None,
        "handles": kind.handles.model_dump(by_alias=True, exclude_defaults=True),
        "sideEffects": kind.side_effects,
        "timeoutSeconds": kind.timeout_seconds,
        "config": schema,
    }


def _print_worker(worker: dict[str, Any]) -> None:
    say(style(worker["name"], "strong"), style("  runs by default" if worker["default"] else "", "faint"))
    say_lines(worker["description"])
    heading("Handles")
    handles = [(key, ", ".join(it) if isinstance(it, list) else it) for key, it in worker["handles"].items()]
    Table(indent="  ").add([(key, wording.clipped(it, 300)) for key, it in handles] or [("every file", "")])
    if worker["sideEffects"]:
        say("  It has side effects, so it is never backfilled or rerun unasked.")
    if fields := worker["config"]["properties"]:
        heading("Config")
        Table("field", "type", "default", "meaning", indent="  ").add(
            (
                name,
                _type(field),
                "required" if name in worker["config"]["required"] else _default(field),
                field.get("description"),
            )
            for name, field in fields.items()
        )


def _type(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " | ".join(_type(it) for it in schema["anyOf"] if it.get("type") != "null")
    return " | ".join(map(str, schema["enum"])) if "enum" in schema else str(schema.get("type", "object"))


def _default(schema: dict[str, Any]) -> str:
    return "" if schema.get("default") is None else wording.value(schema["default"], 40)


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("-f", "--file", "more", multiple=True, type=click.Path(path_type=Path), hidden=True)
@json_option
def validate(files: tuple[Path, ...], more: tuple[Path, ...], as_json: bool) -> None:
    """Check manifests, with their code and config, or a CAF batch.

    It imports each worker's code, as a run would, and calls none of its methods.

    \b
    Examples:
      enrichd validate examples/inline/word-count.yaml
      enrichd validate examples/inline examples/image
    """
    from enrichd.cli.batch import read_batch
    from enrichd.resources import DataWorker, load_manifests

    if not (files := files + more):
        raise click.UsageError("Name a manifest, a folder of them, or a batch's JSON.")
    batches = [file for file in files if _is_caf_batch(file)]
    items = [_verdict("batch", str(file)) for file in batches if read_batch(file)]
    faults = []
    for resource in load_manifests([file for file in files if file not in batches]):
        try:
            unchecked = _check_worker(resource) if isinstance(resource, DataWorker) else None
            items.append(_verdict(resource.kind, resource.name, unchecked))
        except InvalidInput as error:
            faults.append(f"{resource.kind} {resource.name}: {error}")
    if faults:
        raise InvalidInput("\n".join(faults))
    if as_json:
        say_json({"items": items, "next": None})
        return
    for item in items:
        say(
            f"{item['kind']} {item['name']} is ",
            style("valid", "good"),
            f". {item['unchecked'] or ''}".rstrip(),
        )


def _verdict(kind: str, name: str, unchecked: str | None = None) -> dict[str, str | None]:
    return {"kind": kind, "name": name, "unchecked": unchecked}


def _is_caf_batch(file: Path) -> bool:
    """kubectl takes JSON too, and a manifest always names its API."""
    if file.suffix.lower() != ".json" or not file.is_file():
        return False
    with file.open("rb") as stream:
        return b"apiVersion" not in stream.read(1024 * 1024).replace(b"\0", b"")


def _check_worker(worker: DataWorker) -> str | None:
    """Raises `InvalidInput` for a fault. Returns a sentence on whatever this machine cannot check."""
    from enrichd.configuration import configured
    from enrichd.runtime.loading import load_worker
    from enrichd.runtime.messages import LoadError

    spec = worker.spec
    try:
        with redirect_stdout(sys.stderr):
            kind = load_worker(spec.uses, spec.code)
    except LoadError as error:
        if spec.image and error.reason in ("MissingDependency", "UnknownWorker"):
            return "Its code and config were not checked, as they need its image."
        raise
    environment = {**os.environ, **spec.plain_env}
    unset = sorted(set(re.findall(r"(?<!\$)\$\{([A-Za-z_]\w*)\}", str(spec.config))) - set(environment))
    try:
        configured(kind, spec.config, dict.fromkeys(unset, "") | environment)
    except InvalidInput as error:
        if not unset or "is not a field" in str(error) or "takes no config" in str(error):
            raise
    return f"Its config's values were not checked, as this shell lacks {', '.join(unset)}." if unset else None
