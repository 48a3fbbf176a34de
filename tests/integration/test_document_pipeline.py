"""The document, image and text workers together, as their example manifests declare them."""

import subprocess
import sys
from pathlib import Path

import pytest

from enrichd.testing import Pipeline
from enrichd_workers import BUILT_IN
from support import samples
from support.azure import azure_vision
from support.terminal import User

ROOT = Path(__file__).parents[2]
OWN = [name for name, home in BUILT_IN.items() if home.split(".")[1] in ("documents", "images", "text")]
LETTER = "Dear Bob, Ada Byron works for Acme now. Please call her on 020 7946 0958 about INV-20417 this week."
SPANISH = "La reunión sobre el faro será mañana por la tarde, en la oficina del señor Muñoz."

pytestmark = pytest.mark.xdist_group("document-pipeline")


@pytest.fixture(scope="module")
def pipeline():
    sign = samples.saved(samples.lettering("Harbour closed today"))
    attachments = {"letter.docx": samples.docx(LETTER, pictures=[sign]), "nota.txt": SPANISH.encode("cp1252")}
    with azure_vision() as azure, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AZURE_VISION_ENDPOINT", azure.config["endpoint"])
        patch.setenv("AZURE_VISION_KEY", azure.config["key"])
        azure.script = [(429, {"Retry-After": "1"})]
        with Pipeline(*(ROOT / f"examples/workers/{name}.yaml" for name in OWN)) as pipeline:
            mail = samples.mail("Here are the two files that you asked me for.", attachments=attachments)
            pipeline.put("/mail", mail)
            pipeline.put("/photo.pdf", samples.photo((800, 600), orientation=6))
            pipeline.put("/bomb.png", samples.pixel_bomb(17_000))
            pipeline.put("/cut.docx", samples.docx(LETTER)[:500])
            pipeline.put("/empty.pdf", b"")
            pipeline.settle(seconds=240)
            yield pipeline


@pytest.mark.parametrize("words", ["asked", "Byron", "Muñoz", "harbour closed"])
def test_a_mail_is_found_by_its_body_its_attachments_and_the_pictures_in_them(pipeline, words):
    assert [hit.path for hit in pipeline.search(words) if hit.kind == "file"] == ["/mail"]


def test_an_attachments_language_stays_its_own(pipeline):
    mail = pipeline.element("/mail")
    assert (mail.concept, mail.properties["language"]) == ("email", "en")
    files = {file.properties["fileName"]: file for file in pipeline.derived("/mail", "attachment")}
    assert (files["nota.txt"].concept, files["nota.txt"].properties["language"]) == ("document", "es")


def test_numbers_and_patterns_become_resolved_mentions(pipeline):
    (text,) = pipeline.derived("/mail", "attachment-text")
    mentions = pipeline.catalog.graph.mentions(text.oid).items
    assert all(mention.entity for mention in mentions)
    assert {(mention.concept, mention.title) for mention in mentions} == {
        ("phoneNumber", "+442079460958"),
        ("invoice", "INV-20417"),
        ("person", "Ada Byron"),
        ("organization", "Acme"),
    }


def test_a_misnamed_photo_is_treated_as_a_photo_and_its_thumbnail_goes_no_further(pipeline):
    photo = pipeline.element("/photo.pdf")
    assert (photo.mime_type, photo.concept, photo.properties["rotation"]) == ("image/jpeg", "image", 90)
    assert photo.properties["tags"] == ["dog", "grass"]
    (thumbnail,) = pipeline.derived("/photo.pdf", "thumbnail")
    assert thumbnail.properties == {"width": 512, "height": 384}
    assert pipeline.derived(thumbnail.path) == []


def test_bad_files_fail_alone_and_are_not_retried(pipeline):
    reasons = {(task.path, task.error.partition(".")[0]) for task in pipeline.failures()}
    assert reasons == {
        ("/bomb.png", "The picture has more than 250 megapixels"),
        ("/cut.docx", "The document is damaged or cut short"),
        ("/empty.pdf", "The file is empty"),
    }
    assert {task.attempts for task in pipeline.failures()} == {1}


def test_the_default_workers_start_without_their_heavy_libraries():
    code = (
        "import sys; from enrichd_workers import DEFAULT; from enrichd.configuration import configured\n"
        "from enrichd.runtime.loading import load_worker\n"
        "for name in DEFAULT: configured(load_worker(name), {}, {}).prepare()\n"
        "print(*{'xberg', 'numpy', 'pypdfium2', 'chardet', 'selectolax', 'pillow_heif'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "glob-filter"])
def test_every_built_in_has_an_example_and_a_row_in_the_manual(name):
    assert f"uses: {name}\n" in (ROOT / f"examples/workers/{name}.yaml").read_text()
    assert f"\n| `{name}`" in (ROOT / "docs/workers.md").read_text()


def test_the_demo_ends_in_a_search(tmp_path):
    found = (
        User(tmp_path / "home")
        .execute(["sh", ROOT / "examples/demo/run"])
        .stdout.partition("$ enrichd search")[2]
    )
    assert all(f"/harbour/{name}" in found for name in ("report.pdf", "minutes.docx", "budget.eml"))
