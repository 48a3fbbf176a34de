"""Erasure, in its two steps: a plan, and then its confirmation."""

from collections.abc import Sequence

from enrichd.client.paging import Paged
from enrichd.transport import Transport, segment
from enrichd.wire.search import Confirmation, Erasure, ErasureRequest


class Erasures:
    def __init__(self, http: Transport) -> None:
        self._http = http

    def plan(self, *, oids: Sequence[str] = (), query: str | None = None) -> Erasure:
        """Lists what would be erased, and erases nothing."""
        return self._http.call("POST", "/erasures", Erasure, ErasureRequest(oids=list(oids), query=query))

    def confirm(self, erasure_id: str, *, exclude: Sequence[str] = (), wait: float = 30) -> Erasure:
        """Erases the plan, less `exclude`. If it is still `running` after `wait` seconds, ask `get`."""
        path, confirmation = f"{_erasure(erasure_id)}/confirm", Confirmation(list(exclude))
        return self._http.call("POST", path, Erasure, confirmation, query={"wait": wait}, wait=wait)

    def get(self, erasure_id: str) -> Erasure:
        return self._http.call("GET", _erasure(erasure_id), Erasure)

    def list(self) -> Paged[Erasure]:
        return Paged(self._http, "/erasures", Erasure)

    def lift_tombstones(self, erasure_id: str) -> None:
        """Lets the erased files be ingested again."""
        self._http.send("DELETE", f"{_erasure(erasure_id)}/tombstones")


def _erasure(erasure_id: str) -> str:
    return f"/erasures/{segment(erasure_id)}"
