import asyncio
import json
import sys
from pathlib import Path

import nats

from support.fleet import ADMIN_TOKEN, Fleet
from support.processes import Process

LISTENER = Path(__file__).parents[2] / "examples" / "listener" / "listener.py"
SHOUT = """
from enrichd import Handles, Worker

class Shout(Worker):
    handles = Handles(dtypes=["lyrics"])

    def execute(self, work):
        work.set("shouted", work.text().upper(), on="original")
"""


def test_a_listener_sets_off_the_next_worker_and_misses_nothing_across_restarts(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.declare("shout")
        fleet.pod("shout", code=SHOUT)
        variables = {"ENRICHD_URL": fleet.url, "ENRICHD_TOKEN": ADMIN_TOKEN}
        with Process([sys.executable, LISTENER, tmp_path / "cursor"], tmp_path / "listener.log", variables):
            for number in range(30):
                fleet.client.files.put(f"/songs/{number}.mp3", b"%d" % number)
                if number in (9, 19):
                    fleet.catalog.restart()
            fleet.until("shout", lambda worker: worker.done == 30)
        for number in range(30):
            assert fleet.client.elements.at(f"/songs/{number}.mp3").properties == {
                "shouted": f"LA LA LA, {number}"
            }


def test_changes_go_out_on_nats_with_ids_and_no_names(tmp_path):
    async def hear(fleet):
        connection = await nats.connect(fleet.nats.url, user="catalog", password="one")
        changes = await connection.subscribe("enrichd.default.changes.*")
        await connection.flush()
        element = fleet.client.files.put("/private.jpg", b"x")
        message = await changes.next_msg(timeout=30)
        await connection.close()
        return element, message

    with Fleet(tmp_path) as fleet:
        element, message = asyncio.run(hear(fleet))
    assert message.subject == "enrichd.default.changes.created"
    assert json.loads(message.data).items() >= {"oid": element.oid, "mimeType": "image/jpeg"}.items()
    assert b"private" not in message.data
