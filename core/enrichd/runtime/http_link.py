"""The catalog as a worker pod reaches it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from enrichd.transport import Transport, segment
from enrichd.wire.control import Problem
from enrichd.wire.elements import Element
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import Commit, Content, Pulse, Registration, Reservation, Run, Standing


class HttpLink:
    """A `CatalogLink` over HTTP."""

    def __init__(self, url: str, token: str | None) -> None:
        self._http = Transport(url, token)

    def register(self, worker: str, registration: Registration) -> Standing:
        return self._http.call("POST", f"/work/{segment(worker)}/register", Standing, registration)

    def report(self, worker: str, problem: Problem) -> None:
        self._http.send("POST", f"/work/{segment(worker)}/problem", problem)

    def pulse(self, worker: str, pulse: Pulse) -> Standing:
        return self._http.call("POST", f"/work/{segment(worker)}/pulse", Standing, pulse)

    def start(self, worker: str, run: Run) -> bool:
        return self._http.call("POST", f"/work/{segment(worker)}/start", bool, run)

    def commit(self, worker: str, commit: Commit) -> Standing:
        return self._http.call("POST", f"/work/{segment(worker)}/commit", Standing, commit)

    def scan(self, worker: str, step: ScanStep) -> ScanAnswer:
        return self._http.call("POST", f"/work/{segment(worker)}/scan", ScanAnswer, step)

    def element(self, oid: str) -> Element:
        return self._http.call("GET", f"/elements/{segment(oid)}", Element)

    def small_contents(self, refs: list[str]) -> dict[str, bytes]:
        return self._http.call("POST", "/contents", dict[str, bytes], refs)

    def reserve(self, reservation: Reservation) -> list[str]:
        return self._http.call("POST", "/blobs", list[str], reservation)


class HttpBlobs:
    """The catalog's own blob store, for pods that cannot reach it themselves."""

    def __init__(self, url: str, token: str | None) -> None:
        self._http = Transport(url, token)

    def read(self, key: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        headers = {"Range": f"bytes={start}-{end - 1 if end else ''}"} if start or end else {}
        return self._http.chunks(f"/storage/{segment(key)}", headers=headers)

    def write(self, key: str, chunks: Iterable[bytes]) -> Content:
        return self._http.call("PUT", f"/blobs/{segment(key)}", Content, body=chunks)

    def local_path(self, key: str) -> Path | None:
        return None
