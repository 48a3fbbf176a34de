import pytest

from enrichd.errors import InvalidInput
from enrichd.wire.control import Reprocess
from enrichd.wire.elements import NewElement, Resolution
from enrichd.wire.tasks import EntityOutput, MentionOutput, RelationshipOutput


def test_a_person_beats_workers_and_lists_are_joined(desk, catalog):
    desk.worker("one")
    desk.worker("two")
    oid = desk.put("/a", properties={"title": "mine"}).oid
    desk.run("one", properties={"element": {"title": "guessed", "tags": ["cat", "pet"]}})
    desk.run("two", properties={"element": {"tags": ["pet", "grumpy"]}})
    assert catalog.elements.get(oid).properties == {"title": "mine", "tags": ["cat", "pet", "grumpy"]}
    assert (desk.found("mine"), desk.found("guessed")) == (["/a"], [])
    catalog.graph.unset_property(oid, "title")
    assert catalog.elements.get(oid).properties["title"] == "guessed"
    assert (desk.found("mine"), desk.found("guessed")) == ([], ["/a"])


def test_a_property_on_the_source_goes_with_the_text_that_gave_it(desk, catalog):
    desk.worker("language", origin="Derived")
    text = desk.attach(desk.put("/a.pdf"), "text", "hola")
    desk.run("language", properties={"element": {"language": "es"}, "source": {"language": "es"}})
    assert catalog.elements.at("/a.pdf").properties == {"language": "es"}
    catalog.files.delete(text.path)
    assert catalog.elements.at("/a.pdf").properties == {}


def test_entities_are_one_by_concept_and_title_and_go_with_their_last_reference(desk, catalog):
    desk.worker("names")
    for path, title in (("/a", "Ann  Lee"), ("/b", "ANN LEE")):
        desk.put(path)
        desk.run("names", entities=[EntityOutput("person", title), EntityOutput("ship", title)])
    assert desk.titles() == ["Ann Lee", "Ann Lee"]
    catalog.files.delete("/a")
    assert len(desk.titles()) == 2
    desk.put("/b", "new content")
    assert desk.titles() == []


def test_workers_fire_on_entities_and_relationships(desk, catalog):
    desk.worker("names")
    desk.worker("people", kinds=["entity"], concepts=["person"])
    desk.worker("links", kinds=["relationship"])
    file = desk.put("/a")
    desk.run(
        "names",
        entities=[EntityOutput("person", "Ann", {"age": 3}), EntityOutput("place", "Oslo")],
        relationships=[RelationshipOutput("shows", "element", 0)],
    )
    ann = desk.run("people", properties={"element": {"checked": True}}).element
    assert catalog.elements.get(ann.oid).properties == {"age": 3, "checked": True}
    assert desk.run("links").element.ends == (file.oid, ann.oid)
    assert [link.concept for link in catalog.graph.relationships(ann.oid).items] == ["shows"]


def test_a_persons_resolution_survives_reruns_and_makes_the_file_findable(desk, catalog):
    desk.worker("names")
    file = desk.put("/a", "Bob met Eve")
    found = [MentionOutput(0, 3, "person", "Bob", entity=0), MentionOutput(8, 11, "person", "Eve")]
    outputs = {"entities": [EntityOutput("person", "Bob")], "mentions": found}
    desk.run("names", **outputs)
    bob, eve = catalog.graph.mentions(file.oid).items
    robert = catalog.graph.resolve(bob.id, Resolution(title="Robert Smith")).entity
    for rerun in (outputs, {}, outputs):
        catalog.tasks.reprocess(Reprocess(worker="names"))
        desk.run("names", **rerun)
        mentions = catalog.graph.mentions(file.oid).items
        assert (mentions[0].id, mentions[0].entity, mentions[0].resolved_by) == (bob.id, robert, "person")
        assert len(mentions) == 1 + bool(rerun)
    assert sorted(desk.found("robert smith")) == ["/a", "Robert Smith"]
    assert eve.entity is None


def test_people_add_entities_and_relationships_all_or_nothing(desk, catalog):
    ann, acme = NewElement("entity", "person", "Ann"), NewElement("entity", "organization", "Acme")
    with pytest.raises(InvalidInput, match="earlier in the list"):
        catalog.graph.create([ann, NewElement("relationship", "worksFor", ends=(0, 5))])
    assert desk.titles() == []
    made = catalog.graph.create([ann, acme, NewElement("relationship", "worksFor", ends=(0, 1))]).items
    assert catalog.graph.create([ann]).items == made[:1]
    catalog.graph.delete(made[1].oid)
    assert [element.oid for element in catalog.elements.list().items] == [made[0].oid]
