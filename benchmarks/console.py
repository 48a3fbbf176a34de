"""How long the console's pages take on a large catalog, from the request to the last byte."""

import argparse
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import urllib3

from benchmarks.filling import filled_catalog, word
from enrichd.catalog import Catalog
from enrichd.server import embedded
from enrichd.wire.search import ErasureRequest
from enrichd.wire.tasks import EntityOutput, MentionOutput
from support.desk import Desk

TARGET_MILLISECONDS = 200
SENTENCE = "Ann Lee wrote to the café about the lamp. "


def hard_cases(catalog: Catalog, files: int) -> dict[str, str]:
    """Adds a long text, a long video and a large plan. Returns every page to measure, by its label."""
    desk, frames, sentences = Desk(catalog), files // 20, files // 2
    desk.worker("frames", paths=["/film.mp4"])
    film = desk.put("/film.mp4", "film")
    desk.run("frames", derived=[desk.file("frame", str(n), "image/jpeg", index=n) for n in range(frames)])

    desk.worker("names", paths=["/book.*"], origin="Derived")
    book = desk.put("/book.pdf", "book")
    desk.attach(book, "text", SENTENCE * sentences + "Zeppelin.")
    starts = range(0, len(SENTENCE) * sentences, len(SENTENCE) * 5)
    mentions = [MentionOutput(start, start + 7, "person", "Ann Lee", entity=0) for start in starts]
    desk.run("names", entities=[EntityOutput("person", "Ann Lee")], mentions=mentions)
    desk.chores()

    (entity,) = catalog.elements.list(kind="entity").items
    usual = catalog.elements.at("/archive/0000/report-0.pdf")
    plan = catalog.erasures.plan(ErasureRequest(query=word(50)))
    long_text = f"{len(SENTENCE) * sentences:,} characters and {len(mentions):,} mentions"
    return {
        "Newest files": "",
        "Search: a rare word": f"search?q={word(20_000)}",
        "Search: a word in a tenth of the files": f"search?q={word(50)}",
        "Search: a word in nearly every file": f"search?q={word(1)}",
        "Search: two words and a type": f"search?q={word(50)}+{word(200)}&type=application/pdf",
        "A type that no file has": "search?type=audio",
        "A property value that no file has": "search?property=language%3Dxx",
        "A folder of folders": "files?path=/archive",
        "A folder of 500 files": "files?path=/archive/0000",
        "A file": f"elements/{usual.oid}",
        f"A video with {frames:,} frames": f"elements/{film.oid}",
        "Its frames": f"elements/{film.oid}/derived?dtype=frame",
        f"A text of {long_text}": f"elements/{book.oid}?q=zeppelin",
        "Its last page": f"elements/{book.oid}?at={len(SENTENCE) * sentences - 5000}",
        "Entities": "entities",
        f"An entity with {len(mentions):,} mentions": f"elements/{entity.oid}",
        "Pipeline": "pipeline",
        "Failures": "failures",
        f"A plan of {plan.counts['originals']:,} originals": f"erasures/{plan.id}?q={word(50)}",
    }


def measure(data: Path, files: int, repeats: int) -> None:
    filled_catalog(data, files)
    with closing(Catalog(data)) as catalog:
        pages = hard_cases(catalog, files)
    print(f"On {files:,} files in SQLite, {repeats} requests each after a first one.\n")
    print(
        f"| Page | First (ms) | Median (ms) | Slowest (ms) | Size (kB) | Median within {TARGET_MILLISECONDS} ms |"
    )
    print("|---|---:|---:|---:|---:|---|")
    with (
        embedded(data) as (url, token),
        urllib3.PoolManager(headers={"Authorization": f"Bearer {token}"}) as http,
    ):
        for label, address in pages.items():
            times = []
            for _ in range(repeats + 1):
                started = time.perf_counter()
                response = http.request("GET", f"{url}/console/{address}")
                times.append((time.perf_counter() - started) * 1000)
                if response.status != 200:
                    raise SystemExit(f"{label} answered {response.status}.")
            first, *rest = times
            median = statistics.median(rest)
            figures = " | ".join(f"{it:.0f}" for it in (first, median, max(rest), len(response.data) / 1000))
            print(f"| {label} | {figures} | {'yes' if median <= TARGET_MILLISECONDS else 'no'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--quick", action="store_true", help="1,000 files and few requests")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), *((1000, 3) if options.quick else (options.files, 15)))


if __name__ == "__main__":
    main()
