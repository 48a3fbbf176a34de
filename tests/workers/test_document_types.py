"""mime-type and concept-mapper."""

import subprocess
import sys

import pytest

from enrichd import EnrichdError, InvalidInput
from enrichd.testing import run_worker
from enrichd_workers.documents.concept_mapper import ConceptMapper
from enrichd_workers.documents.formats import DOCX, PPTX, XLSX
from enrichd_workers.documents.mime_type import MimeType
from support import samples

MAIL = samples.mail("Hi")
PAGE = b"<!DOCTYPE html>\n<html><body>Hi</body></html>"


def type_of(content, name, **options):
    return run_worker(MimeType, content, name=name, **options).outcome.mime_type


@pytest.mark.parametrize("name", ["file", "wrong.txt", "wrong.mp3", "wrong.xlsx.pdf"])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param(samples.pdf("Hi"), "application/pdf", id="pdf"),
        pytest.param(samples.photo(), "image/jpeg", id="jpeg"),
        pytest.param(samples.docx("Hi"), DOCX, id="docx"),
        pytest.param(samples.xlsx([[1]]), XLSX, id="xlsx"),
        pytest.param(samples.pptx("Hi"), PPTX, id="pptx"),
        pytest.param(samples.odt("Hi"), "application/vnd.oasis.opendocument.text", id="odt"),
        pytest.param(samples.epub("Hi"), "application/epub+zip", id="epub with its type last"),
        pytest.param(samples.rtf("Hi"), "application/rtf", id="rtf"),
        pytest.param(samples.zipped({"a.txt": "Hi"}), "application/zip", id="zip"),
        pytest.param(MAIL, "message/rfc822", id="mail"),
        pytest.param(b"X-Spam: no\r\n" + MAIL, "message/rfc822", id="mail with an unusual first header"),
        pytest.param(b"From a@example.com Mon Jan  1 00:00:00 2024\n" + MAIL, "application/mbox", id="mbox"),
        pytest.param(PAGE, "text/html", id="html"),
    ],
)
def test_content_beats_the_name(content, name, expected):
    assert type_of(content, name) == expected


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        (b"Only a <b>fragment</b>", "a.html", "text/html"),
        (b"one;two\n1;2\n", "A.CSV", "text/csv"),
        ("one,two\n1,2\n".encode("utf-16"), "a.csv", "text/csv"),
        ("Some notes".encode("utf-16-le"), "a.txt", "text/plain"),
        (b"# Title\n", "a.md", "text/markdown"),
        (b'Write <a href="x">a link</a> so.', "notes.txt", "text/plain"),
        (b"From: Ada\nTo: Bob\n\nA memo.", "memo.txt", "text/plain"),
        (b"#include <stdio.h>\nint main() {}\n", "notes", "text/plain"),
        (b"GIF89a is the name of a format.\n", "notes.txt", "text/plain"),
        (b"x", "a.txt", "text/plain"),
        (b"Just words.", "misnamed.jpg", "text/plain"),
        (PAGE, "export.xls", "text/html"),
        (b"", "empty.pdf", "application/pdf"),
        (b"", "empty", "application/x-empty"),
        (bytes(range(1, 200)), "data", "application/octet-stream"),
        (samples.docx("Hi")[:300], "cut.docx", DOCX),
        (samples.docx("Hi"), "macros.docm", "application/vnd.ms-word.document.macroenabled.12"),
        (samples.outlook_message("Hi"), "a.msg", "application/vnd.ms-outlook"),
        (samples.compound({"EncryptedPackage": bytes(9000)}), "locked.docx", DOCX),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_name_decides_where_content_cannot(content, name, expected):
    assert type_of(content, name) == expected


def test_a_writers_type_stands_in_for_a_missing_extension():
    assert type_of(b"one;two\n", "upload", mime_type="text/csv") == "text/csv"


@pytest.mark.parametrize(
    ("source", "name", "expected"),
    [
        ("sine", "voice.mp4", "audio/mp4"),
        ("sine", "voice.webm", "audio/webm"),
        ("sine", "voice.wav", "audio/wav"),
        ("color=size=32x32", "clip.mp4", "video/mp4"),
        ("color=size=32x32", "clip.webm", "video/webm"),
    ],
)
def test_a_container_with_only_sound_is_audio(tmp_path, source, name, expected):
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, "-t", "0.1", tmp_path / name], check=True
    )
    assert type_of(tmp_path / name, "file") == expected


def test_a_derived_file_is_plain_text_only_in_utf8():
    assert type_of("señor".encode(), "a.txt", dtype="part") == "text/plain"
    assert type_of("señor".encode("cp1252"), "a.txt", dtype="part") == "text/x-undecoded"


def test_a_missing_libmagic_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "magic", None)
    with pytest.raises(EnrichdError, match="apt-get install libmagic1"):
        type_of(b"Hi", "a.txt")


def concept_of(mime_type, **options):
    return run_worker(ConceptMapper, b"", mime_type=mime_type, **options).outcome.concept


@pytest.mark.parametrize(
    ("mime_type", "concept"),
    [
        ("image/heic", "image"),
        ("audio/mpeg", "audio"),
        ("video/mp4", "video"),
        ("application/pdf", "document"),
        ("message/rfc822", "document"),
        ("text/csv", "document"),
        (XLSX, "document"),
        ("application/zip", "archive"),
        ("application/octet-stream", None),
    ],
)
def test_default_concepts(mime_type, concept):
    assert concept_of(mime_type) == concept


def test_the_first_fitting_rule_wins_and_defaults_come_last():
    rules = [{"mimeType": "image/TIFF", "concept": "scan"}, {"mimeType": "image/*", "concept": "photo"}]
    found = [concept_of(kind, config={"rules": rules}) for kind in ("image/tiff", "image/png", "video/mp4")]
    assert found == ["scan", "photo", "video"]
    assert concept_of("video/mp4", config={"rules": rules, "defaultRules": False}) is None


def test_a_documents_text_is_not_a_second_document():
    assert concept_of("text/plain", dtype="text") is None
    assert concept_of("text/plain", dtype="attachment") == "document"


def test_a_misspelt_rule_is_refused():
    with pytest.raises(InvalidInput, match=r"config\.rules\.0\.mimeType"):
        concept_of("image/png", config={"rules": [{"type": "image/*", "concept": "photo"}]})
