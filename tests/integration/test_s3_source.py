import random
import subprocess
from contextlib import suppress

import pytest
from obstore.store import MemoryStore

from enrichd import DATA_FOLDER_MARKER, Unprocessable
from enrichd_workers.sources import bucket, odd_keys, parts
from support.s3 import ACCESS_KEY, SECRET_KEY, seaweedfs
from support.scanning import RecordedScan


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server


def filled(s3, objects):
    url = s3.location()
    store = s3.store(url)
    for key, content in objects.items():
        store.put(key, content)
    return url


def put_raw(s3, url, quoted_key, content):
    """For keys that obstore will not write."""
    signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
    request = ["-XPUT", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--data", content]
    target = f"{s3.endpoint}/{url.removeprefix('s3://')}/{quoted_key}"
    subprocess.run(["curl", "--silent", "--fail", *signing, *request, target], check=True)


def test_objects_of_any_size_are_copied_and_folder_placeholders_are_not(s3):
    objects = {"in/é %20#?.txt": b"a", "in/empty": b"", "in/a/large": random.Random(1).randbytes(9_000_000)}
    url = filled(s3, objects | {"input/other": b"b"})
    put_raw(s3, url, "in/folder/", "")
    scan = RecordedScan("in/**", url=url + "/")
    assert scan.files == objects
    assert scan.problems == {}


def test_pages_cover_every_key_once_and_jump_over_folders_that_cannot_match(s3, monkeypatch):
    monkeypatch.setattr(bucket, "PART_FILES", 5)
    objects = {f"{folder}/{number:02}": b"x" for folder in "abc" for number in range(20)}
    url = filled(s3, objects)
    assert RecordedScan(url=url).files == objects
    scan = RecordedScan("{b,d}/*", url=url)
    assert sorted(scan.files) == [key for key in objects if key.startswith("b/")]
    assert len(scan.copies_by_task) <= 7  # Listing everything takes 13.


@pytest.mark.parametrize("page", [1, 2, 3, 2000])
def test_a_key_that_cannot_be_read_fails_alone(s3, monkeypatch, page):
    monkeypatch.setattr(bucket, "PART_FILES", page)
    objects = {"a": b"1", "b/é +%20": b"2", "c": b"3", "z": b"4"}
    url = filled(s3, objects)
    for quoted in ("b/line%0Abreak", "b/tab%09", "d%7F", "left%09out.tmp"):
        put_raw(s3, url, quoted, "x")
    scan = RecordedScan("{?,b/*,d*}", url=url)
    assert scan.files == objects
    assert scan.problems == dict.fromkeys(
        ["b/line\nbreak", "b/tab\t", "d\x7f"], f"failed: {odd_keys.ODD_KEY}"
    )


def test_an_odd_key_makes_no_other_object_look_changed(s3):
    url = filled(s3, {"a": b"1"})
    put_raw(s3, url, "folder/", "")
    before = RecordedScan(url=url)
    put_raw(s3, url, "line%0Abreak", "x")
    after = RecordedScan(url=url)
    assert (after.offers, list(after.problems)) == (before.offers, ["line\nbreak"])


@pytest.mark.parametrize("key", ["a//b", "/a", "a/", "./a", "a/../b", "a\x00", "a/b", "a..b/.c", "é\x85"])
def test_the_odd_keys_are_those_that_obstore_refuses_or_alters(key):
    store = MemoryStore()
    with suppress(ValueError):
        store.put(key, b"")
    assert odd_keys.is_odd(key) == ([meta["path"] for meta in store.list().collect()] != [key])


def test_large_objects_are_spread_over_tasks(s3, monkeypatch):
    monkeypatch.setattr(parts, "PART_CONTENT_BYTES", 100)
    url = filled(s3, {f"video-{number}": bytes(60) for number in range(5)})
    assert RecordedScan(url=url).copies_by_task == [2, 2, 1]


def test_objects_that_change_after_the_listing_are_reported(s3):
    url = filled(s3, {"kept": b"1", "replaced": b"2", "removed": b"3"})
    store = s3.store(url)
    first = RecordedScan(url=url, on_offer=lambda: (store.put("replaced", b"4"), store.delete("removed")))
    assert first.files == {"kept": b"1"}
    assert sorted(first.problems) == ["removed", "replaced"]
    unchanged = [found.path for found in RecordedScan(url=url).offers[0] if found in first.offers[0]]
    assert unchanged == ["kept"]


def test_the_blob_store_is_never_scanned(s3, monkeypatch):
    url = filled(s3, {"blobs/a": b"1", "blobs-2/b": b"2"})
    monkeypatch.setenv("ENRICHD_BLOBS_URL", f"{url}/blobs")
    assert list(RecordedScan(url=url).files) == ["blobs-2/b"]
    with pytest.raises(Unprocessable, match="own blob store"):
        RecordedScan(url=f"{url}/blobs/a")


def test_a_backup_is_never_scanned(s3):
    inside = [DATA_FOLDER_MARKER, "blobs/ab/key", "tables/1/elements.jsonl.gz", "manifest.json"]
    others = {"site/tables/a.csv": b"1", "site/manifest.json": b"2"}
    url = filled(s3, {f"safe/monday/{key}": b"x" for key in inside} | others)
    scan = RecordedScan(url=url)
    assert scan.files == others
    assert len(scan.notes) == 1


def test_a_source_that_cannot_be_listed_fails_with_its_cause(s3, monkeypatch):
    with pytest.raises(Unprocessable, match="NoSuchBucket"):
        RecordedScan(url="s3://absent")
    url = s3.location()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(Unprocessable, match="SignatureDoesNotMatch"):
        RecordedScan(url=url)
