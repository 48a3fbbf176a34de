"""A real S3 server (SeaweedFS) on loopback ports, with its own keys.

with seaweedfs(folder) as s3:
    url = s3.location()                # s3://test/place-1
    s3.store(url).put("a.txt", b"a")   # an obstore store
    env = os.environ | s3.environment  # for the code under test
"""

import itertools
import json
import socket
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import urllib3
from obstore.exceptions import BaseError
from obstore.store import from_url

from support.processes import Process

WEED = Path(__file__).parents[2] / ".tools/bin/weed"
BUCKET, ACCESS_KEY, SECRET_KEY = "test", "test-access-key", "test-secret-key"
_PARTS = ("master", "volume", "filer", "s3")


class S3:
    def __init__(self, port, process):
        self.process = process
        self.endpoint = f"http://127.0.0.1:{port}"
        self._numbers = itertools.count(1)
        # With keys and an endpoint given, no client looks for a metadata service.
        self.environment = {
            "AWS_ENDPOINT": self.endpoint,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
        }

    def location(self):
        """The URL of a new, empty prefix."""
        return f"s3://{BUCKET}/place-{next(self._numbers)}"

    def store(self, url):
        return from_url(
            url,
            endpoint=self.endpoint,
            access_key_id=ACCESS_KEY,
            secret_access_key=SECRET_KEY,
            region="us-east-1",
            client_options={"allow_http": True},
        )


@contextmanager
def seaweedfs(folder):
    """Runs the server with its data in `folder`. Writes stall for its first 15 seconds, so share it."""
    folder.mkdir(parents=True, exist_ok=True)
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    # The path of a Unix socket must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as sockets:
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 4096,
            "volume.max": 1000,
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{sockets}/filer",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.ip.bind": "127.0.0.1",
            "s3.localSocket": f"{sockets}/s3",
            "s3.port.iceberg": 0,
        }
        arguments = [f"-{name}={value}" for name, value in options.items()]
        command = [WEED, "-logtostderr=true", "server", *arguments]
        process = Process(command, folder / "log").start()
        try:
            server = S3(ports["s3.port"], process)
            _wait_until_writable(server, ports["filer.port"], process, folder / "log")
            yield server
        finally:
            process.kill()
            for part in _PARTS:  # No option moves these sockets.
                Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port']}.sock").unlink(missing_ok=True)


def _wait_until_writable(server, filer_port, process, log):
    deadline = time.monotonic() + 120
    while process.running and time.monotonic() < deadline:
        try:
            urllib3.request("GET", f"{server.endpoint}/status", retries=False)
            urllib3.request("POST", f"http://127.0.0.1:{filer_port}/buckets/{BUCKET}/", retries=False)
            server.store(server.location()).put("probe", b"probe")
            return
        except (urllib3.exceptions.HTTPError, BaseError, OSError):
            time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")


def _free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]
