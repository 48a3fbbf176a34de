import pytest

from enrichd.catalog.storage.sql import Sql
from enrichd.errors import Conflict, InvalidInput, NotFound, PreconditionFailed
from enrichd.wire.elements import Attachment
from support.desk import LARGE


@pytest.mark.parametrize("size", [0, 10, LARGE - 1, LARGE, 3 * LARGE])
def test_content_comes_back_whole_and_by_range(desk, catalog, size):
    data = bytes(number % 251 for number in range(size))
    element = desk.put("/a.bin", data)
    assert b"".join(catalog.files.read(element.ref)) == data
    assert b"".join(catalog.files.read(element.ref, 3, 9)) == data[3:9]
    assert len(desk.blobs()) == (size >= LARGE)


def test_a_page_of_descendants_loads_only_its_own_rows(desk, catalog, monkeypatch):
    top = desk.put("/top")
    children = [desk.attach(top, f"d{number}", "x") for number in range(6)]
    family = [file.oid for file in (*children, *(desk.attach(child, "e", "y") for child in children))]
    desk.attach(desk.put("/other"), "d", "x")
    loaded, records = [], Sql.records

    def counted(*arguments):
        loaded.extend(found := records(*arguments))
        return found

    monkeypatch.setattr(Sql, "records", counted)
    page = catalog.elements.descendants(top.oid, after=family[4], limit=2)
    assert ([file.oid for file in page.items], page.next) == (family[5:7], family[6])
    assert len(loaded) == 4  # The source, the page, and one more to tell that it is not the last.
    assert [file.oid for file in catalog.elements.descendants(top.oid).items] == family


def test_identical_bytes_change_nothing(desk):
    first = desk.put("/a.bin", b"x" * LARGE)
    cursor = desk.cursor()
    assert desk.put("/a.bin", b"x" * LARGE) == first
    desk.chores()
    assert desk.changes(cursor) == []
    assert desk.blobs() == [first.ref]


def test_new_content_drops_what_workers_made_and_keeps_what_people_attached(desk, catalog):
    desk.worker("reader", origin="Original")
    first = desk.put("/a.pdf", "old", properties={"owner": "ann"})
    desk.run("reader", derived=[desk.file("text", "stale words")], properties={"element": {"pages": 3}})
    desk.attach(catalog.elements.at("/a.pdf.text.txt"), "remark", "a remark")

    second = desk.put("/a.pdf", "new")

    assert (second.oid, second.properties) == (first.oid, {"owner": "ann"})
    assert second.tstamp > first.tstamp
    assert desk.paths() == ["/a.pdf", "/a.pdf.text.txt.remark.txt"]
    remark = catalog.elements.at("/a.pdf.text.txt.remark.txt")
    assert (remark.derived.oid, remark.derived.tstamp) == (first.oid, first.tstamp)
    assert (desk.found("stale"), desk.found("remark")) == ([], ["/a.pdf"])
    assert desk.paths_for("reader") == ["/a.pdf"]


def test_deleting_takes_all_descendants_and_their_blobs(desk, catalog):
    original = desk.put("/a.bin", b"x" * LARGE)
    desk.attach(desk.attach(original, "one", "y" * LARGE), "two", "z")
    catalog.files.delete("/a.bin")
    desk.chores()
    assert (desk.paths(), desk.blobs()) == ([], [])
    with pytest.raises(NotFound):
        catalog.files.holding(original.ref)


def test_a_real_file_wins_a_name_whichever_comes_first(desk, catalog):
    desk.worker("reader", paths=["**.pdf"])
    desk.put("/a.pdf.text.txt", "real and first")
    desk.put("/a.pdf")
    desk.run("reader", derived=[desk.file("text", "made")])
    assert catalog.elements.at("/a.pdf.text-2.txt").maker == "reader"

    real = desk.put("/a.pdf.text-2.txt", "real and later")

    assert real.derived is None
    assert catalog.elements.at("/a.pdf.text-2-2.txt").maker == "reader"


def test_an_attachment_to_an_older_version_is_refused(desk):
    old = desk.put("/film.mp4", "one")
    desk.put("/film.mp4", "two")
    with pytest.raises(Conflict, match="source has changed"):
        desk.put("/lyrics.txt", "la", attachment=Attachment(old.oid, "lyrics", old.tstamp))


def test_an_attached_text_must_be_utf8(desk):
    with pytest.raises(InvalidInput, match="must be UTF-8"):
        desk.attach(desk.put("/film.mp4"), "lyrics", "é".encode("cp1252") * LARGE * 2)
    assert desk.paths() == ["/film.mp4"]


def test_a_path_is_never_taken_from_another_source(desk):
    desk.scan({"a.txt": b"scanned"})
    with pytest.raises(Conflict, match="/source/a.txt"):  # noqa: RUF043
        desk.put("/docs/a.txt", "uploaded")
    desk.put("/docs/b.txt", "uploaded")
    (problem,) = desk.scan({"b.txt": b"scanned"}, rescan="2").problems
    assert "belongs to an upload" in problem.reason


def test_if_match_guards_writes_and_deletes(desk, catalog):
    first = desk.put("/a.txt", "one")
    second = desk.put("/a.txt", "two", if_match=first.tstamp)
    for stale in (
        lambda: desk.put("/a.txt", "three", if_match=first.tstamp),
        lambda: desk.put("/b.txt", "three", if_match="*"),
        lambda: catalog.files.delete("/a.txt", if_match=first.tstamp),
    ):
        with pytest.raises(PreconditionFailed):
            stale()
    assert catalog.elements.at("/a.txt").tstamp == second.tstamp


def test_bad_paths_are_refused(desk):
    for path in ("a", "/", "/a/", "//a", "/a/../b", "/./a", "/a\0b", "/\ud800", "/" + "x" * 3000):
        with pytest.raises(InvalidInput):
            desk.put(path)


def test_folders_list_subfolders_and_originals_a_page_at_a_time(desk, catalog):
    for path in ("/p/a.txt", "/p/a/1", "/p/a/2", "/p/a0", "/p/b c/x/1", "/p/é", "/q"):
        desk.attach(desk.put(path), "note", "n")
    seen, after = [], None
    while True:
        page = catalog.elements.folder("/p", after=after, limit=2)
        seen += [f"{folder}/" for folder in page.folders] + [file.path for file in page.files]
        if not (after := page.next):
            break
    assert sorted(seen) == ["/p/a.txt", "/p/a/", "/p/a0", "/p/b c/", "/p/é"]


def test_lineage_goes_both_ways(desk, catalog):
    original = desk.put("/a.mp3")
    transcript = desk.attach(original, "heard", "hola")
    translation = desk.attach(transcript, "english", "hello")
    assert catalog.elements.descendants(original.oid).items == [transcript, translation]
    assert catalog.elements.lineage(translation.oid).items == [transcript, original]
    assert catalog.elements.get(original.oid).derivatives == {"heard": [transcript.oid]}
    assert catalog.elements.summary().without_text == {}
