"""What an erasure must not break, and the less obvious places that it must reach."""

import pytest

from enrichd.catalog.storage import residue
from enrichd.catalog.storage.sql import Sql
from enrichd.catalog.writes import outcomes
from enrichd.wire.scans import Copied, Found, ScanStep
from enrichd.wire.tasks import EntityOutput


def test_news_that_a_removed_worker_failed_on_is_dropped_and_not_queued_for_no_one(desk):
    desk.worker("hook", actions=["deleted"])
    cat = desk.put("/cat.jpg")
    desk.catalog.files.delete(desk.attach(cat, "note", "grumpy").path)
    desk.run("hook", "failed", error="No answer about /cat.jpg.note.txt")
    desk.catalog.workers.remove("hook")
    desk.chores()
    desk.erase(desk.plan(cat))
    desk.chores()
    assert desk.catalog.tasks.list().items == []
    assert desk.catalog.tasks.idle()


def test_a_surviving_entitys_queued_message_goes_stale_if_it_quotes_an_erased_file(desk):
    desk.worker("names")
    desk.worker("linker", kinds=["entity"])
    desk.put("/public", "a")
    desk.run("names", entities=[EntityOutput("company", "Acme")])
    secret = desk.put("/secret", "b")
    desk.run("names", entities=[EntityOutput("company", "Acme", {"contact": "Grumpy Cat"})])
    (queued,) = desk.pending("linker")
    assert queued.element.properties == {"contact": "Grumpy Cat"}
    desk.erase(desk.plan(secret))
    with desk.catalog.ledger.read() as sql:
        assert outcomes.fenced(sql, "linker", {queued.id: queued.run}) == []
    (fresh,) = desk.pending("linker")
    assert (fresh.element.properties, fresh.key) == ({}, queued.key)


def test_an_excluded_copy_survives_a_rescan_that_reads_it_again(desk):
    desk.scan({"a": b"same", "kept": b"same", "other": b"other"}, on_missing="Delete")
    at = desk.catalog.elements.at
    desk.erase(desk.plan(at("/docs/a")), exclude=[at("/docs/kept")])
    desk.batch(on_missing="Delete", rescan="again")
    (task,) = desk.pending("scan_docs")
    touched = [Copied(Found(name, 4, 1), desk.content("same")) for name in ("a", "kept")]
    touched.append(Copied(Found("other", 5, 1), desk.content("other")))
    desk.catalog.work.scan("scan_docs", ScanStep(task.id, task.run, copied=touched))
    desk.commit("scan_docs", task)
    desk.chores()
    assert desk.paths() == ["/docs/kept", "/docs/other"]


def test_a_scans_problem_that_names_an_attached_file_goes_with_its_original(desk):
    cat = desk.put("/docs/grumpy.jpg")
    desk.attach(cat, "note", "words")
    desk.put("/docs/other", "other")
    clashing = {"grumpy.jpg": b"1", "grumpy.jpg.note.txt": b"2", "other": b"3"}
    assert desk.scan(clashing).failed == 3
    desk.erase(desk.plan(cat))
    assert [problem.path for problem in desk.catalog.batches.get("docs").problems] == ["other"]


@pytest.mark.parametrize("others", [0, 3], ids=["the last file", "one of several"])
@pytest.mark.parametrize(
    "open_catalog",
    [pytest.param("postgres", marks=pytest.mark.xdist_group("catalog-servers"))],
    indirect=True,
)
def test_the_samples_in_postgresqls_statistics_go_too(desk, catalog, others):
    for number in range(others):
        desk.put(f"/other-{number}", f"{number}")
    cat = desk.put("/grumpy.jpg")
    desk.attach(cat, "note", "grumpy")

    def sampled():
        with catalog.ledger.read() as sql:
            return sql.column(
                "SELECT tablename FROM pg_stats s WHERE schemaname = current_schema() AND s::text LIKE '%grumpy%'"
            )

    with catalog.ledger.database.unlocked() as sql:
        sql.run("ANALYZE elements, passages, changes")  # As autovacuum does.
    assert set(sampled()) == {"elements", "passages", "changes"}
    desk.erase(desk.plan(cat))
    assert sampled() == []


@pytest.mark.parametrize("open_catalog", ["sqlite"], indirect=True)
def test_a_database_too_large_to_clear_in_place_is_not_copied_into_memory(desk, catalog, monkeypatch):
    monkeypatch.setattr(residue, "_UNAMBIGUOUS_PAGES", 2)
    stores, run = [], Sql.run

    def watched(sql, statement, *values):
        if statement == "VACUUM":
            stores.append(sql.value("PRAGMA temp_store"))
        return run(sql, statement, *values)

    monkeypatch.setattr(Sql, "run", watched)
    desk.erase(desk.plan(desk.put("/grumpy.jpg")))
    assert stores == [1]  # FILE
    with catalog.ledger.database.maintenance() as sql:
        assert sql.value("PRAGMA temp_store") == 2  # MEMORY
