"""The rules for the names and values that people and workers hand to the catalog."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from enrichd.errors import InvalidInput

MAX_PATH_BYTES = 2048  # PostgreSQL indexes keys of up to about 2,700 bytes.
MAX_VALUE_BYTES = 1024 * 1024
MAX_VALUE_DEPTH = 100  # Far below Python's own limit, so that whatever is stored can be read back anywhere.
MAX_TITLE_LENGTH = 500
MAX_MESSAGE_BYTES = 256 * 1024

_REMEMBERED = 256  # The same few dtypes and types come with every task.
_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_MIME_TYPE = re.compile(r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}/[a-z0-9][a-z0-9!#$&^_.+-]{0,126}")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_DOT_SEGMENT = re.compile(r"/\.{0,2}(?:/|\Z)")


def storable(text: str) -> str:
    """Drops NUL and lone surrogates, which neither JSON encoders nor PostgreSQL accept."""
    return _UNSTORABLE.sub("", text)


@lru_cache(maxsize=_REMEMBERED)
def check_token(what: str, name: str) -> str:
    """For names that become part of a file name or a NATS subject: dtypes, pipes and workers."""
    if not _TOKEN.fullmatch(name):
        raise InvalidInput(
            f"{name!r} is not a valid {what}. Use up to 100 letters, digits, '-' and '_', "
            "starting with a letter or a digit."
        )
    return name


def check_label(what: str, name: str, *, longest: int = 200) -> str:
    """For names that may be any text: properties, concepts and titles."""
    if not isinstance(name, str) or not name.strip() or len(name) > longest or _UNSTORABLE.search(name):
        raise InvalidInput(f"A {what} must be text of 1 to {longest} characters, with no NUL in it.")
    return name


def check_title(title: str) -> str:
    return check_label("title", title, longest=MAX_TITLE_LENGTH)


def is_sha256(text: str) -> bool:
    return _SHA256.fullmatch(text) is not None


def checked_properties(properties: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        check_label("property's name", name): json_value(value) for name, value in (properties or {}).items()
    }


@lru_cache(maxsize=_REMEMBERED)
def check_mime_type(mime_type: str) -> str:
    """Returns the bare type, in lower case and without parameters such as `charset`."""
    bare = mime_type.partition(";")[0].strip().lower()
    if not _MIME_TYPE.fullmatch(bare):
        raise InvalidInput(f"{mime_type!r} is not a MIME type. Write one such as 'text/plain'.")
    return bare


def check_path(path: str) -> str:
    if not path.startswith("/") or _DOT_SEGMENT.search(path) or _UNSTORABLE.search(path):
        raise InvalidInput(
            "A path starts with '/' and holds no empty, '.' or '..' segment and no NUL, "
            "such as '/photos/cat.jpg'."
        )
    if len(path.encode()) > MAX_PATH_BYTES:
        raise InvalidInput(f"The path is longer than {MAX_PATH_BYTES} bytes. Shorten it.")
    return path


def json_value(value: Any, *, largest: int = MAX_VALUE_BYTES) -> Any:
    """Returns `value` as plain JSON data, or says why it cannot be stored."""
    try:
        try:
            encoded = msgspec.json.encode(value, enc_hook=_unwrapped)
        except UnicodeEncodeError:
            encoded = msgspec.json.encode(_scrubbed(value), enc_hook=_unwrapped)
        plain = msgspec.json.decode(encoded)
        if b"\\u0000" in encoded:
            plain = _scrubbed(plain)
    except (TypeError, ValueError, RecursionError, OverflowError) as error:
        raise InvalidInput(f"The value is not JSON ({error}). Use text, numbers, lists and dicts.") from error
    if len(encoded) > largest:
        raise InvalidInput(f"The value is larger than {largest // 1024} KiB. Store it as a derived file.")
    if len(encoded) > 2 * MAX_VALUE_DEPTH and encoded.count(b"[") + encoded.count(b"{") > MAX_VALUE_DEPTH:
        _check_depth(plain)
    return plain


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_VALUE_DEPTH + 1):
        holders = [item for item in level if isinstance(item, list | dict)]
        if not holders:
            return
        level = [item for holder in holders for item in (holder.values() if type(holder) is dict else holder)]
    raise InvalidInput(f"The value is nested more than {MAX_VALUE_DEPTH} deep. Flatten it.")


def _unwrapped(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {_scrubbed(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrubbed(item) for item in value]
    return value
