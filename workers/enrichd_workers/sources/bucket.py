"""One task's share of the scan of an S3 prefix: a page of the listing, or objects that a page handed on."""

import io
import os
import re
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from obstore.exceptions import BaseError, InvalidPathError, PermissionDeniedError, PreconditionError
from obstore.store import S3Store

from enrichd import DATA_FOLDER_MARKER, EnrichdError, Found, RangeReader, Scan, Unprocessable
from enrichd_workers.sources import odd_keys
from enrichd_workers.sources.parts import PART_FILES, Allowance, Parts
from enrichd_workers.sources.selection import OWN_DATA_NOTE, Selection

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta

_RANGE_BYTES = 4 * 1024 * 1024
_REQUESTS = 16  # In flight at once, each for one range at most: 64 MiB in all.
_PAST_EVERY_NAME = "\U0010ffff"
# What lies at the top of one of enrichd's backups. Asking each folder for the marker would cost a request apiece.
_BACKUP_ENTRY = re.compile(rf"(?<![^/])(blobs/|tables/|manifest\.json$|{re.escape(DATA_FOLDER_MARKER)}$)")


class BucketScan:
    def __init__(self, scan: Scan, url: str) -> None:
        self._scan = scan
        self._url = url.rstrip("/") + "/"
        self._selection = Selection(scan)
        self._backups: dict[str, bool] = {}
        blobs = os.environ.get("ENRICHD_BLOBS_URL")
        self._own = blobs and blobs.rstrip("/") + "/"
        if self._own and self._url.startswith(self._own):
            raise Unprocessable("The source is inside enrichd's own blob store. Keep the two apart.")
        try:
            self._store = S3Store.from_url(url)
        except (BaseError, ValueError) as error:
            raise Unprocessable(f"The source {url!r} cannot be opened: {_cause(error)}.") from None

    def run(self) -> None:
        part = self._scan.part or {}
        # Each key's size, time and ETag.
        objects: dict[str, list[Any]] = part.get("entries") or self._page(part.get("after"))
        offered = [Found(key, size, modified) for key, (size, modified, _) in objects.items()]
        now, later = Allowance().divide(self._scan.wanted(offered) if offered else [])
        handed_on = Parts(self._scan)
        for found in later:
            handed_on.add(found.path, objects[found.path], size=found.size)
        handed_on.flush()
        with ThreadPoolExecutor(_REQUESTS) as pool:
            for start in range(0, len(now), _REQUESTS):
                group = now[start : start + _REQUESTS]
                openings = [pool.submit(self._open, found, objects[found.path][2]) for found in group]
                for found, opening in zip(group, openings, strict=True):
                    with self._reporting(found), opening.result() as stream:
                        self._scan.ingest(found, self._scan.copy(stream))

    def _page(self, after: str | None) -> dict[str, list[Any]]:
        """Lists the next keys, and first queues the page after them so that another replica can go on."""
        listed = self._list(after, PART_FILES)
        if len(listed) >= PART_FILES:
            # The listing drops the slash of a folder's placeholder, which makes its key unfit to resume from.
            last = next((meta for meta in reversed(listed) if meta["size"]), listed[-1])["path"]
            self._scan.split([{"after": self._past_hopeless_folder(last)}])
        matches = []
        for meta in listed:
            key = meta["path"]
            if (key.endswith("/") and not meta["size"]) or not self._takes(key):
                continue
            if odd_keys.is_odd(key):
                self._scan.report(key, "failed", odd_keys.ODD_KEY)
            else:
                matches.append(meta)
        empty = [meta["path"] for meta in matches if not meta["size"]]
        # The placeholder `photos/` is listed as an empty `photos`.
        with ThreadPoolExecutor(_REQUESTS) as pool:
            answers = zip(empty, pool.map(self._exists, empty), strict=True)
            placeholders = {key for key, exists in answers if exists is False}
        return {
            meta["path"]: [meta["size"], _modified(meta), meta["e_tag"]]
            for meta in matches
            if meta["path"] not in placeholders
        }

    def _list(self, after: str | None, count: int) -> "list[ObjectMeta]":
        folder = self._selection.glob.prefix.rpartition("/")[0]
        try:
            return list(next(iter(self._store.list(folder or None, offset=after, chunk_size=count)), []))
        except (InvalidPathError, ValueError):
            return odd_keys.listing(self._url, folder, after, count)
        except (BaseError, OSError) as error:
            refused = re.search(r"status code: 40[0-4]|without LOCATION", str(error))
            raise (Unprocessable if refused else EnrichdError)(
                f"The source {self._url!r} cannot be listed: {_cause(error)}. "
                "Check the bucket's name and the AWS_* variables."
            ) from None

    def _takes(self, key: str) -> bool:
        if not key or not self._selection.takes(key):
            return False
        in_blob_store = self._own and (self._url + key).startswith(self._own)
        if in_blob_store or any(self._is_backup(key[: top.start()]) for top in _BACKUP_ENTRY.finditer(key)):
            self._scan.note(OWN_DATA_NOTE)
            return False
        return True

    def _is_backup(self, prefix: str) -> bool:
        if prefix not in self._backups:
            self._backups[prefix] = self._exists(prefix + DATA_FOLDER_MARKER) is True
        return self._backups[prefix]

    def _past_hopeless_folder(self, key: str) -> str:
        for slash in re.finditer("/", key):
            if not self._selection.glob.may_match_under(key[: slash.start()]):
                return max(key, key[: slash.end()] + _PAST_EVERY_NAME)
        return key

    def _exists(self, key: str) -> bool | None:
        """None when the server will not say."""
        try:
            self._store.head(key)
        except (BaseError, OSError, ValueError) as error:
            return False if isinstance(error, FileNotFoundError) else None
        return True

    def _open(self, found: Found, e_tag: str | None) -> BinaryIO:
        stream = io.BufferedReader(_version(self._store, found, e_tag), min(_RANGE_BYTES, found.size + 1))
        stream.peek(1)  # Fetches the first range in the pool's thread.
        return cast(BinaryIO, stream)

    @contextmanager
    def _reporting(self, found: Found) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, PreconditionError):
            self._scan.report(found.path, "skipped", "It was removed or replaced during the scan.")
        except BaseError as error:
            if not isinstance(error, PermissionDeniedError):
                self._list(None, 1)  # If the whole source is away, the task is tried again instead.
            self._scan.report(found.path, "failed", f"It cannot be read: {_cause(error)}.")


def _version(store: S3Store, found: Found, e_tag: str | None) -> RangeReader:
    def fetch(start: int, end: int) -> bytes:
        options: GetOptions = {"range": (start, end)}
        if e_tag:  # Some stores list none, and obstore refuses None whatever its types say.
            options["if_match"] = e_tag
        return bytes(store.get(found.path, options=options).bytes())

    return RangeReader(fetch, found.size)


def _modified(meta: "ObjectMeta") -> int:
    """S3 keeps whole seconds, so the ETag fills the last digits: a rewrite within one second still shows."""
    milliseconds = round(meta["last_modified"].timestamp() * 1000)
    return milliseconds * 1_000_000 + zlib.crc32((meta["e_tag"] or "").encode()) % 1_000_000


def _cause(error: Exception) -> str:
    text = str(error).partition("\n\nDebug source")[0]
    answer = re.search(r"<Code>(.*?)</Code>\s*<Message>(.*?)\.?</Message>", text)
    return f"{answer[2]} ({answer[1]})" if answer else " ".join(text.split())
