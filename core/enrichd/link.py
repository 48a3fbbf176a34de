"""What a runtime needs of the catalog. The catalog's own `work` desk provides it, and so does its HTTP API."""

from typing import Protocol

from enrichd.wire.control import Problem
from enrichd.wire.elements import Element
from enrichd.wire.scans import ScanAnswer, ScanStep
from enrichd.wire.tasks import Commit, Pulse, Registration, Reservation, Run, Standing


class CatalogLink(Protocol):
    """Every call blocks, may be made from any thread, and may be repeated after `Unavailable`."""

    def register(self, worker: str, registration: Registration) -> Standing:
        """`POST /work/{worker}/register`. Raises `NotFound` or `Conflict` until this revision is declared."""

    def report(self, worker: str, problem: Problem) -> None:
        """`POST /work/{worker}/problem`."""

    def pulse(self, worker: str, pulse: Pulse) -> Standing:
        """`POST /work/{worker}/pulse`. Writes nothing."""

    def start(self, worker: str, run: Run) -> bool:
        """`POST /work/{worker}/start`. Records an attempt. False means: ack the task and do not run it."""

    def commit(self, worker: str, commit: Commit) -> Standing:
        """`POST /work/{worker}/commit`. Afterwards every task in it may be acked, whatever its state."""

    def scan(self, worker: str, step: ScanStep) -> ScanAnswer:
        """`POST /work/{worker}/scan`. Raises `Gone` when the scan task is no longer current."""

    def element(self, oid: str) -> Element:
        """`GET /elements/{oid}`."""

    def small_contents(self, refs: list[str]) -> dict[str, bytes]:
        """`POST /contents`. Returns those that live in SQL; any other is in the blob store, or gone."""

    def reserve(self, reservation: Reservation) -> list[str]:
        """`POST /blobs`. Returns keys to upload under, to the blob store or to `PUT /blobs/{key}`."""
