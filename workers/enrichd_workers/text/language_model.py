"""Loads py3langid's model quickly.

The packaged model takes most of a second and over 100 MB to decompress, in every process. So it is unpacked
once into the model cache and mapped from there, which costs next to nothing and is shared among processes.
"""

import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import py3langid
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from enrichd_workers.models.cache import cache_folder

_ARRAYS = ("nb_ptc", "nb_pc", "nb_classes", "tk_nextmove", "tk_output", "tk_row")


@cache
def identifier() -> LanguageIdentifier:
    with suppress(OSError, ValueError, EOFError, RuntimeError):
        return _mapped(_folder())
    loaded = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    with suppress(OSError, RuntimeError):  # A pod may have no folder to write to.
        _save(loaded, _folder())
    return loaded


def _folder() -> Path:
    return cache_folder() / f"py3langid-{py3langid.__version__}"


def _mapped(folder: Path) -> LanguageIdentifier:
    weights, priors, labels, moves, outputs, rows = (
        np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS
    )
    # The model reads these two an item at a time, which is faster through a memoryview than through NumPy.
    return LanguageIdentifier(
        weights, priors, labels.tolist(), moves.data, outputs.data, norm_probs=True, tk_row=rows.tolist()
    )


def _save(loaded: LanguageIdentifier, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        (draft := Path(temporary, "model")).mkdir()
        for name in _ARRAYS:
            np.save(draft / f"{name}.npy", np.asarray(getattr(loaded, name)))
        shutil.rmtree(folder, ignore_errors=True)  # A damaged copy, or another process's equal one.
        draft.rename(folder)
