"""Outputs that several tasks write, and tasks whose element changes under them."""

from enrichd.catalog.search import Filters
from enrichd.wire.control import Reprocess
from enrichd.wire.tasks import Commit, EntityOutput, Outcome, RelationshipOutput


def test_a_worker_on_two_properties_shows_what_it_wrote_last(desk):
    desk.worker("adder", properties=["a", "b"])
    file = desk.put("/f")
    for name, value, total in [("a", 1, 1), ("b", 1, 2), ("a", 0, 1), ("b", 2, 2)]:
        desk.catalog.graph.set_property(file.oid, name, value)
        desk.run("adder", properties={"element": {"sum": total}})
        assert desk.catalog.elements.get(file.oid).properties["sum"] == total


def test_a_property_filter_follows_the_plain_view(desk):
    desk.worker("first")
    desk.worker("second")
    desk.put("/f")
    desk.run("first", properties={"element": {"language": "en", "tags": ["cat"]}})
    desk.run("second", properties={"element": {"language": "es", "tags": ["dog"]}})
    assert desk.found("", Filters(properties={"language": "es"})) == ["/f"]
    assert desk.found("", Filters(properties={"language": "en"})) == []
    assert desk.found("", Filters(properties=[("tags", "cat"), ("tags", "dog")])) == ["/f"]
    assert desk.found("", Filters(properties=[("tags", "bird"), ("tags", "dog")])) == []


def test_an_entity_is_not_kept_by_the_relationships_that_its_own_task_made(desk):
    desk.worker("names")
    desk.worker("places", kinds=["entity"], concepts=["city"])
    desk.put("/f")
    desk.run("names", entities=[EntityOutput("city", "Oslo")])
    desk.run(
        "places",
        entities=[EntityOutput("country", "Norway")],
        relationships=[RelationshipOutput("in", "element", 0)],
    )
    assert desk.titles() == ["Norway", "Oslo"]
    desk.catalog.files.delete("/f")
    assert desk.catalog.elements.list().items == []


def test_a_worker_for_new_files_still_gets_one_that_changes_before_it_runs(desk):
    desk.worker("hook", actions=["created"])
    desk.put("/f", "one")
    latest = desk.put("/f", "two")
    assert desk.run("hook").element.tstamp == latest.tstamp
    desk.put("/f", "three")
    assert desk.pending("hook") == []


def test_a_file_that_one_outcome_removes_leaves_no_property_from_another_in_the_same_commit(desk):
    desk.worker("reader", mime_types=["text/*"])
    desk.put("/f.txt")
    desk.run("reader", derived=[desk.file("text", "words")])
    desk.worker("checker", origin="Derived")
    desk.run("checker")
    desk.worker("checker", revision="2")
    desk.catalog.tasks.reprocess(Reprocess(worker="checker"))
    text, original = sorted(desk.pending("checker"), key=lambda task: task.id)
    outcomes = [
        Outcome(text.id, text.run, properties={"original": {"language": "en"}}),
        Outcome(original.id, original.run, mime_type="image/png"),
    ]
    desk.catalog.work.commit("checker", Commit("2", outcomes))
    assert desk.paths() == ["/f.txt"]
    assert desk.catalog.elements.at("/f.txt").properties == {}
