"""What a worker's author uses: try, workers, validate, and the examples of the three ways to ship."""

import json
import os
import shutil
import site
import subprocess
import sys
from contextlib import chdir

import pytest
from click.testing import CliRunner
from PIL import Image

from enrichd.cli import main
from enrichd_workers import BUILT_IN, DEFAULT
from support.docs import ROOT, Reader
from support.receiver import Receiver
from support.terminal import PROGRAMS, REPORT, write_samples

EXAMPLES = ROOT / "examples"
WORKER = """
from enrichd import Handles, Unprocessable, Worker

class Mine(Worker):
    handles = Handles(mime_types=["text/*"])

    def execute(self, work):
        print("Chatter")
        {}
"""


@pytest.fixture
def enrichd(tmp_path):
    write_samples(tmp_path)

    def invoke(*arguments, code=0, **variables):
        with chdir(tmp_path):
            result = CliRunner().invoke(
                main, list(map(str, arguments)), env=variables, catch_exceptions=False
            )
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return invoke


def test_try_takes_a_name_with_config_and_saves_what_it_derives(enrichd, tmp_path):
    enrichd("try", "thumbnail", "photo.jpg", "--config", "size=64", "--output", "out")
    with Image.open(tmp_path / "out/photo.jpg.thumbnail.jpg") as thumbnail:
        assert thumbnail.size == (64, 48)


def test_try_gives_a_text_worker_the_text_of_a_document(enrichd, tmp_path):
    (tmp_path / "page.html").write_text("<html><body><p>Only <b>three</b> words</p></body></html>")
    tried = enrichd("try", EXAMPLES / "inline/word-count.yaml", "page.html", "--json")
    assert tried["sourceProperties"] == {"wordCount": 3}


@pytest.mark.parametrize("name", ["my_trial.py", "my_trial:Mine"])
def test_try_takes_a_file_or_a_class_and_keeps_its_prints_out_of_the_result(
    enrichd, tmp_path, monkeypatch, name
):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    code = WORKER.format("work.set('type', work.element.mime_type)")
    (tmp_path / "my_trial.py").write_text(code, encoding="utf-8-sig", newline="\r\n")
    assert enrichd("try", name, "report.txt", "--json", PYTHONPATH=None)["properties"] == {
        "type": "text/plain"
    }


@pytest.mark.parametrize(
    ("body", "file", "code", "said"),
    [
        ("1 / 0", "report.txt", 1, "line 9, in execute\n    1 / 0"),
        ("raise Unprocessable('Too long.')", "report.txt", 1, "cannot process this file. Too long."),
        ("pass", "report.txt", 0, "It made nothing."),
        ("work.set('a', '\\x1b[2J')", "report.txt", 0, r"a  \x1b[2J"),
        ("(", "report.txt", 2, "syntax error at line 9"),
        ("pass", "photo.jpg", 1, "photo.jpg has none"),
    ],
)
def test_try_says_how_it_went(enrichd, tmp_path, body, file, code, said):
    (tmp_path / "mine.py").write_text(WORKER.format(body))
    assert said in enrichd("try", "mine.py", file, code=code).output


def test_try_warns_of_a_file_that_a_pipeline_would_not_send(enrichd):
    assert "would not take this text/plain file" in enrichd("try", "thumbnail", "report.txt", code=1).stderr


def test_workers_describes_every_built_in_worker(enrichd):
    listed = {item["name"]: item for item in enrichd("workers", "--json")["items"]}
    assert set(listed) >= set(BUILT_IN)
    assert all(listed[name]["description"] and not listed[name]["problem"] for name in BUILT_IN)
    assert {name for name in listed if listed[name]["default"]} == set(DEFAULT)
    assert "size integer 256" in " ".join(enrichd("workers", "thumbnail").stdout.split())
    assert "Did you mean thumbnail?" in enrichd("workers", "thumbnial", code=2).stderr


def test_validate_reports_each_fault_and_needs_no_secret(enrichd, tmp_path):
    specs = {
        "unknown": {"uses": "thumbnial"},
        "misconfigured": {"uses": "thumbnail", "config": {"size": "big"}},
        "misspelt": {"uses": "thumbnail", "config": {"sise": "${UNSET_SIZE}"}},
        "secret": {"uses": "thumbnail", "config": {"size": "${UNSET_SIZE}"}},
    }
    for name, spec in specs.items():
        (tmp_path / f"{name}.yaml").write_text(
            json.dumps({"kind": "DataWorker", "metadata": {"name": name}, "spec": spec})
        )

    faults = enrichd("validate", ".", code=2).stderr.removeprefix("Error: ").splitlines()

    assert [fault.partition(":")[0].split()[1] for fault in faults] == [
        "misconfigured",
        "misspelt",
        "unknown",
    ]
    assert "this shell lacks UNSET_SIZE" in enrichd("validate", "secret.yaml").stdout


def test_validate_takes_a_caf_batch(enrichd, tmp_path):
    (tmp_path / "batch.json").write_text('{"batchDefinition": "**", "targetPipes": "a"}')
    assert "Did you mean targetPipe?" in enrichd("validate", "batch.json", code=2).stderr


def test_models_are_listed_from_the_cache_that_is_named(enrichd, tmp_path):
    listed = enrichd("models", "list", "--json", ENRICHD_MODELS=str(tmp_path))["items"]
    assert "audio-to-text" in {model["worker"] for model in listed if not model["cached"]}
    refusal = enrichd("models", "pull", "no such model", code=1, ENRICHD_MODELS=str(tmp_path))
    assert "neither a hub name" in refusal.stderr


def test_the_package_example_installs_and_its_worker_is_found_by_name(tmp_path):
    """The environment is new and empty. It borrows enrichd and its libraries, which would be slow to install."""
    reader, environment = Reader(tmp_path / "home"), tmp_path / "environment"
    user, python = reader.user, environment / "bin/python"
    user.execute([sys.executable, "-m", "venv", "--without-pip", environment])
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n")
    for program in ("enrichd", "pytest"):
        (script := environment / "bin" / program).write_text(f'#!/bin/sh\nexec {python} -m {program} "$@"\n')
        script.chmod(0o755)
    user.environment["PATH"] = f"{environment}/bin:{user.environment['PATH']}"
    assert "no worker named 'reading-time'" in user.enrichd("workers", "reading-time", code=2).stderr

    subprocess.run([*installer(python), user.home / "examples/package"], check=True)
    reader.follow(EXAMPLES / "package/README.md")

    assert user.json("show", "/inbox/report.txt")["properties"]["readingMinutes"] == 1


def installer(python):
    uv = shutil.which("uv", path=f"{PROGRAMS}:{os.environ['PATH']}")
    if uv:
        return [uv, "pip", "install", "--quiet", "--python", python]
    return [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]


@pytest.mark.parametrize(
    ("status", "code", "said"), [(200, 0, "A short summary."), (401, 1, "Check the key")]
)
def test_the_image_example_sends_its_key_from_the_environment(enrichd, monkeypatch, status, code, said):
    monkeypatch.syspath_prepend(EXAMPLES / "image")
    with Receiver(
        lambda _: (status, {}, {"choices": [{"message": {"content": "A short summary."}}]})
    ) as service:
        secret = {"SUMMARY_URL": service.url, "SUMMARY_MODEL": "small", "SUMMARY_API_KEY": "key-1"}
        result = enrichd("try", EXAMPLES / "image/worker.yaml", "report.txt", code=code, **secret)

    [request] = service.requests
    assert said in result.output
    assert request.headers["Authorization"] == "Bearer key-1"
    assert request.json["messages"][1]["content"].strip() == REPORT.strip()
