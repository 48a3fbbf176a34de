"""CAF's formats: the batch that worker-globfilter takes, and the messages that it sends for each match."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from enrichd import names
from enrichd.errors import InvalidInput
from enrichd.globs import Glob
from enrichd.wire.control import BatchRequest

_BATCH_TYPE = "GlobPattern"
_MESSAGE_TYPE = "DocumentMessage"
_PARTIAL_REFERENCE = "pi:datastorePartialReference"
_BINARY_FILE, _FILE_NAME, _REFERENCE = "field:binaryFile", "field:fileName", "field:binaryFileReference"
_FIXED_KEYS = (_PARTIAL_REFERENCE, _BINARY_FILE, _FILE_NAME, _REFERENCE)

# Each message repeats the parameters, and must leave room for the file's name and reference.
_MAX_PARAMETER_BYTES = names.MAX_MESSAGE_BYTES // 2


def check_batch(request: BatchRequest) -> None:
    """Raises `InvalidInput` for whatever CAF would refuse, and for what it would silently ignore."""
    _check_definition(request.batch_definition)
    # CAF also takes the plugin's full class name.
    if request.batch_type.rpartition(".")[2] != _BATCH_TYPE:
        raise InvalidInput(f"batchType {request.batch_type!r} is not known. Use {_BATCH_TYPE!r}.")
    if request.task_message_type != _MESSAGE_TYPE:
        raise InvalidInput(
            f"taskMessageType {request.task_message_type!r} is not known. Use {_MESSAGE_TYPE!r}."
        )
    params = request.task_message_params or {}
    for key, value in params.items():
        _check_parameter(key, value)
    if len(msgspec.json.encode(document(params, ref="", file_name=""))) > _MAX_PARAMETER_BYTES:
        raise InvalidInput(
            f"taskMessageParams adds more than {_MAX_PARAMETER_BYTES // 1024} KiB to a message. Shorten it."
        )
    if request.target_pipe is not None:
        names.check_token("targetPipe", request.target_pipe)


def document(params: dict[str, str] | None, *, ref: str, file_name: str) -> dict[str, Any]:
    """The decoded `taskData` for one file. `ref` is the bare UUID of its content."""
    params = params or {}
    if partial := params.get(_PARTIAL_REFERENCE, "").rstrip("/"):
        ref = f"{partial}/{ref}"
    values = {
        _BINARY_FILE: {"data": ref, "encoding": "storage_ref"},
        _FILE_NAME: {"data": file_name},
        _REFERENCE: {"data": ref},
    }
    # Where names collide the later one wins, as in CAF.
    fields = {params[key]: [value] for key, value in values.items() if params.get(key)}
    fields |= {name: [{"data": value}] for name, value in _with_prefix(params, "newField:").items()}
    members = {"fields": fields, "customData": _with_prefix(params, "cd:")}
    return {name: member for name, member in members.items() if member}


def task_message(pipe: str, task_id: str, data: dict[str, Any]) -> bytes:
    """A version 3 TaskMessage that carries `data` to a Document Worker."""
    return msgspec.json.encode(
        {
            "version": 3,
            "taskId": task_id,
            "taskClassifier": "DocumentWorker",
            "taskApiVersion": 1,
            "taskData": msgspec.json.encode(data),  # Bytes are written as base64.
            "taskStatus": "NEW_TASK",
            "context": {},
            "to": pipe,
            "tracking": None,
            "sourceInfo": {"name": "enrichd", "version": _own_version()},
        }
    )


def _check_definition(pattern: str) -> None:
    if not pattern:
        raise InvalidInput("batchDefinition is empty. Write a glob, such as '**' for every file.")
    if not Glob(pattern).can_match_relative_path():
        remedy = (
            "It names a folder: add '**' for the files in it."
            if pattern.endswith("/") and Glob(pattern[:-1]).can_match_relative_path()
            else "Paths are relative to the source and cannot leave it, so they have no leading '/', './' or "
            "'../', and no '//'. Write one such as 'reports/**.pdf'."
        )
        raise InvalidInput(f"batchDefinition {pattern!r} can never match. {remedy}")


def _check_parameter(key: str, value: str) -> None:
    prefix, colon, name = key.partition(":")
    if names.storable(key + value) != key + value:
        raise InvalidInput(f"taskMessageParams {key!r} holds a NUL or a lone surrogate. Remove it.")
    if not colon or prefix not in ("pi", "field", "newField", "cd"):
        raise InvalidInput(
            f"taskMessageParams key {key!r} has no known prefix. "
            "Start it with 'pi:', 'field:', 'newField:' or 'cd:'."
        )
    if prefix in ("pi", "field") and key not in _FIXED_KEYS:
        known = ", ".join(repr(fixed) for fixed in _FIXED_KEYS if fixed.startswith(prefix))
        raise InvalidInput(f"taskMessageParams key {key!r} is not known. With that prefix there is {known}.")
    if not name:
        raise InvalidInput(f"taskMessageParams key {key!r} has no name. Write one after the colon.")
    if key == _PARTIAL_REFERENCE and value and _escapes(value):
        raise InvalidInput(
            f"{_PARTIAL_REFERENCE} {value!r} escapes the store. Write a relative name such as 'case-7', "
            "with no backslash and no empty, '.' or '..' segment."
        )


def _escapes(partial: str) -> bool:
    # Any dot segment is refused, as HTTP clients resolve it in `/storage/{ref}` before they ask.
    return "\\" in partial or not {"", ".", ".."}.isdisjoint(partial.removesuffix("/").split("/"))


def _with_prefix(params: dict[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}


@cache
def _own_version() -> str:
    return version("enrichd")
