"""The seeded workload, and what must be true after it. It knows nothing of servers."""

import random
from dataclasses import dataclass, replace
from typing import NamedTuple

from enrichd.wire.tasks import SMALL_CONTENT_BYTES

SCANNED, UPLOADED = "/scanned/", "/uploaded/"
_UPLOADED_SHARE, _LARGE_SHARE = 0.1, 0.02
# How often each thing happens to an earlier file, for each new file.
_CHANGES = {"replace": 0.04, "label": 0.015, "delete": 0.01, "erase": 0.006}
_FEWEST_CHANGES = 1


@dataclass(frozen=True)
class File:
    number: int
    uploaded: bool
    large: bool
    version: int = 0
    label: str | None = None

    @property
    def word(self):
        """No other file has it, in its name or in its content."""
        return f"chaosword{self.number:07}"

    @property
    def owner(self):
        return f"owner{self.number // 20}"

    @property
    def path(self):
        return f"{UPLOADED if self.uploaded else SCANNED}{self.number // 500}/{self.word}.txt"

    @property
    def content(self):
        head = f"{self.word} {self.owner} version {self.version}\n".encode()
        return head + b"." * (SMALL_CONTENT_BYTES if self.large else self.version)


class Step(NamedTuple):
    action: str
    file: File


class Model:
    """`live` is the state after all steps, provided that each file's steps are taken in order."""

    def __init__(self, seed, files, rounds):
        self._random = random.Random(f"workload {seed}")
        self.live, self.erased, self._numbers = {}, [], []
        self.sizes = []
        """How many files are alive after each round."""
        bounds = [files * number // rounds for number in range(rounds + 1)]
        self.rounds = [self._round(range(bounds[n], bounds[n + 1])) for n in range(rounds)]

    def _round(self, numbers):
        chance, steps = self._random.random, []
        for number in numbers:
            self.live[number] = File(number, chance() < _UPLOADED_SHARE, chance() < _LARGE_SHARE)
            steps.append(Step("write", self.live[number]))
        self._numbers += numbers
        for action, share in _CHANGES.items():
            for _ in range(max(_FEWEST_CHANGES, round(share * len(numbers)))):
                if file := self._pick(numbers):
                    steps.append(self._change(action, file))
        self.sizes.append(len(self.live))
        return steps

    def _pick(self, newest):
        """Half the time one of this round's files, whose tasks are likely to be running."""
        pool = newest if newest and self._random.random() < 0.5 else self._numbers
        return self.live.get(self._random.choice(pool)) if pool else None

    def _change(self, action, file):
        if action == "replace":
            file = replace(file, version=file.version + 1, large=self._random.random() < 5 * _LARGE_SHARE)
        elif action == "label":
            file = replace(file, label=f"label{self._random.randrange(10**9)}")
        self.live[file.number] = file
        if action in ("delete", "erase"):
            del self.live[file.number]
        if action == "erase":
            self.erased.append(file)
        return Step("write" if action == "replace" else action, file)
