import string

import pytest

from enrichd.catalog import feed, search
from enrichd.catalog.feed import Interest
from enrichd.catalog.search import Filters
from enrichd.catalog.storage import fulltext
from enrichd.errors import Gone

FINDS = [
    ("Mañana en DÜSSELDORF", "manana dusseldorf", ["Mañana", "DÜSSELDORF"]),
    ("Cre\u0301mieux was here", "crémieux", ["Crémieux"]),
    ("İstanbul çok kalabalık", "istanbul KALABALIK", ["İstanbul", "kalabalık"]),
    ("Die Straße ist eﬀektiv", "strasse effektiv", ["Straße", "effektiv"]),
    ("這是維基大典的首頁", "維基", ["維基"]),
    ("みなさんこんにちは世界", "こんにちは", ["こんにちは"]),
    ("서울에서 만나요", "서울", ["서울"]),
    ("ภาษาไทยง่าย", "ไทย", ["ไทย"]),
    ("المُؤرِّخون كتبوا", "المؤرخون", ["المُؤرِّخون"]),
    ("write to ann.lee@example.com now", "ann.lee@example.com", ["ann.lee@example.com"]),
    ("cats AND dogs, NEAR(ly) NOT* so", "AND NEAR(ly) NOT*", ["AND", "NEAR(ly", "NOT"]),
    ("ship it 🚀 today", "🚀", ["🚀"]),
    ("a soft hy\u00adphen", "hyphen", ["hy\u00adphen"]),
]
LONG = "".join(map(chr, range(0x4E00, 0x4E00 + 2100)))


def test_words_are_found_and_marked_in_any_script(desk, catalog):
    for number, (text, _, _) in enumerate(FINDS):
        desk.attach(desk.put(f"/{number}"), "x", text)
    for number, (_, query, marked) in enumerate(FINDS):
        (hit,) = catalog.search.find(query).items
        (match,) = hit.matches
        assert hit.path == f"/{number}"
        assert [match.snippet[start:end] for start, end in match.highlights] == marked


def test_punctuation_is_never_syntax(desk):
    desk.attach(desk.put("/a"), "x", "plain word")
    for mark in string.punctuation:
        assert desk.found(f"{mark}word{mark}") == desk.found(f"word {mark}") == ["/a"]
        assert desk.found(mark) == []


def test_phrases_keep_their_order_and_words_may_be_far_apart(desk):
    desk.attach(desk.put("/near"), "x", "the grumpy cat sat")
    far = desk.put("/far")
    desk.attach(far, "one", "a cat")
    desk.attach(far, "two", "rather grumpy")
    assert desk.found('"grumpy cat"') == desk.found("“grumpy cat”") == ["/near"]
    assert sorted(desk.found("grumpy cat")) == ["/far", "/near"]


@pytest.mark.parametrize(
    ("query", "found", "missed"),
    [
        pytest.param('"i ❤ ny"', "I ❤ NY", "I ☂ NY", id="an emoji in a phrase"),
        pytest.param("ไม่", "ไม่ใช่", "ไม้", id="a Thai tone mark"),
        pytest.param('"room 0"', "0 " * 300 + "room 0", "0 room", id="a word that has come 256 times"),
        pytest.param("นาย", "กา" * 300 + "นาย", "ยาน", id="a letter that has come 256 times"),
        pytest.param('"12e45abc x"', "12e45abc x", "12e45 abc x", id="a code that starts like a number"),
        pytest.param(LONG[:2000], LONG, LONG[::-1], id="the longest query"),
        pytest.param("12e45abc", "12e45abc", "abc 12e45", id="such a code alone"),
    ],
)
def test_both_databases_tell_the_same_texts_apart(desk, query, found, missed):
    desk.attach(desk.put("/found"), "x", found)
    desk.attach(desk.put("/missed"), "x", missed)
    assert desk.found(query) == ["/found"]


def test_a_phrase_runs_on_from_a_folder_into_a_name(desk):
    desk.put("/grumpy/cat.jpg")
    assert desk.found("grumpy/cat.jpg") == ["/grumpy/cat.jpg"]


def test_a_rare_word_beside_a_common_one_finds_the_same_files(desk, monkeypatch):
    for number in range(6):
        file = desk.put(f"/{number}")
        desk.attach(file, "one", "common" if number else "other")
        desk.attach(desk.attach(file, "two", "filler"), "three", "rare" if number < 3 else "filler")
    plain = desk.found("common rare")
    monkeypatch.setattr(search, "_RARE", 4)
    assert desk.found("common rare") == plain == ["/1", "/2"]


