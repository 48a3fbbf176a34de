import pytest

from enrichd.errors import Conflict, Gone, InvalidInput
from enrichd.wire.elements import NewElement, Resolution
from enrichd.wire.tasks import EntityOutput, MentionOutput
from support.desk import LARGE


def oids(items):
    return [item.oid for item in items]


def test_a_query_erases_the_picture_with_all_that_came_of_it_and_nothing_else(desk, catalog):
    desk.worker("thumbnail", mimeTypes=["image/*"])
    desk.worker("names", mimeTypes=["text/plain"])
    picture = b"\xff\xd8" + b"c" * LARGE
    cat, copy, dog = desk.put("/cat.jpg", picture), desk.put("/IMG_1.jpg", picture), desk.put("/dog.jpg", "d")
    for task in desk.pending("thumbnail"):
        desk.commit(
            "thumbnail",
            task,
            derived=[desk.file("thumbnail", task.element.sha256, "image/jpeg", preview=True)],
        )
    for source, name in ((cat, "Grumpy Cat"), (dog, "Happy Doggo")):
        desk.attach(source, "detect-celebrities", f"{name} in Oslo")
        mentions = [
            MentionOutput(0, 10, "person", name, entity=0),
            MentionOutput(14, 18, "place", "Oslo", entity=1),
        ]
        owner = EntityOutput("person", f"Owner {source.oid}")
        desk.run(
            "names",
            entities=[EntityOutput("person", name), EntityOutput("place", "Oslo"), owner],
            mentions=mentions,
        )
    assert "/cat.jpg" in desk.found("Grumpy Cat")

    plan = desk.plan(query="Grumpy Cat")

    assert (oids(plan.originals), oids(plan.copies)) == ([cat.oid], [copy.oid])
    assert plan.originals[0].matches[0].snippet == "Grumpy Cat in Oslo"
    assert len(plan.descendants) == 3
    assert [(item.title, item.reason) for item in plan.entities] == [
        ("Grumpy Cat", "matched"),
        (f"Owner {cat.oid}", "orphaned"),
    ]
    assert len(desk.paths()) == 8

    desk.erase(plan)

    assert desk.paths() == ["/dog.jpg", "/dog.jpg.detect-celebrities.txt", "/dog.jpg.thumbnail.jpg"]
    assert desk.titles() == ["Happy Doggo", "Oslo", f"Owner {dog.oid}"]
    assert (desk.found("grumpy"), desk.blobs()) == ([], [])
    assert {path for _, path in desk.changes()} == {None, *desk.paths()}
    assert [action for action, _ in desk.changes()].count("erased") == 7
    receipt = catalog.erasures.get(plan.id)
    assert (receipt.state, receipt.counts) == (
        "done",
        {"originals": 1, "copies": 1, "descendants": 3, "entities": 2},
    )
    assert "cat" not in repr(receipt).lower()


def test_an_entity_leads_to_the_files_that_mention_it(desk, catalog):
    desk.worker("names", origin="Derived")
    letter = desk.put("/letter.pdf")
    text = desk.attach(letter, "text", "Dear Bob")
    desk.run("names", mentions=[MentionOutput(5, 8, "person", "Bob")])
    (bob,) = catalog.graph.create([NewElement("entity", "person", "Robert")]).items
    catalog.graph.resolve(catalog.graph.mentions(text.oid).items[0].id, Resolution(bob.oid))
    assert [(item.oid, item.reason, item.via) for item in desk.plan(bob).originals] == [
        (letter.oid, "mentions", bob.oid)
    ]
    assert oids(desk.plan(text).entities) == [bob.oid]


def test_what_is_excluded_stays_with_what_it_refers_to(desk):
    desk.worker("names")
    files = []
    for path in ("/a", "/b"):
        files.append(desk.put(path, path))
        desk.run(
            "names",
            entities=[EntityOutput("person", title) for title in ("Both", f"Only {path}", f"Spared {path}")],
        )
    plan = desk.plan(*files)
    spared = next(item for item in plan.entities if item.title == "Spared /a")
    desk.erase(plan, exclude=[files[1], spared])
    assert (desk.paths(), desk.titles()) == (["/b"], ["Both", "Only /b", "Spared /a", "Spared /b"])


def test_a_plan_that_no_longer_fits_is_refused(desk):
    file = desk.put("/a", "reviewed")
    note = desk.attach(file, "note", "n")
    plan = desk.plan(file)
    with pytest.raises(InvalidInput, match="goes with its original"):
        desk.erase(plan, exclude=[note])
    desk.put("/a", "never reviewed")
    with pytest.raises(Conflict, match="new plan"):
        desk.erase(plan)


def test_tombstones_keep_it_out_until_they_are_lifted(desk, catalog):
    desk.scan({"secret.txt": b"secret", "empty.txt": b"", "other.txt": b"other"})
    plan = desk.plan(catalog.elements.at("/docs/secret.txt"), catalog.elements.at("/docs/empty.txt"))
    assert desk.erase(plan).sources == ["/source/empty.txt", "/source/secret.txt"]

    source = {"secret.txt": b"edited", "moved.txt": b"secret", "other.txt": b"other"}
    status = desk.scan(source, rescan="2")
    assert (status.skipped, desk.paths()) == (2, ["/docs/other.txt"])
    assert "secret" not in repr(status)
    with pytest.raises(Gone):
        desk.put("/upload.txt", "secret")
    desk.worker("unpacker", paths=["/mail"])
    desk.put("/mail", b"")
    desk.run("unpacker", derived=[desk.file("attachment", "secret")])
    assert desk.found("secret") == []

    catalog.erasures.lift(plan.id)
    assert desk.scan(source, rescan="3").ingested == 2


def test_the_plan_warns_of_unfinished_tasks(desk):
    desk.worker("slow")
    assert "1 unfinished" in desk.plan(desk.put("/a")).warnings[0]


def test_earlier_deletions_lose_their_names_too(desk, catalog):
    desk.worker("mirror", actions=["deleted"])
    desk.put("/zebulon", "first")
    catalog.files.delete("/zebulon")
    again = desk.put("/zebulon", "second")
    catalog.files.delete(desk.attach(again, "note", "n").path)
    desk.erase(desk.plan(again))
    assert [task.element.path for task in desk.pending("mirror")] == [None] * 3
    assert {path for _, path in desk.changes()} == {None}
