"""The blob store, as a folder and on S3."""

import pytest

from enrichd.blobs import CHUNK_BYTES, BlobStore, Store
from enrichd.errors import InvalidInput, NotFound, Unavailable


def test_a_blob_of_many_parts_is_read_whole_and_in_ranges(catalog):
    chunks = [bytes([number]) * CHUNK_BYTES for number in range(9)]
    data = b"".join(chunks)
    assert catalog.blobs.write("key", chunks).size == catalog.blobs.size("key") == len(data)
    for start, end in ((0, None), (CHUNK_BYTES + 1, None), (CHUNK_BYTES - 1, CHUNK_BYTES + 1)):
        assert b"".join(catalog.blobs.read("key", start, end)) == data[start:end]
    catalog.blobs.delete(["key", "absent"])
    with pytest.raises(NotFound):
        catalog.blobs.read("key")


def test_a_write_that_breaks_off_leaves_nothing(catalog):
    def broken():
        yield bytes(9 * CHUNK_BYTES)
        raise InvalidInput("The upload was cut short.")

    with pytest.raises(InvalidInput):
        catalog.blobs.write("key", broken())
    assert catalog.blobs.size("key") is None
    assert not list(catalog.data.rglob("key*"))


def test_what_others_keep_under_the_prefix_is_no_blob(catalog):
    catalog.blobs.write("key", [b"ours"])
    for name in ("notes.txt", "backup/blobs/ey/key", "ey/deeper/key"):
        Store(catalog.blobs.location).write(name, [b"theirs"])
    assert list(catalog.blobs.keys()) == [["key"]]


@pytest.mark.xdist_group("catalog-servers")
def test_a_missing_bucket_is_an_outage_and_no_missing_blob(servers, monkeypatch):
    for name, value in servers[1].environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable, match="no bucket at s3://absent/blobs"):
        BlobStore("s3://absent/blobs").read("key")


def test_only_folders_and_s3_are_stores():
    with pytest.raises(InvalidInput, match="s3://bucket/prefix"):
        BlobStore("ftp://127.0.0.1/blobs")
