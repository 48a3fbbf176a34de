"""Random histories, checked against a small model of what should be there."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from enrichd.errors import Gone
from enrichd.wire.control import Reprocess
from enrichd.wire.tasks import EntityOutput, MentionOutput
from support.desk import LARGE, Desk

PATHS = st.sampled_from(["/a", "/b", "/c"])
WORDS = ["alpha", "bravo", "charlie", "delta"]
WORKERS = {
    "typer": {"settles_type": True},
    "reader": {"origin": "Original", "mimeTypes": ["*/*"]},
    "names": {"origin": "Derived", "mimeTypes": ["text/plain"]},
    "watcher": {"properties": ["topic"], "actions": ["created", "updated", "deleted"]},
}


class History(RuleBasedStateMachine):
    def __init__(self, catalog):
        super().__init__()
        self.catalog, self.desk = catalog, Desk(catalog)
        self.words, self.notes, self.erased = {}, {}, set()
        self.held, self.revision = [], 0
        for name in WORKERS:
            self.deploy(name)

    @rule(path=PATHS, word=st.sampled_from(WORDS))
    def put(self, path, word):
        try:
            self.desk.put(path, word)
            assert word not in self.erased
            self.words[path] = word
        except Gone:
            assert word in self.erased

    @rule(path=PATHS, on_text=st.booleans())
    def annotate(self, path, on_text):
        if path in self.words and path not in self.notes:
            target = f"{path}.text.txt" if on_text and f"{path}.text.txt" in self.desk.paths() else path
            self.desk.attach(self.catalog.elements.at(target), "note", "remark")
            self.notes[path] = "remark"

    @rule(path=PATHS)
    def delete(self, path):
        if self.words.pop(path, None):
            self.catalog.files.delete(path)
            self.notes.pop(path, None)

    @rule(path=PATHS)
    def erase(self, path):
        if word := self.words.get(path):
            self.desk.erase(self.desk.plan(self.catalog.elements.at(path)))
            self.erased.add(word)
            self.words = {other: held for other, held in self.words.items() if held != word}
            self.notes = {other: note for other, note in self.notes.items() if other in self.words}

    @rule(name=st.sampled_from(list(WORKERS)))
    def deploy(self, name):
        self.revision += 1
        tag = str(self.revision)
        self.desk.worker(name, revision=tag, version=tag, declare={"backfill": "Outdated"}, **WORKERS[name])

    @rule(name=st.sampled_from(list(WORKERS)))
    def remove(self, name):
        if name in [worker.name for worker in self.catalog.workers.list()]:
            self.catalog.workers.remove(name)
            self.desk.chores()

    @rule(path=PATHS)
    def reprocess(self, path):
        self.catalog.tasks.reprocess(Reprocess(path=path))

    @rule(name=st.sampled_from(list(WORKERS)), late=st.booleans())
    def work(self, name, late):
        for task in self.desk.pending(name):
            finished = name, task, self.desk.registrations[name], self.outputs(name, task)
            self.held.append(finished)
            if not late:
                self.commit(*finished)

    @rule()
    def commit_late_or_again(self):
        while self.held:
            self.commit(*self.held.pop())

    def commit(self, name, task, registration, outputs):
        self.desk.commit(name, task, registration=registration, **outputs)

    def outputs(self, name, task):
        if task.deleted or name == "watcher":
            return {"properties": {"element": {"seen": True}}}
        if name == "typer":
            return {"mime_type": "application/pdf"}
        word = b"".join(self.catalog.files.read(task.element.ref)).split()[0].decode()
        if name == "reader":
            padding = " " * (LARGE if word == "alpha" else 1)
            return {"derived": [self.desk.file("text", word + padding, owner=task.element.oid)]}
        return {
            "entities": [EntityOutput("thing", f"named-{word[::-1]}")],
            "mentions": [MentionOutput(0, len(word), "thing", word, entity=0)],
            "properties": {"original": {"topic": [word]}},
        }

    @invariant()
    def nothing_is_orphaned_or_stale(self):
        self.desk.assert_consistent()
        for word in WORDS:
            assert {self.words[path] for path in self.desk.found(word)} <= {word}
        assert set(self.desk.titles()) <= {
            f"named-{word[::-1]}" for word in (*self.words.values(), *self.notes.values())
        }
        assert sorted(self.desk.found("remark")) == sorted(self.notes)

    def teardown(self):
        """With every worker back, all work ends and each file is found by its present word."""
        try:
            for name in WORKERS:
                self.deploy(name)
            for _ in range(4):
                for name in WORKERS:
                    self.work(name, late=False)
                self.desk.chores()
            assert self.catalog.tasks.idle()
            assert {path: word for word in WORDS for path in self.desk.found(word)} == self.words
            self.nothing_is_orphaned_or_stale()
        finally:
            self.catalog.close()


def test_any_history_keeps_the_invariants(open_catalog, request):
    on_servers = "postgres" in request.node.name
    run_state_machine_as_test(
        lambda: History(open_catalog()),
        settings=settings(
            max_examples=4 if on_servers else 30,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
