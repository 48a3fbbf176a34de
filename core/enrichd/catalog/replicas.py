"""What replicas on PostgreSQL tell each other: that one has committed, and what the leader sees of the queue."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec

from enrichd.catalog.ledger import Ledger
from enrichd.catalog.storage.sql import to_json

_SHARE_SECONDS = 0.5
_LISTEN_SECONDS = 0.25
_Sight = tuple[dict[str, int] | None, set[str]]


async def follow_commits(ledger: Ledger) -> None:
    """Wakes the dispatcher and the feed's readers here when another replica commits."""
    stopped, thread = threading.Event(), ThreadPoolExecutor(1)  # The loop's own threads are few.

    def listen() -> None:
        with closing(ledger.database.commits_elsewhere(_LISTEN_SECONDS)) as news:
            for committed in news:
                if stopped.is_set():
                    return
                if committed:
                    ledger.commits.announce()

    try:
        await asyncio.get_running_loop().run_in_executor(thread, listen)
    finally:
        stopped.set()
        thread.shutdown(wait=False)


async def share_sight(ledger: Ledger) -> None:
    """Gives every replica the leader's `held` and `read_pipes`. A silent leader's figures become unknown."""
    while True:
        if ledger.leading:
            await asyncio.to_thread(_publish, ledger, to_json((ledger.held, ledger.read_pipes)))
        else:
            sight: _Sight = None, set()
            try:
                sight = await asyncio.to_thread(_fetch, ledger)
            finally:
                if not ledger.leading:
                    ledger.held, ledger.read_pipes = sight
        await asyncio.sleep(_SHARE_SECONDS)


def _publish(ledger: Ledger, sight: str) -> None:
    with ledger.database.unlocked() as sql:
        sql.run(
            "INSERT INTO dispatcher (id, seen, sight) VALUES (1, now(), ?) "
            "ON CONFLICT (id) DO UPDATE SET seen = excluded.seen, sight = excluded.sight",
            sight,
        )


def _fetch(ledger: Ledger) -> _Sight:
    with ledger.database.unlocked() as sql:
        sight = sql.value("SELECT sight FROM dispatcher WHERE id = 1 AND seen > now() - interval '5 seconds'")
    return msgspec.json.decode(sight, type=_Sight) if sight else (None, set())
