"""Runs `glob-filter`'s tasks in this process and records what it tells the catalog."""

import hashlib
import os
import time
from collections import deque

import msgspec

from enrichd import Work
from enrichd.configuration import configured
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import Content, ScanOrder, Task
from enrichd_workers.sources.glob_filter import GlobFilter


def make_files(root, files):
    """Writes a dict of contents, or a list of names that are their own content, as of an hour ago."""
    for name, content in (files if isinstance(files, dict) else {name: name for name in files}).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else os.fsencode(content))
        os.utime(path, (time.time() - 3600,) * 2)
    return root


class RecordedScan:
    """Every file is wanted. The hooks let a test change the source at the worst moments."""

    def __init__(self, pattern="**", *, on_offer=None, on_upload=None, on_wait=None, **config):
        self.files, self.raw, self.problems = {}, {}, {}
        self.offers, self.notes, self.delays = [], [], []
        self.copies_by_task = []
        self._hooks = {"offer": on_offer, "upload": on_upload, "wait": on_wait}
        self._uploads = {}
        self._parts = deque([(None, 0)])
        worker = configured(GlobFilter, config, {})
        while self._parts:
            part, delay = self._parts.popleft()
            if delay:
                self.delays.append(delay)
                self._call("wait")
            self.copies_by_task.append(0)
            work = Work(Task(1, 1, "key", scan=ScanOrder(pattern, part)), self)
            worker.execute(work)
            work.scan.flush()

    def scan(self, step):
        step = msgspec.json.decode(msgspec.json.encode(step), type=ScanStep)
        for copied in step.copied:
            found, content = copied.found, copied.content
            assert (found.path, found.raw) not in self.raw.items(), "taken twice"
            self.files[found.path] = self._uploads[content.key] if content.key else content.data
            self.raw[found.path] = found.raw
            self.copies_by_task[-1] += 1
        self.problems |= {problem.path: f"{problem.kind}: {problem.reason}" for problem in step.problems}
        self.notes += step.notes
        self._parts += [(part, step.delay) for part in step.parts]
        if step.offered:
            self.offers.append(step.offered)
            self._call("offer")
        return ScanAnswer(list(range(len(step.offered))))

    def upload(self, stream, derived_from):
        self._call("upload")
        data = stream.read()
        key = hashlib.sha256(data).hexdigest()
        self._uploads[key] = data
        return Content(len(data), key, key=key)

    def _call(self, hook):
        if self._hooks[hook]:
            self._hooks[hook]()
