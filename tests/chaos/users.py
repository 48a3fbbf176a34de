"""Takes the model's steps through the API and in the scanned folder, and follows the feed."""

import hashlib
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from chaos.model import SCANNED
from chaos.workers import SLOW_LABEL
from enrichd.catalog.storage.rows import TICKS_PER_SECOND
from enrichd.errors import Conflict, NotFound
from enrichd.runtime.http_link import HttpLink
from enrichd.wire.control import BatchDeclaration
from enrichd.wire.tasks import Commit, Outcome
from support.fleet import WORKER_TOKEN

BATCH = "source"
_LANES = 4
_LONG_AGO = 1_600_000_000


class Stopped(Exception):
    pass


class Users:
    """Each file belongs to one lane, which keeps its steps in order. Every step is repeated until it is answered."""

    def __init__(self, stack):
        self._stack, self.source = stack, stack.folder / "source"
        self.source.mkdir()
        (self.source / "keep.txt").write_text("An empty source deletes nothing.")
        self._lanes = [ThreadPoolExecutor(1) for _ in range(_LANES)]
        self._waiters = ThreadPoolExecutor(64)
        self._waiting = {}
        self._steps, self._scans, self._stopped = [], itertools.count(), threading.Event()
        self._declaration = BatchDeclaration(
            "*/*.txt", source=str(self.source), into=SCANNED.rstrip("/"), revision="1", on_missing="Delete"
        )
        self._overtaken = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopped.set()
        for pool in (*self._lanes, self._waiters):
            pool.shutdown(wait=False, cancel_futures=True)

    def begin(self, steps):
        """Changes in the source are made at once, and the rest as the catalog answers."""
        for action, file in steps:
            earlier = self._waiting.get(file.number)
            if file.uploaded:
                self._steps.append(self._lanes[file.number % _LANES].submit(self._take, action, file))
            elif action in ("write", "delete") and (earlier is None or earlier.done()):
                self._take(action, file)
            else:  # It must wait for a scan, and holds up no other file.
                self._waiting[file.number] = self._waiters.submit(self._take, action, file, earlier)
                self._steps.append(self._waiting[file.number])

    def unfinished(self):
        for step in [step for step in self._steps if step.done()]:
            self._steps.remove(step)
            step.result()
        return len(self._steps)

    def scan(self, client):
        """Starts another scan, which replaces one that is under way."""
        rescan = str(next(self._scans))
        return client.batches.declare(BATCH, msgspec.structs.replace(self._declaration, rescan=rescan))

    def commit_overtaken_runs(self):
        """As a pod would that was frozen until now. Real pods do so too, but only when the timing allows."""
        commit = Commit("1", self._overtaken)
        self._stack.ask(lambda client: HttpLink(client.url, WORKER_TOKEN).commit("echo", commit))

    def _take(self, action, file, earlier=None):
        if earlier:
            earlier.result()
        getattr(self, f"_{action}")(file)

    def _write(self, file):
        if file.uploaded:
            self._stack.ask(lambda client: client.files.put(file.path, file.content))
            return
        draft, final = self.source / f"{file.number}.new", self._in_source(file)
        final.parent.mkdir(exist_ok=True)
        draft.write_bytes(file.content)
        os.utime(draft, (_LONG_AGO, _LONG_AGO + file.version))  # The scanner waits for fresh files to rest.
        draft.replace(final)

    def _delete(self, file):
        if file.uploaded:
            with suppress(NotFound):  # The first answer was lost.
                self._stack.ask(lambda client: client.files.delete(file.path))
        else:
            self._in_source(file).unlink()

    def _label(self, file):
        oid = self._arrived(file).oid
        self._stack.ask(lambda client: client.elements.set(oid, "label", SLOW_LABEL))
        (task,) = self._stack.ask(lambda client: list(client.tasks.list(worker="echo", oid=oid)))
        run = round(task.queued_at.timestamp() * TICKS_PER_SECOND)
        self._overtaken.append(Outcome(int(task.id, 16), run, properties={"element": {"echo": SLOW_LABEL}}))
        time.sleep(0.1)
        self._stack.ask(lambda client: client.elements.set(oid, "label", file.label))

    def _erase(self, file):
        """A scanned file stays in its source, from which it must never come back."""
        oid = self._arrived(file).oid
        selection = {"oids": [oid]} if file.number % 2 else {"query": file.word}
        while True:
            plan = self._stack.ask(lambda client: client.erasures.plan(**selection))
            assert [item.oid for item in plan.originals] == [oid], plan
            with suppress(Conflict):  # A scan has stored new content since the plan.
                self._stack.ask(lambda client, plan=plan: client.erasures.confirm(plan.id, wait=0))
                return

    def _arrived(self, file):
        """The file's element, once a scan has brought in this version."""
        while not self._stopped.is_set():
            found = self._stack.ask(lambda client: client.elements.list(path=file.path).page().items)
            if found and found[0].sha256 == hashlib.sha256(file.content).hexdigest():
                return found[0]
            assert not file.uploaded, f"{file.path} was acknowledged, and is lost"
            time.sleep(1)
        raise Stopped

    def _in_source(self, file):
        return self.source / file.path.removeprefix(SCANNED)


class FeedReader:
    """Follows the feed from the start, switching between catalogs."""

    def __init__(self, stack):
        self._stack, self._stopped = stack, threading.Event()
        self.changes = []

    def __enter__(self):
        self._following = ThreadPoolExecutor(1).submit(self._follow)
        return self

    def __exit__(self, *_):
        self._stopped.set()

    def finish(self):
        self._stopped.set()
        self._following.result()
        return self.changes

    def _follow(self):
        after = None
        while True:
            is_last = self._stopped.is_set()
            page = self._stack.ask(lambda client, after=after: client.feed.page(after, limit=1000))
            self.changes += page.items
            after = page.next
            if len(page.items) < 1000:
                if is_last:
                    return
                time.sleep(0.2)
