"""SQLite's full-text index under many erasures, with other writes between their steps."""

import random
from contextlib import closing

import pytest

from enrichd.catalog import Catalog
from enrichd.catalog.storage import fulltext, segments


class Index:
    def __init__(self, database):
        self.database, self.last = database, 0

    def add(self, *texts):
        with self.database.write() as sql:
            for text in texts:
                self.last += 1
                fulltext.add(sql, self.last, self.last, self.last, "text", text, text)
        return self.last

    def erase(self, key, between_steps=lambda: None):
        with self.database.write() as sql:
            fulltext.remove(sql, "oid = ?", key)
        for _ in segments.rewrite(self.database):
            between_steps()

    def holds(self, term):
        with self.database.read() as sql:
            return any(term.encode() in block for block in sql.column("SELECT block FROM passage_terms_data"))

    def count(self, phrase):
        with self.database.write() as sql:
            sql.run("INSERT INTO passage_terms (passage_terms, rank) VALUES ('integrity-check', 1)")
        with self.database.read() as sql:
            query, values = fulltext.matching(sql, phrase, None, scored=False)
            return len(sql.rows(query, *values))


@pytest.fixture
def index(tmp_path):
    with closing(Catalog(tmp_path)) as catalog:
        with catalog.ledger.database.maintenance() as sql:
            sql.run("PRAGMA synchronous = OFF")
        yield Index(catalog.ledger.database)


def filler(count):
    return [f"common w{number} x{number} y{number}" for number in range(count)]


def test_a_few_new_segments_do_not_halt_the_rewriting(index, monkeypatch):
    key = index.add(*filler(10_000), "zzsecret")
    index.erase(index.add("other"))
    monkeypatch.setattr(segments, "_MERGE_PAGES", 5)
    index.erase(key, lambda: [index.add("newcomer") for _ in range(3)])
    assert not index.holds("secret")


@pytest.mark.parametrize("size", [0, 1, 1000])
def test_each_of_over_a_thousand_erasures_removes_its_term_and_leaves_a_sound_index(index, size):
    index.add(*filler(size))
    for _ in range(1100):
        key = index.add("secret")
        assert index.holds("secret")
        index.erase(key)
        assert not index.holds("secret")
    assert index.count("common") == size


def test_writes_between_the_steps_are_all_kept(index, monkeypatch):
    monkeypatch.setattr(segments, "_MERGE_PAGES", 5)
    chance, added = random.Random(1), []
    index.add(*filler(10_000))

    def write():
        added.extend(index.add("newcomer") for _ in range(chance.choice([0, 1, 3, 20])))

    for _ in range(10):
        index.erase(index.add("zzsecret"), write)
        assert not index.holds("secret")
    assert index.count("common") == 10_000
    assert index.count("newcomer") == len(added) > 100