def test_pages_are_the_same_when_only_the_leading_passages_are_read(desk, catalog, monkeypatch):
    for number in range(12):
        desk.attach(
            desk.put(f"/{'word' if number < 3 else 'x'}/{number}"), "x", "word " * (number % 5) + "and " * 9
        )

    def pages():
        return [catalog.search.find("word", limit=2, after=str(offset)).items for offset in range(0, 12, 2)]

    whole = pages()
    monkeypatch.setattr(fulltext, "_LEADING", 8)
    assert pages() == whole
    assert sum(map(len, whole)) == 10


def test_every_part_of_a_very_long_text_is_reached(desk):
    words = [f"w{number}é" for number in range(150_000)]
    desk.attach(desk.put("/book"), "x", " ".join(words))
    desk.chores()
    # The second run of positions crosses the cut between the first two slices.
    for position in (0, *range(570, 720, 7), *range(59_300, 59_520, 7), 149_990):
        assert desk.found(f'"{" ".join(words[position : position + 10])}"') == ["/book"]
    assert desk.found(f"{words[0]} {words[-1]}") == ["/book"]


def test_the_file_that_is_about_the_word_comes_first(desk, catalog):
    for number in range(6):
        desk.attach(desk.put(f"/other{number}"), "x", "nothing of interest")
    desk.attach(desk.put("/passing"), "x", "a zebra " + "and other things " * 50)
    desk.attach(desk.put("/about"), "x", "zebra stripes, zebra herds")
    first = catalog.search.find("zebra", limit=1)
    second = catalog.search.find("zebra", limit=1, after=first.next)
    assert (first.items[0].path, second.items[0].path, second.next) == ("/about", "/passing", None)


def test_a_folders_name_counts_for_less_than_a_files_name_or_its_text(desk):
    for number in range(9):
        desk.put(f"/other/{number}")
    desk.put("/zebra/a.jpg")
    desk.attach(desk.put("/long.pdf"), "x", "a zebra " + "and other things " * 200)
    desk.put("/zebra.jpg")
    assert desk.found("zebra") == ["/zebra.jpg", "/long.pdf", "/zebra/a.jpg"]
    assert desk.found("zebra/a.jpg") == ["/zebra/a.jpg"]


def test_filters_apply_to_the_original(desk):
    desk.attach(desk.put("/photos/a.jpg", properties={"tags": ["cat"], "year": 2020}), "x", "word")
    desk.attach(desk.put("/photos_old/b.pdf", properties={"language": "es"}), "x", "word")
    for filters in (
        Filters(type="image/*"),
        Filters(path="/photos"),
        Filters(properties={"tags": "cat", "year": "2020"}),
    ):
        assert desk.found("word", filters) == desk.found("", filters) == ["/photos/a.jpg"]
    assert desk.found("word", Filters(properties={"language": "es"})) == ["/photos_old/b.pdf"]
    assert desk.found("word", Filters(type="%")) == desk.found("word", Filters(concept="video")) == []
    assert desk.found("old") == ["/photos_old/b.pdf"]


def test_the_feed_pages_and_filters_without_gaps(desk, catalog):
    for number in range(7):
        desk.attach(desk.put(f"/{'ab'[number % 2]}/{number}.jpg"), "note", "n")
    catalog.files.delete("/a/0.jpg")

    def all_of(interest):
        seen, after = [], None
        while (page := catalog.feed.read(after, interest, limit=2)).items:
            seen, after = seen + [change.path for change in page.items], page.next
        return seen

    assert len(all_of(Interest())) == 16
    assert all_of(Interest(path="/b", type="image/*")) == ["/b/1.jpg", "/b/3.jpg", "/b/5.jpg"]
    assert all_of(Interest(dtype="note", actions=("deleted",))) == ["/a/0.jpg.note.txt"]


def test_an_expired_cursor_is_an_error_and_never_a_gap(desk, catalog, monkeypatch):
    desk.put("/a")
    old = desk.cursor()
    desk.put("/b")
    caught_up = desk.cursor()
    desk.put("/c")
    monkeypatch.setattr(feed, "RETENTION_CHANGES", 1)
    catalog.feed.prune()
    with pytest.raises(Gone, match="expired"):
        catalog.feed.read(old)
    assert desk.changes(caught_up) == desk.changes() == [("created", "/c")]
