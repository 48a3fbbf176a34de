"""Bad documents and pictures end with a plain reason, in little memory, having read nothing else."""

import io
import json
import random
import resource
import struct
import subprocess
import sys
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

from enrichd import Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.documents.embedded_images import EmbeddedImages
from enrichd_workers.documents.mime_type import MimeType
from enrichd_workers.documents.text_extractor import TextExtractor
from enrichd_workers.images.metadata import ImageMetadata
from enrichd_workers.images.ocr import ImageOcr
from enrichd_workers.images.thumbnail import Thumbnail
from support import samples

PNG = samples.saved(samples.scene())
GOOD = {
    "a.pdf": samples.pdf("Hello", picture=samples.scene()),
    "a.docx": samples.docx("Hello", pictures=[PNG]),
    "a.xlsx": samples.xlsx([["Hello"]]),
    "a.pptx": samples.pptx("Hello"),
    "a.odt": samples.odt("Hello"),
    "a.epub": samples.epub("Hello"),
    "a.msg": samples.outlook_message("Hello", attachments={"a.png": PNG}),
    "a.png": PNG,
    "a.jpg": samples.photo((600, 400)),
    "a.webp": samples.photo(format="WEBP"),
    "a.heic": samples.photo(format="HEIF"),
    "a.tiff": samples.photo(format="TIFF"),
}
LENIENT = {
    "a.rtf": samples.rtf("Hello"),
    "a.eml": samples.mail("Hello", html="<p>Hello", attachments={"a.png": PNG}),
    "a.html": b"<html><title>Hello</title><p>Hello <b>there</b>",
}


def reasons(content, name, workers=(TextExtractor, EmbeddedImages, ImageMetadata, Thumbnail, ImageOcr)):
    """Why the workers that take this file refuse it. Any other exception fails the test."""
    mime_type = run_worker(MimeType, content, name=name).outcome.mime_type
    found = {}
    for worker in workers:
        if any(fnmatch(mime_type, pattern) for pattern in worker.handles.mime_types):
            try:
                run_worker(worker, content, name=name, mime_type=mime_type)
            except Unprocessable as error:
                found[worker.__name__] = str(error)
    return found


@pytest.mark.parametrize("name", GOOD)
def test_an_empty_file(name):
    assert set(reasons(b"", name).values()) == {"The file is empty. Replace it with a good copy."}


