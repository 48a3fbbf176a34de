"""Turns a model's published weights into what CTranslate2 or ONNX Runtime loads, without torch."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Card = dict[str, Any]


@dataclass
class Checkpoint:
    """A folder in the hub's layout. Indexing reads one tensor."""

    folder: Path

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        # Opened for each tensor, so that the pages already read do not count towards a pod's memory.
        with safe_open(self.folder / "model.safetensors", "np") as tensors:
            return np.array(tensors.get_tensor(name), np.float32)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    @cached_property
    def config(self) -> Any:
        return self.document("config.json")

    @property
    def labels(self) -> list[str]:
        labels = self.config["id2label"]
        return [labels[str(position)] for position in range(len(labels))]

    def document(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    @cached_property
    def _names(self) -> set[str]:
        with safe_open(self.folder / "model.safetensors", "np") as tensors:
            return set(tensors.keys())
