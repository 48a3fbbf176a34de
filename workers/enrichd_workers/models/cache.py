"""Finds a model by hub name or folder, and downloads and converts it once for all processes."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from enrichd import EnrichdError

DEFAULTS = {
    "audio-to-text": "openai/whisper-small",
    "entity-extractor": "dslim/bert-base-NER",
    "image-tags": "microsoft/resnet-50",
    "image-match": "facebook/dinov2-small",
}
CARD = "enrichd-model.json"
"""Marks a converted model, and holds its architecture and what its worker needs to know."""

_LIBRARIES = ("ctranslate2", "faster_whisper", "huggingface_hub", "onnx", "onnxruntime", "safetensors")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# Only data is fetched: neither code nor pickles, which run code when they are read.
_HUB_FILES = ["*config.json", "tokenizer.json", "vocab.txt", "model.safetensors"]


class ModelUnavailable(EnrichdError):
    """A model cannot be had, or is not one that the worker can run."""


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path

    @property
    def card(self) -> Any:
        return json.loads((self.folder / CARD).read_bytes())

    @property
    def cached(self) -> bool:
        return (self.folder / CARD).is_file()

    @property
    def size(self) -> int:
        """In bytes; 0 until it is cached."""
        return sum(file.stat().st_size for file in self.folder.glob("*"))

    @property
    def worker(self) -> str | None:
        """The worker whose default this is."""
        return next((worker for worker, name in DEFAULTS.items() if name == self.name), None)


def cache_folder() -> Path:
    if folder := os.environ.get("ENRICHD_MODELS"):
        return Path(folder).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "enrichd" / "models"


def pull(names: Iterable[str] = ()) -> list[Model]:
    """Fills the cache. A name is a worker's, a hub model's or a folder's; none means all the defaults."""
    return [_ensured(DEFAULTS.get(name, name)) for name in list(names) or DEFAULTS]


def listing() -> list[Model]:
    """The defaults, cached or not, and then whatever else the cache holds."""
    cards = sorted(cache_folder().glob(f"[!.]*/{CARD}"))
    held = [Model(json.loads(card.read_bytes())["name"], card.parent) for card in cards]
    return [_located(name) for name in DEFAULTS.values()] + [model for model in held if not model.worker]


def obtain(name: str, architecture: str) -> Model:
    model = _ensured(name)
    if (found := model.card["architecture"]) != architecture:
        raise ModelUnavailable(
            f"{name} is a {found} model, and this worker runs {architecture} models. Change config.model."
        )
    return model


def _located(name: str) -> Model:
    source = Path(name).expanduser().absolute()
    if (source / CARD).is_file():
        return Model(name, source)
    if (weights := source / "model.safetensors").is_file():
        version = os.fsencode(f"{source} {weights.stat().st_size} {weights.stat().st_mtime_ns}")
        return Model(str(source), cache_folder() / f"folder-{hashlib.sha256(version).hexdigest()[:16]}")
    if not _HUB_NAME.fullmatch(name):
        raise ModelUnavailable(
            f"{name!r} is neither a hub name, such as 'openai/whisper-base', nor a folder that holds "
            "model.safetensors or a model from enrichd's cache."
        )
    return Model(name, cache_folder() / name.replace("/", "--"))


def _ensured(name: str) -> Model:
    if not all(map(find_spec, _LIBRARIES)):
        raise ModelUnavailable("The model libraries are not installed. Install enrichd's `models` extra.")
    model = _located(name)
    if model.cached:  # Asked before locking, so that a full cache can be mounted read-only.
        return model
    partial = model.folder.with_name(f".{model.folder.name}.partial")
    try:
        with FileLock(model.folder.with_name(f".{model.folder.name}.lock")):
            if not model.cached:
                _build(model, partial)
    except OSError as error:
        raise ModelUnavailable(
            f"{name} is not in the model cache, which cannot be written ({error.strerror}). "
            f"Fill the cache with `enrichd models pull {name}`, or set ENRICHD_MODELS to a writable folder."
        ) from error
    return model


def _build(model: Model, partial: Path) -> None:
    """The model appears by one rename, so a process that is killed leaves no half of one."""
    shutil.rmtree(partial, ignore_errors=True)
    (converted := partial / "converted").mkdir(parents=True)
    try:
        source = (
            Path(model.name) if Path(model.name).is_absolute() else _download(model.name, partial / "hub")
        )
        # Converting takes several times the memory of running, and a process of its own gives it all back.
        command = [sys.executable, "-m", "enrichd_workers.models.conversion", model.name, source, converted]
        run = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if run.returncode:
            reason = run.stderr.strip().rpartition("\n")[2] if run.returncode > 0 else "It ran out of memory."
            raise ModelUnavailable(f"{model.name} could not be converted. {reason}")
        os.sync()
        shutil.rmtree(model.folder, ignore_errors=True)
        converted.rename(model.folder)
    finally:
        shutil.rmtree(partial)


def _download(name: str, folder: Path) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        snapshot_download(name, allow_patterns=_HUB_FILES, local_dir=folder)
    except Exception as error:  # The hub's errors and its HTTP client's have no base in common.
        raise ModelUnavailable(
            f"{name} could not be downloaded ({str(error).strip().partition(chr(10))[0].rstrip('.')}). Check the "
            f"name, or run `enrichd models pull {name}` where the hub can be reached and copy ENRICHD_MODELS."
        ) from error
    return folder
