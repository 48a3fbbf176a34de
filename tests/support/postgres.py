"""A real PostgreSQL server, Debian's, on a free loopback port.

with Postgres() as server:
    url = server.new_database()
    server.kill()   # kill -9 of all its processes
    server.start()  # the same data, on the same port
"""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from support.processes import eventually, free_port

# Killing processes loses nothing that was written, so tests need not wait for the disk.
SETTINGS = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"}


def program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    assert found, "PostgreSQL is not installed. Run `make test`, which installs it."
    return found[-1]


def _unprivileged():
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    def __init__(self, **settings):
        self.port = free_port()
        self._settings = SETTINGS | settings | {"port": self.port}
        self._numbers = itertools.count(1)
        self._folder = self._popen = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def running(self):
        return self._popen is not None and self._popen.poll() is None

    @property
    def log(self):
        return self._folder / "log"

    def url(self, database="postgres"):
        return f"postgresql://enrichd@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"catalog_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        """Returns once it answers. After `kill`, it recovers the data that it had."""
        if self._folder is None:
            self._initialise()
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        with self.log.open("ab") as log:
            self._popen = subprocess.Popen(
                [program("postgres"), "-D", "data", *options],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                **_unprivileged(),
            )
        eventually(lambda: not self.running or self._answers(), 120)
        assert self.running, self.log.read_text()
        return self

    def signal(self, number):
        """Signals the server and each of its processes, and returns them."""
        server = psutil.Process(self._popen.pid)
        server.suspend()  # So that it starts no process that would be missed.
        processes = [*server.children(), server]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        if number not in (signal.SIGSTOP, signal.SIGKILL):
            server.resume()
        return processes

    def kill(self):
        if self.running:
            processes = self.signal(signal.SIGKILL)
            self._popen.wait()
            # A new server will not start while one of them holds the shared memory.
            eventually(lambda: all(map(_has_ended, processes)))

    def stop(self):
        """Ends the server and removes its data."""
        if self._folder is None:
            return
        if not self.running:
            self.start()  # Only an orderly end frees its shared memory.
        self.signal(signal.SIGCONT)
        self._popen.send_signal(signal.SIGQUIT)
        self._popen.wait()
        shutil.rmtree(self._folder)
        self._folder = None

    def _initialise(self):
        # Not under pytest's folders, which an unprivileged user cannot enter.
        self._folder = Path(tempfile.mkdtemp(prefix="enrichd-postgres-"))
        if owner := _unprivileged():
            os.chown(self._folder, owner["user"], owner["group"])
        # A collation that does not sort by code point, as most real servers have.
        locale = ["--encoding=UTF8", "--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US"]
        command = [program("initdb"), "-D", "data", "-U", "enrichd", "--auth=trust", "--no-sync", *locale]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **owner)
        assert done.returncode == 0, done.stderr

    def _answers(self):
        try:
            psycopg.connect(self.url(), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
