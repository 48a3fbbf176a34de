"""Plays the workers' part by hand, so that a test decides what is committed, and when."""

import hashlib

import msgspec

from enrichd.catalog import chores, erasing, sweep
from enrichd.catalog.dispatch import messages
from enrichd.wire.control import BatchDeclaration, WorkerDeclaration, scanner_name
from enrichd.wire.elements import Attachment
from enrichd.wire.scans import Copied, Found, ScanStep
from enrichd.wire.search import ErasureRequest
from enrichd.wire.tasks import (
    SMALL_CONTENT_BYTES,
    Commit,
    Content,
    DerivedFile,
    Outcome,
    Registration,
    Reservation,
    Task,
)

LARGE = SMALL_CONTENT_BYTES + 1


class Desk:
    def __init__(self, catalog):
        self.catalog = catalog
        self.registrations = {}

    def worker(
        self,
        name,
        *,
        revision="1",
        version="1",
        side_effects=False,
        settles_type=False,
        declare=None,
        **handles,
    ):
        self.catalog.workers.declare(name, WorkerDeclaration(revision, **declare or {}))
        self.registrations[name] = Registration(revision, handles, version, side_effects, settles_type)
        self.catalog.work.register(name, self.registrations[name])
        self.chores()

    def put(self, path, data=b"content", **options):
        return self.catalog.files.put(path, [data.encode() if isinstance(data, str) else data], **options)

    def attach(self, source, dtype, text):
        return self.put(f"{source.path}.{dtype}.txt", text, attachment=Attachment(source.oid, dtype))

    def pending(self, worker, lanes=("live", "bulk")):
        with self.catalog.ledger.read() as sql:
            queued = [
                data for lane in lanes for data in messages.pending(sql, worker, lane, 0, 2**62, 10**6)[0]
            ]
        return [msgspec.json.decode(data, type=Task) for data in queued]

    def paths_for(self, worker):
        return sorted(task.element.path for task in self.pending(worker))

    def commit(self, worker, task, state="done", *, registration=None, **outputs):
        registration = registration or self.registrations[worker]
        outcome = Outcome(task.id, task.run, state, **outputs)
        return self.catalog.work.commit(
            worker, Commit(registration.revision, [outcome], registration.version)
        )

    def run(self, worker, state="done", **outputs):
        """Ends the worker's one pending task."""
        (task,) = self.pending(worker)
        self.commit(worker, task, state, **outputs)
        return task

    def content(self, data, owner=None):
        data = data.encode() if isinstance(data, str) else data
        if len(data) <= SMALL_CONTENT_BYTES:
            return Content(len(data), hashlib.sha256(data).hexdigest(), data=data)
        (key,) = self.catalog.work.reserve(Reservation(owner))
        return self.catalog.files.upload(key, [data])

    def file(self, dtype, data, mime_type="text/plain", *, owner=None, **options):
        return DerivedFile(dtype, self.content(data, owner), mime_type, **options)

    def batch(self, name="docs", **options):
        declared = {"batch_definition": "**", "source": "/source", "into": "/docs", "revision": "1"} | options
        self.catalog.batches.declare(name, BatchDeclaration(**declared))
        self.registrations[scanner_name(name)] = Registration("1", {"kinds": []})
        self.catalog.work.register(scanner_name(name), self.registrations[scanner_name(name)])

    def scan(self, files, name="docs", **options):
        """A whole scan of a source that holds `files`, by path."""
        self.batch(name, **options)
        scanner = scanner_name(name)
        (task,) = self.pending(scanner)
        found = [
            Found(path, len(data), int.from_bytes(hashlib.sha256(data).digest()[:4]))
            for path, data in files.items()
        ]
        wanted = self.catalog.work.scan(scanner, ScanStep(task.id, task.run, offered=found)).wanted
        copied = [Copied(found[position], self.content(files[found[position].path])) for position in wanted]
        self.catalog.work.scan(scanner, ScanStep(task.id, task.run, copied=copied))
        self.commit(scanner, task)
        self.chores()
        return self.catalog.batches.get(name)

    def chores(self):
        ledger = self.catalog.ledger
        while (
            chores.keep_tasks_moving(ledger) | chores.index_long_text(ledger) | sweep.delete_garbage(ledger)
        ):
            pass

    def plan(self, *elements, query=None):
        return self.catalog.erasures.plan(ErasureRequest([element.oid for element in elements], query))

    def erase(self, plan, exclude=()):
        confirmed = self.catalog.erasures.confirm(plan.id, [element.oid for element in exclude])
        ledger = self.catalog.ledger
        keys = erasing.running(ledger)
        for steps in (*(erasing.remove_rows(ledger, key) for key in keys), erasing.clear_traces(ledger)):
            list(steps)
        erasing.finish(ledger, keys)
        return confirmed

    def paths(self):
        return [element.path for element in self.catalog.elements.list(prefix="/", limit=10**6).items]

    def titles(self):
        return sorted(element.title for element in self.catalog.elements.list(kind="entity").items)

    def found(self, query, *filters):
        return [hit.path or hit.title for hit in self.catalog.search.find(query, *filters, limit=1000).items]

    def blobs(self):
        return sorted(key for page in self.catalog.blobs.keys() for key in page)  # noqa: SIM118

    def changes(self, after=None):
        return [(change.action, change.path) for change in self.catalog.feed.read(after).items]

    def cursor(self):
        return self.catalog.feed.read("now").next

    def assert_consistent(self):
        with self.catalog.ledger.read() as sql:
            for fault, query in _FAULTS.items():
                assert not sql.rows(query), fault
            named = sql.column(
                "SELECT ref FROM elements e WHERE ref IS NOT NULL "
                "AND NOT EXISTS (SELECT 1 FROM contents c WHERE c.oid = e.oid)"
            )
            loose = sql.column("SELECT ref FROM loose_blobs")
        assert set(self.blobs()) - set(loose) == set(named)


def _dangling(table, column, target="elements", key="oid", condition="1 = 1"):
    return f"SELECT {column} FROM {table} WHERE {condition} AND {column} NOT IN (SELECT {key} FROM {target})"


_FAULTS = {
    "a derived file has no source": _dangling("elements", "parent", condition="parent IS NOT NULL"),
    "a derived file has no original": _dangling("elements", "root"),
    "a relationship has no start": _dangling("elements", "start_oid", condition="start_oid IS NOT NULL"),
    "a relationship has no end": _dangling("elements", "end_oid", condition="end_oid IS NOT NULL"),
    "a worker's file has no task": _dangling("elements", "task", "tasks", "id", "task != 0"),
    "a worker's file is from old content": "SELECT d.oid FROM elements d JOIN elements s ON s.oid = d.parent "
    "WHERE d.maker IS NOT NULL AND d.parent_tstamp != s.tstamp",
    "a property has no task": _dangling("properties", "task", "tasks", "id", "task != 0"),
    "a claim has no task": _dangling("claims", "task", "tasks", "id", "task != 0"),
    "a mention has no entity": _dangling("mentions", "entity", condition="entity IS NOT NULL"),
    "a task has no element": _dangling("tasks", "oid", condition="oid != 0 AND trigger NOT LIKE 'deleted:%'"),
    **{
        f"{table} outlive their element": _dangling(table, "oid")
        for table in ("contents", "properties", "claims", "mentions", "passages", "sightings")
    },
    **{
        f"the {state} tally is wrong": f"SELECT worker FROM tallies y WHERE batch = 0 AND {state} != "
        f"(SELECT count(*) FROM tasks t WHERE t.worker = y.worker AND t.state = '{state}')"
        for state in ("pending", "delayed", "failed")
    },
}
