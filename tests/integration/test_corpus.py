"""The public sample files through the whole pipeline, against values that other tools gave for them."""

import pytest

from enrichd.testing import Pipeline
from enrichd_workers import DEFAULT
from support.corpus import CORPUS, expectations, needs_corpus

pytestmark = [needs_corpus, pytest.mark.xdist_group("corpus")]

ENTRIES = expectations()
PROPERTIES = {
    "width": "width",
    "height": "height",
    "orientation": "orientation",
    "rotation": "rotation",
    "make": "deviceMake",
    "pages": "pageCount",
    "has_audio": "hasAudio",
    "language": "language",
}
REMARKS = {"path", "by", "note", "needs", "libmagic", "encoding", "transcript"}


@pytest.fixture(scope="module")
def pipeline():
    with Pipeline(*DEFAULT, "image-ocr") as pipeline:
        pipeline.add_folder(CORPUS, glob="*/**", into="/corpus")
        pipeline.settle(seconds=280)
        yield pipeline


def check(pipeline, path, key, expected):
    element = pipeline.element(path)
    properties = element.properties
    match key:
        case "mime":
            assert element.mime_type in expected
        case "lat" | "lon":
            assert properties["location"][key] == pytest.approx(expected, abs=0.0001)
        case "duration":
            assert properties["duration"] == pytest.approx(expected, abs=0.15)
        case "taken":  # The table leaves out the offset from UTC.
            assert properties["takenAt"][:19] == expected
        case "contains":
            text = "".join(pipeline.read(file).decode() for file in texts_of(pipeline, path)).lower()
            assert [word for word in expected if word.lower() not in text] == []
            assert [word for word in expected if path not in found_by(pipeline, word)] == []
        case "embedded_text":
            assert expected in pipeline.text(path, "ocr")
        case "embedded_images":
            assert len(pipeline.derived(path, "embedded-image")) == expected
        case "attachments":
            assert [file.properties["fileName"] for file in pipeline.derived(path, "attachment")] == expected
        case "encrypted":
            reasons = {task.error for task in pipeline.failures() if task.path == path}
            assert reasons == {"The PDF is encrypted. Add a copy that was saved without a password."}
        case _:
            assert properties[PROPERTIES[key]] == expected


def texts_of(pipeline, path):
    return pipeline.derived(path, "text") + pipeline.derived(path, "ocr")


def found_by(pipeline, word):
    return [hit.path for hit in pipeline.search(word)]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["path"])
def test_every_known_value_matches(pipeline, entry):
    by_speech = {"language", "contains"} if entry.get("needs") == "speech" else set()
    for key in sorted(entry.keys() - REMARKS - by_speech):
        check(pipeline, f"/corpus/{entry['path']}", key, entry[key])


def test_only_the_encrypted_file_fails(pipeline):
    encrypted = {f"/corpus/{entry['path']}" for entry in ENTRIES if entry.get("encrypted")}
    assert {task.path for task in pipeline.failures()} == encrypted


def test_every_picture_and_readable_pdf_has_a_thumbnail(pipeline):
    for entry in ENTRIES:
        if entry["path"].startswith(("images/", "pdf/")) and not entry.get("encrypted"):
            assert "thumbnail" in pipeline.element(f"/corpus/{entry['path']}").derivatives


def test_a_second_scan_redoes_nothing(pipeline):
    def ended():
        return {
            worker.name: (worker.done, worker.failed)
            for worker in pipeline.settle().workers
            if worker.name in DEFAULT
        }

    before, memo = ended(), pipeline.element("/corpus/pdf/fake-memo.pdf")
    pipeline.add_folder(CORPUS, glob="*/**", into="/corpus")
    assert ended() == before
    assert pipeline.settle().batches[0].unchanged == len(ENTRIES)
    assert pipeline.element("/corpus/pdf/fake-memo.pdf") == memo
