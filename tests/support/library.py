"""A small catalog with something in every table, and a description of all that its users can see."""

import hashlib

import msgspec

from enrichd.wire.tasks import EntityOutput, MentionOutput, RelationshipOutput
from support.desk import LARGE


def fill(desk):
    desk.worker("text", paths=["/docs/report.txt"], origin="Original")
    desk.worker("names", dtypes=["text"])
    desk.worker("hook", side_effects=True, origin="Original")
    desk.worker("fussy", paths=["/uploads/film.bin"])
    secret = desk.put("/secret.txt", "A secret that was erased")
    desk.erase(desk.plan(secret))
    desk.put("/docs/taken.txt", "An upload that is in a batch's way")
    desk.put("/uploads/film.bin", bytes(LARGE), properties={"tags": ["señal", "灯台"], "duration": 1.5})
    desk.put("/uploads/empty", b"")
    desk.scan(
        {"report.txt": b"Ann Lee", "taken.txt": b"taken", "Übersicht.bin": bytes(range(256))},
        target_pipe="out",
    )
    desk.run(
        "text",
        derived=[desk.file("text", "Ann Lee keeps the lighthouse")],
        properties={"element": {"language": "en"}},
    )
    desk.run(
        "names",
        entities=[EntityOutput("person", "Ann Lee")],
        mentions=[MentionOutput(0, 7, "person", "Ann Lee", 0.75, 0)],
        relationships=[RelationshipOutput("wrote", 0, "original")],
    )
    desk.run("fussy", "failed", error="It is not a film.", traceback="Traceback")
    desk.chores()


def described(catalog):
    elements = catalog.elements.list(limit=1000).items
    tasks = [msgspec.structs.replace(task, queued_at=None) for task in catalog.tasks.list(limit=1000).items]
    description = {
        "elements": [catalog.elements.get(element.oid) for element in elements],
        "content": [
            hashlib.sha256(b"".join(catalog.files.read(e.ref))).hexdigest() for e in elements if e.ref
        ],
        "mentions": [catalog.graph.mentions(element.oid).items for element in elements],
        "tasks": tasks,
        "workers": [(w.name, w.ready, w.backlog, w.done, w.failed) for w in catalog.workers.list()],
        "batches": [(b.id, b.state, b.matched, b.pending, b.problems) for b in catalog.batches.list()],
        "erasures": catalog.erasures.list().items,
        "found": {
            query: sorted(hit.oid for hit in catalog.search.find(query).items)
            for query in ("lighthouse", '"ann lee"', "senal", "灯台", "ubersicht")
        },
    }
    return msgspec.json.decode(msgspec.json.encode(description))
