"""Every test here runs twice: on SQLite with a folder, and on PostgreSQL with S3."""

import uuid
from contextlib import closing

import psycopg
import pytest

from enrichd.catalog import Catalog
from support.desk import Desk
from support.postgres import Postgres
from support.s3 import seaweedfs


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    with Postgres(fsync="off") as postgres, seaweedfs(tmp_path_factory.mktemp("s3")) as s3:
        yield postgres, s3


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.xdist_group("catalog-servers"))])
def open_catalog(request, tmp_path_factory, monkeypatch):
    if request.param == "sqlite":
        return lambda: Catalog(tmp_path_factory.mktemp("data"))
    postgres, s3 = request.getfixturevalue("servers")
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)

    def on_servers():
        # A schema is much quicker to make and to drop than a database.
        schema = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        url = f"{postgres.url()}?options=-csearch_path%3D{schema}"
        return Catalog(tmp_path_factory.mktemp("data"), database_url=url, blobs_url=s3.location())

    return on_servers


@pytest.fixture
def catalog(open_catalog):
    with closing(open_catalog()) as catalog:
        yield catalog


@pytest.fixture
def desk(catalog):
    desk = Desk(catalog)
    yield desk
    desk.assert_consistent()
