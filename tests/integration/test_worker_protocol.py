"""The worker in docs/protocol.md uses nothing of enrichd but that page, and has the least rights."""

import re
import sys
from pathlib import Path

from support.fleet import Fleet

PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"


def test_the_documented_worker_does_bulk_and_live_work(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert not re.search(r"(import|from) enrichd", code)
    with Fleet(tmp_path) as fleet:
        fleet.client.files.put("/old.txt", b"Aardvarks dig.\nSecond line")
        fleet.declare("first-line")
        fleet.pod("first-line", command=[sys.executable, "-c", code])
        fleet.drained("first-line")
        fleet.client.files.put("/new.txt", b"Badgers too.")
        fleet.client.files.put("/binary", b"\xff\xfe")
        assert fleet.drained("first-line").done == 2
        assert fleet.client.elements.at("/old.txt").properties == {"firstLineBytes": 14}
        assert fleet.client.files.read("/new.txt.first-line.txt") == b"Badgers too."
        assert [hit.path for hit in fleet.client.search("aardvarks")] == ["/old.txt"]
        assert [(task.path, task.attempts) for task in fleet.client.tasks.list(state="failed")] == [
            ("/binary", 1)
        ]
    assert "Violation" not in fleet.nats.log.read_text()
