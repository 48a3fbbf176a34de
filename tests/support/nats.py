"""A real nats-server on a free loopback port. NATS_SERVER names another binary, to try other versions."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.processes import Process, free_port

LEAST_PRIVILEGE = """authorization { users: [
    {user: catalog, password: one}
    {user: worker, password: two, permissions: {
        publish: ["$JS.API.CONSUMER.MSG.NEXT.enrichd-default.*", "$JS.ACK.enrichd-default.>"]
        subscribe: ["_INBOX_worker.>"]
    }}
]}"""


def nats_program():
    found = os.environ.get("NATS_SERVER") or shutil.which(
        "nats-server", path=f"{os.environ['PATH']}:/usr/sbin"
    )
    assert found, "nats-server is not installed. Run `make test`, which installs it."
    return found


class NatsServer(Process):
    """`with NatsServer(folder) as server:` gives `server.url`, `.kill()`, `.start()` and `.restart()`."""

    def __init__(self, folder: Path, config="", *, jetstream="max_memory_store: 1GB"):
        folder.mkdir(parents=True, exist_ok=True)
        port = free_port()
        self.folder, self.url = folder, f"nats://127.0.0.1:{port}"
        store = f'jetstream {{ store_dir: "{folder}", {jetstream} }}' if jetstream else ""
        (folder / "nats.conf").write_text(f"listen: 127.0.0.1:{port}\n{store}\n{config}\n")
        super().__init__([nats_program(), "-c", folder / "nats.conf"], folder / "nats.log", port=port)


@contextmanager
def nats_cluster(folder: Path, size=3):
    ports = [free_port() for _ in range(size)]
    routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports)
    with ExitStack() as stack:
        yield [
            stack.enter_context(
                NatsServer(
                    folder / f"node-{number}",
                    f"server_name: node-{number}\n"
                    f"cluster {{ name: tests, listen: 127.0.0.1:{port}, routes: [{routes}] }}",
                )
            )
            for number, port in enumerate(ports)
        ]
