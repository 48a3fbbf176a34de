"""Each document, image and text worker beside its bare library call, on a small and a large input.

Both sides start from the same bytes in memory, and neither stores its outputs. The worker's time includes the
SDK's checks, and neither the queue nor the catalog. Times are the least CPU time of several
interleaved rounds, child processes included. The target: under 10% or under 2 ms more than the bare call.
"""

import argparse
import asyncio
import email
import io
import json
import os
import random
import resource
import shutil
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from tests.support import samples
from tests.support.azure import KEY, azure_vision

from benchmarks import inputs
from enrichd import Element, Work
from enrichd.configuration import configured
from enrichd.runtime.loading import load_worker
from enrichd.wire.elements import Derivation
from enrichd.wire.tasks import Content, Task
from enrichd_workers.documents.formats import DOCX
from enrichd_workers.documents.html import BLOCKS, UNSEEN

TARGET_SHARE, TARGET_SECONDS = 0.10, 0.002


@dataclass
class Case:
    worker: str
    input: str
    content: bytes
    mime_type: str
    library: str
    bare: Callable[[bytes], object]
    dtype: str | None = None
    config: dict[str, Any] = field(default_factory=dict)


class LocalBackend:
    """Content that is already at hand, and uploads that are dropped."""

    def __init__(self, content: bytes, folder: Path) -> None:
        self._content, self._folder = content, folder
        (folder / "content").write_bytes(content)

    def element(self, oid):
        return Element(oid, oid)

    def open(self, element):
        return io.BytesIO(self._content)

    def local_path(self, element):
        return self._folder / "content"

    def scratch(self):
        (self._folder / "scratch").mkdir(exist_ok=True)
        return self._folder / "scratch"

    def upload(self, stream, derived_from):
        return Content(stream.seek(0, io.SEEK_END), "", key="key")


def cpu_seconds(action: Callable[[], object]) -> float:
    def now() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = now()
    action()
    return now() - start


def measure(case: Case, seconds: float) -> tuple[float, float]:
    """The bare call's time and the worker's."""
    worker = configured(load_worker(case.worker), case.config, {})
    worker.prepare()
    derived = Derivation("1", "1", case.dtype) if case.dtype else None
    element = Element(
        "2", "2", path="/file", mime_type=case.mime_type, size=len(case.content), ref="r", derived=derived
    )
    rounds, deadline = [], time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        backend = LocalBackend(case.content, Path(folder))
        while len(rounds) < 3 or time.monotonic() < deadline:
            bare = cpu_seconds(lambda: case.bare(case.content))
            rounds.append(
                (bare, cpu_seconds(lambda: worker.execute(Work(Task(1, 1, "key", element), backend))))
            )
            shutil.rmtree(backend.scratch())
    return min(bare for bare, _ in rounds), min(own for _, own in rounds)


