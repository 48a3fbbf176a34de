"""Public sample files with known values. They are not part of the project, so their tests run only beside them."""

import json
import os
from pathlib import Path

import pytest

CORPUS = Path(os.environ.get("ENRICHD_CORPUS") or Path(__file__).parents[3] / "shared" / "corpus")
needs_corpus = pytest.mark.skipif(
    not CORPUS.is_dir(), reason="Set ENRICHD_CORPUS to the sample files' folder."
)


def expectations():
    if not CORPUS.is_dir():
        return []
    return [json.loads(line) for line in (CORPUS / "expected.jsonl").read_text().splitlines()]
