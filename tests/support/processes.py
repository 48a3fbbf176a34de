"""Real processes for tests: started on loopback, waited for by condition, and always ended."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, seconds=60, every=0.05):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = condition.__code__
            raise AssertionError(f"Not true after {seconds} s: {code.co_filename}:{code.co_firstlineno}")
        time.sleep(every)
    return value


class Process:
    """A program whose output goes to `log`, and which can be killed and started again."""

    def __init__(self, argv, log: Path, environment=None, *, port=None):
        self.argv, self.log, self.port = [str(part) for part in argv], log, port
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ENRICHD_")}
        self.environment = inherited | (environment or {})
        self._popen = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self._popen.pid

    @property
    def running(self):
        return self._popen is not None and self._popen.poll() is None

    def start(self):
        """Returns once `port`, if there is one, takes connections."""
        with self.log.open("ab") as log:
            self._popen = subprocess.Popen(
                self.argv, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        if self.port:
            eventually(lambda: listens(self.port) or not self.running)
            assert self.running, self.log.read_text()
        return self

    def kill(self):
        if self._popen:
            self._popen.kill()
            self._popen.wait()

    def restart(self):
        self.kill()
        return self.start()

    def signal(self, number):
        self._popen.send_signal(number)

    def wait(self, seconds=60):
        return self._popen.wait(seconds)

    def terminate(self, seconds=60):
        """Sends SIGTERM and returns the exit code."""
        self.signal(signal.SIGTERM)
        return self.wait(seconds)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