@pytest.mark.parametrize("name", GOOD)
def test_a_file_that_was_cut_short(name):
    found = reasons(GOOD[name][: len(GOOD[name]) * 2 // 3], name)
    assert found
    assert all("damaged" in reason for reason in found.values())


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.doc", "a.xls", "a.jpg", "a.txt"])
def test_noise_under_a_formats_name(name):
    found = reasons(b"\x00\x01" + random.Random(1).randbytes(5000), name)
    assert found
    assert all("damaged" in reason or "binary data" in reason for reason in found.values())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.pdf", samples.pdf("Secret", locked=True)),
        ("a.docx", samples.compound({"EncryptedPackage": bytes(5000), "EncryptionInfo": b"\4\0\4\0"})),
        ("a.doc", samples.compound({"WordDocument": b"\xec\xa5" + bytes(8) + b"\0\1" + bytes(500)})),
        ("a.odt", samples.odt("Secret", locked=True)),
        (
            "a.eml",
            b"MIME-Version: 1.0\nContent-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nAAAA",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_encrypted_file(name, content):
    found = reasons(content, name)
    assert "TextExtractor" in found
    assert all("is encrypted" in reason for reason in found.values())


@pytest.mark.parametrize("name", [*GOOD, *LENIENT])
@pytest.mark.filterwarnings("ignore")
def test_flipped_bytes_give_a_result_or_a_reason(name):
    chance = random.Random(name)
    for _ in range(25):
        content = bytearray((GOOD | LENIENT)[name])
        for _ in range(chance.randint(1, 6)):
            content[chance.randrange(min(len(content), chance.choice([300, 3000])))] = chance.randrange(256)
        found = reasons(bytes(content), name, (TextExtractor, EmbeddedImages, ImageMetadata, Thumbnail))
        assert all(reason.endswith(".") for reason in found.values())


def test_mail_that_is_nested_without_end():
    mail = b"Subject: Core\n\nHello"
    for _ in range(20):
        mail = b"MIME-Version: 1.0\nContent-Type: message/rfc822\n\n" + mail
    assert "levels deep" in reasons(mail, "a.eml")["TextExtractor"]
    assert "nested too deeply" in reasons(mail[:48] * 600 + mail, "a.eml")["TextExtractor"]


def rewritten(package, name, pieces):
    with zipfile.ZipFile(io.BytesIO(package)) as old, zipfile.ZipFile(file := io.BytesIO(), "w", 8) as new:
        for member in set(old.namelist()) - {name}:
            new.writestr(member, old.read(member))
        with new.open(name, "w") as member:
            member.writelines(pieces)
    return file.getvalue()


def test_a_document_cannot_pull_in_another_file(tmp_path):
    (secret := tmp_path / "secret").write_text("swordfish")
    entity = f'<!DOCTYPE d [<!ENTITY x SYSTEM "{secret.as_uri()}">]>'.encode()
    body = zipfile.ZipFile(io.BytesIO(samples.docx("Hello THERE"))).read("word/document.xml")
    for name, content in {
        "a.docx": rewritten(GOOD["a.docx"], "word/document.xml", [entity, body.replace(b"THERE", b"&x;")]),
        "a.xml": entity + b"<d>Hello &x;</d>",
        "a.html": f'<p>Hello<iframe src="{secret.as_uri()}"></iframe><img src="{secret}">'.encode(),
    }.items():
        mime_type = run_worker(MimeType, content, name=name).outcome.mime_type
        text = run_worker(TextExtractor, content, mime_type=mime_type).only("text").text
        assert "Hello" in text
        assert "swordfish" not in text


def test_postscript_under_a_pictures_type_is_not_run():
    with pytest.raises(Unprocessable, match="not a picture"):
        run_worker(Thumbnail, b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", mime_type="image/png")


def test_bombs_are_refused_in_little_memory(tmp_path):
    bomb = rewritten(GOOD["a.docx"], "word/document.xml", [b" " * 2**20] * 300)
    size = struct.pack("<I", 300 * 2**20)
    jpeg = samples.saved(samples.scene(), "JPEG", progressive=True)
    files = {
        "huge.png": samples.pixel_bomb(30_000),
        "large.png": samples.pixel_bomb(14_000),
        "huge.jpg": jpeg.replace(struct.pack(">BHH", 8, 80, 120), struct.pack(">BHH", 8, 65_000, 65_000)),
        "honest.docx": bomb,
        "lying.docx": bomb.replace(size, struct.pack("<I", 1000)),
        "holder.docx": samples.docx("Hello", pictures=[samples.pixel_bomb(30_000)]),
        "poster.pdf": samples.pdf("Hello").replace(b"[0 0 612 792]", b"[0 0 900000 900000]"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-m", "workers.test_bad_documents", tmp_path]
    child = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, check=True)
    found, megabytes = json.loads(child.stdout)
    for name in ("huge.png", "large.png", "huge.jpg"):
        assert "megapixels" in found[name]["Thumbnail"] == found[name]["ImageOcr"]
    assert "zip bomb" in found["honest.docx"]["TextExtractor"] == found["honest.docx"]["EmbeddedImages"]
    assert "damaged" in found["lying.docx"]["TextExtractor"]
    assert found["holder.docx"] == found["poster.pdf"] == {}
    assert megabytes < 250


if __name__ == "__main__":  # A process of its own, so that its peak of memory is the workers' alone.
    all_reasons = {file.name: reasons(file, file.name) for file in Path(sys.argv[1]).iterdir()}
    if sys.platform == "linux":  # There, getrusage counts the parent's memory too.
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps([all_reasons, peak]))
