"""A catalog and a backup of every format that there has been, as `tests/formats/make.py` stored them."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from enrichd.catalog import Catalog, backup
from enrichd.catalog.storage.schema import formats
from enrichd.errors import Gone
from support.desk import Desk
from support.library import described

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(params=formats())
def stored(request, tmp_path):
    with tarfile.open(FORMATS / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def limited_to(then, now):
    """`now` without the fields that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: limited_to(value, now.get(key)) for key, value in then.items()}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(limited_to, then, now))
    return now


def assert_whole(site, stored):
    with closing(Catalog(site.data, database_url=site.database_url)) as catalog:
        then, desk = json.loads((stored / "described.json").read_text()), Desk(catalog)
        assert limited_to(then, described(catalog)) == then
        with pytest.raises(Gone):
            desk.put("/again.txt", "A secret that was erased")
        desk.erase(desk.plan(query="lighthouse"))
        assert desk.found("lighthouse") == desk.titles() == []
    assert backup.verify(site, hashes=True).faults == []


def schema_of(data):
    Catalog(data).close()
    with closing(sqlite3.connect(data / "catalog.db")) as database:
        return dict(database.execute("SELECT name, sql FROM sqlite_master"))


def test_a_stored_catalog_opens(stored):
    assert_whole(backup.Site(stored / "data"), stored)


def test_no_migration_has_changed_since_its_format_was_stored(stored):
    remedy = "Add a migration. If the format is unreleased, run tests/formats/make.py instead."
    assert schema_of(stored / "data") == schema_of(stored / "new"), remedy


@pytest.mark.parametrize(
    "kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.xdist_group("catalog-servers"))]
)
def test_a_stored_backup_restores(stored, request, kind):
    url = request.getfixturevalue("servers")[0].new_database() if kind == "postgres" else None
    backup.restore(str(stored / "backup"), site := backup.Site(stored / "restored", url))
    assert_whole(site, stored)
