from obstore.store import MemoryStore

from enrichd import Found
from enrichd_workers.sources.bucket import _version


def test_an_object_that_is_listed_with_no_etag_is_read():
    store = MemoryStore()
    store.put("a.txt", b"abcdef")

    assert _version(store, Found("a.txt", 6, 0), None).read() == b"abcdef"