def document_cases(scale: int, size: str) -> Iterator[Case]:
    import magic
    import pypdfium2
    import xberg
    from selectolax.lexbor import LexborHTMLParser

    chance, loop = random.Random(scale), asyncio.new_event_loop()
    options = xberg.ExtractionConfig(use_cache=False, disable_ocr=True, include_document_structure=True)
    layers = xberg.ContentLayer.HEADER, xberg.ContentLayer.FOOTER

    def pdf_text(content):
        return [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content)]

    def office_text(content):
        given = xberg.ExtractInput(kind="bytes", bytes=content, mime_type=DOCX)
        found = loop.run_until_complete(xberg.extract(given, options)).results[0]
        margins = (node for node in found.document.nodes if node.content_layer in layers)
        return found.content, [json.loads(str(node.content))["text"] for node in margins]

    def page_text(content):
        page = LexborHTMLParser(content)
        page.strip_tags(UNSEEN)
        for block in page.css(BLOCKS):  # Without this, a block's last word runs into the next one's first.
            block.insert_before("\n")
            block.insert_after("\n")
        return page.text()

    def mail_parts(content):
        return [part.get_payload(decode=True) for part in email.message_from_bytes(content).walk()]

    def members(content):
        package = zipfile.ZipFile(io.BytesIO(content))
        return [package.read(name) for name in package.namelist() if "/media/" in name]

    pages = [inputs.prose(chance) for _ in range(scale)]
    text, pdf = "\n".join(pages), samples.pdf(*pages)
    pictures = [samples.saved(inputs.landscape(chance, (400, 300))) for _ in range(1 + scale // 10)]
    html = "".join(f"<p>{line}</p>" for line in text.splitlines()).encode()
    mail = samples.mail(pages[0], attachments={f"{number}.png": file for number, file in enumerate(pictures)})
    yield Case(
        "mime-type", f"PDF, {size}", pdf, "application/pdf", "libmagic", lambda b: magic.from_buffer(b, True)
    )
    yield Case("concept-mapper", f"PDF, {size}", pdf, "application/pdf", "none", lambda _: None)
    for name, content, mime_type, library, bare in [
        ("PDF", pdf, "application/pdf", "PDFium", pdf_text),
        ("Word", samples.docx(text, header="Offer"), DOCX, "xberg, with page headers", office_text),
        ("HTML", html, "text/html", "selectolax, with block breaks", page_text),
        ("text", text.encode(), "text/plain", "bytes.decode", bytes.decode),
        ("mail", mail, "message/rfc822", "email", mail_parts),
    ]:
        yield Case("text-extractor", f"{name}, {size}", content, mime_type, library, bare)
    yield Case(
        "embedded-images", f"Word, {size}", samples.docx(text, pictures=pictures), DOCX, "zipfile", members
    )


def text_cases(scale: int, size: str) -> Iterator[Case]:
    import phonenumbers
    import py3langid

    from enrichd_workers.text.regex_extractor import RegexExtractor

    chance, address = random.Random(scale), RegexExtractor.Config().rules[0].compiled()
    contact = "\nWrite to ada{0}@example.com or call 202-555-01{0:02}.\n"
    text = "".join(inputs.prose(chance) + contact.format(page % 100) for page in range(scale)).encode()
    for worker, library, bare in [
        ("language", "py3langid, on 2 KB", lambda b: py3langid.classify(b[:2048])),
        (
            "phone-number-extractor",
            "phonenumbers",
            lambda b: list(phonenumbers.PhoneNumberMatcher(b.decode(), "US")),
        ),
        ("regex-extractor", "RE2", lambda b: list(address.finditer(b.decode()))),
    ]:
        yield Case(worker, f"text, {size}", text, "text/plain", library, bare, dtype="text")


def image_cases(pixels: tuple[int, int], azure: dict[str, str]) -> Iterator[Case]:
    from azure.ai.vision.imageanalysis import ImageAnalysisClient
    from azure.core.credentials import AzureKeyCredential

    client = ImageAnalysisClient(azure["endpoint"].rstrip("/"), AzureKeyCredential(KEY))

    def tags(content):
        exif = Image.open(io.BytesIO(content)).getexif()
        return exif.get_ifd(0x8769), exif.get_ifd(0x8825)

    def reduced(content, longest):
        image = Image.open(io.BytesIO(content))
        image.draft("RGB", (longest, longest * image.height // image.width))
        image.thumbnail((longest, longest))
        return samples.saved(ImageOps.exif_transpose(image), "JPEG", quality=85)

    def tesseract(content):
        environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
        subprocess.run(
            ["tesseract", "-", "-"], input=content, capture_output=True, env=environment, check=True
        )

    chance, size = random.Random(0), "{}x{}".format(*pixels)
    photo = samples.photo(picture=inputs.landscape(chance, pixels))
    lines = inputs.prose(chance, lines=pixels[1] // 120, words=pixels[0] // 300)
    scan = samples.saved(samples.lettering(lines, size=pixels).convert("L"))
    yield Case("image-metadata", f"JPEG, {size}", photo, "image/jpeg", "Pillow", tags)
    yield Case("thumbnail", f"JPEG, {size}", photo, "image/jpeg", "Pillow", lambda b: reduced(b, 256))
    yield Case("image-ocr", f"scan, {size}", scan, "image/png", "tesseract", tesseract)
    for worker, feature, longest in [("azure-image-ocr", "read", 4096), ("azure-image-tags", "tags", 1024)]:
        yield Case(
            worker,
            f"JPEG, {size}",
            photo,
            "image/jpeg",
            "Pillow and the SDK, on loopback",
            lambda b, feature=feature, longest=longest: client.analyze(reduced(b, longest), [feature]),
            config=azure,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller large inputs and fewer rounds")
    parser.add_argument("--only", default="", metavar="WORKER", help="only workers whose name holds this")
    options = parser.parse_args()
    pages, pixels = (20, (1600, 1200)) if options.quick else (200, (4000, 3000))
    print("| Worker | Input | Bare call | Bare ms | Worker ms | Added | Within target |")
    print("|---|---|---|--:|--:|--:|---|")
    with azure_vision() as azure:
        cases = [
            *(case for make in (document_cases, text_cases) for case in make(1, "1 page")),
            *(case for make in (document_cases, text_cases) for case in make(pages, f"{pages} pages")),
            *(case for size in ((640, 480), pixels) for case in image_cases(size, azure.config)),
        ]
        for case in sorted(cases, key=lambda case: (case.worker, case.input.partition(",")[0])):
            if options.only in case.worker:
                bare, own = measure(case, 0 if options.quick else 1)
                within = own - bare < max(TARGET_SECONDS, TARGET_SHARE * bare)
                print(
                    f"| {case.worker} | {case.input} | {case.library} | {bare * 1000:.2f} | {own * 1000:.2f} "
                    f"| {(own - bare) * 1000:+.2f} ms | {'yes' if within else 'no'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
