"""Fills a catalog through its own desks, much faster than workers would."""

import hashlib
import itertools
import random
from contextlib import closing
from pathlib import Path

from enrichd.catalog import Catalog
from enrichd.wire.scans import Copied, Found, ScanStep
from enrichd.wire.tasks import Commit, Outcome
from support.desk import Desk

VOCABULARY = 50_000
_WORDS_IN_A_TEXT = 60
_AT_ONCE = 2000


def word(rank: int) -> str:
    """Words follow Zipf's law: `word(1)` is in nearly every text, and `word(20_000)` in one of 4,000."""
    return hashlib.md5(b"%d" % rank).hexdigest()[:7].translate(str.maketrans("0123456789", "ghiklmnopr"))


def filled_catalog(folder: Path, files: int) -> None:
    """`files` originals under /archive, 500 to a folder, each with a derived text and two properties."""
    chance = random.Random(files)
    words = [word(rank) for rank in range(1, VOCABULARY + 1)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    with closing(Catalog(folder)) as catalog:
        desk = Desk(catalog)
        desk.worker("reader", origin="Original")
        desk.batch("archive", into="/archive")
        (scan,) = desk.pending("scan_archive")
        for start in range(0, files, _AT_ONCE):
            numbers = range(start, min(start + _AT_ONCE, files))
            copied = [
                Copied(Found(f"{n // 500:04}/report-{n}.pdf", 16, 1), desk.content(b"%016d" % n))
                for n in numbers
            ]
            catalog.work.scan("scan_archive", ScanStep(scan.id, scan.run, copied=copied))
            outcomes = [
                Outcome(
                    task.id,
                    task.run,
                    properties={"element": {"pageCount": 3, "language": "en"}},
                    derived=[
                        desk.file(
                            "text", " ".join(chance.choices(words, cum_weights=weights, k=_WORDS_IN_A_TEXT))
                        )
                    ],
                )
                for task in desk.pending("reader")
            ]
            catalog.work.commit("reader", Commit("1", outcomes, "1"))
        desk.commit("scan_archive", scan)
        desk.chores()
