"""Converts one model: NAME SOURCE TARGET. A failure's reason is the last line of standard error."""

import json
import sys
from pathlib import Path

from enrichd_workers.models.cache import CARD
from enrichd_workers.models.conversion import Checkpoint, language, vision

_CONVERTERS = {
    "whisper": language.whisper,
    "bert": language.bert,
    "resnet": vision.resnet,
    "dinov2": vision.dinov2,
}


def main(name: str, source: str, target: str) -> None:
    checkpoint = Checkpoint(Path(source))
    if not all((checkpoint.folder / file).is_file() for file in ("config.json", "model.safetensors")):
        sys.exit(
            "It lacks config.json or model.safetensors. Choose a model with its weights in that one file."
        )
    architecture = checkpoint.config.get("model_type")
    if architecture not in _CONVERTERS:
        sys.exit(f"Its architecture is {architecture}. Choose one of: {', '.join(_CONVERTERS)}.")
    card = _CONVERTERS[architecture](checkpoint, Path(target))
    (Path(target) / CARD).write_text(json.dumps({"name": name, "architecture": architecture, **card}))


if __name__ == "__main__":
    main(*sys.argv[1:])
