import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from enrichd.testing import run_worker
from enrichd_workers.models import cache
from enrichd_workers.models.image_tags import ImageTags
from support.receiver import Receiver


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENRICHD_MODELS", str(tmp_path / "cache"))


@pytest.fixture
def colour_model(tmp_path):
    """A ResNet with no blocks, whose weights pass the three colours through to its three labels."""
    (folder := tmp_path / "colours").mkdir()
    stem, ones, zeros = "resnet.embedder.embedder", np.ones(3, np.float32), np.zeros(3, np.float32)
    parts = {"weight": ones, "bias": zeros, "running_mean": zeros, "running_var": ones}
    tensors = {f"{stem}.normalization.{name}": value for name, value in parts.items()} | {
        f"{stem}.convolution.weight": np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1),
        "classifier.1.weight": np.eye(3, dtype=np.float32) * 9,
        "classifier.1.bias": zeros,
    }
    save_file(tensors, folder / "model.safetensors")
    labels = {"0": "red, scarlet", "1": "green", "2": "blue"}
    config = {"model_type": "resnet", "layer_type": "basic", "depths": [], "id2label": labels}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0] * 3, "image_std": [1] * 3})
    )
    return folder


def tags_of_red(model, tmp_path):
    Image.new("RGB", (30, 20), "red").save(picture := tmp_path / "red.png")
    return run_worker(ImageTags, picture, config={"model": str(model)}).properties["tags"]


def python(code, **environment):
    command = [sys.executable, "-c", f"from enrichd_workers.models.cache import *\n{code}"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    )


def test_processes_that_start_together_convert_once(colour_model, tmp_path):
    code = f"print((pull([{str(colour_model)!r}])[0].folder / 'model.onnx').stat().st_mtime_ns)"
    answers = [process.communicate()[0] for process in [python(code) for _ in range(3)]]
    assert len(set(map(int, answers))) == 1
    assert tags_of_red(colour_model, tmp_path) == ["red"]
    assert [(model.worker, model.cached) for model in cache.listing()] == [
        *((worker, False) for worker in cache.DEFAULTS),
        (None, True),
    ]


def test_a_pulled_model_works_offline_and_as_a_folder(colour_model, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_download", lambda name, folder: colour_model)
    (model,) = cache.pull(["acme/colours"])
    shutil.copytree(model.folder, mounted := tmp_path / "mounted" / model.folder.name)
    monkeypatch.delattr(cache, "_download")
    monkeypatch.setenv("ENRICHD_MODELS", str(mounted.parent))
    assert tags_of_red("acme/colours", tmp_path) == tags_of_red(mounted, tmp_path) == ["red"]
    assert list(mounted.parent.iterdir()) == [mounted], "a read-only mount would have refused this"


def test_a_model_that_the_hub_refuses_gives_a_reason_and_leaves_nothing():
    with Receiver(lambda request: (403, {}, {})) as hub:
        complaint = python("pull(['acme/absent'])", HF_ENDPOINT=hub.url).communicate()[1].splitlines()[-1]
    assert (
        "acme/absent could not be downloaded" in complaint and "enrichd models pull acme/absent" in complaint
    )
    assert not [path for path in cache.cache_folder().iterdir() if path.is_dir()]


def test_the_wrong_kind_of_model_is_named(colour_model):
    with pytest.raises(cache.ModelUnavailable, match="is a resnet model, and this worker runs whisper"):
        cache.obtain(str(colour_model), "whisper")
    shutil.rmtree(cache.cache_folder())
    (colour_model / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(cache.ModelUnavailable, match="Its architecture is gpt2"):
        cache.obtain(str(colour_model), "resnet")


@pytest.mark.parametrize("name", ["./missing", "/no/such/folder", "small"])
def test_a_name_that_is_no_model_is_refused(name):
    with pytest.raises(cache.ModelUnavailable, match="neither a hub name"):
        cache.pull([name])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(cache.ModelUnavailable, match="`models` extra"):
        cache.pull()
