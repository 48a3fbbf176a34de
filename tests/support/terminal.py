"""The `enrichd` command as a user meets it: in a home folder of its own, on a pipe or on a terminal."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image

from support.processes import eventually

PROGRAMS = Path(sys.executable).parent
REPORT = (
    "Quarterly report of the harbour office\n\n"
    "The lighthouse keeper sent an invoice in 2024 for the new lamp, and the council has agreed to pay it.\n"
    "Ann Lee will visit the island in the spring to see that the work was done well.\n"
)
_LOGIN_LINK = re.compile(r"(http://\S+)/console/login\?token=(\S+)")


def write_samples(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.txt").write_text(REPORT)
    Image.new("RGB", (640, 480), "teal").save(folder / "photo.jpg")
    return folder


class User:
    """Has no setting of the machine's that could lead a command to a real catalog, cluster or cloud."""

    def __init__(self, home: Path):
        self.home = home
        self.data = home / ".local/share/enrichd"
        home.mkdir(parents=True, exist_ok=True)
        kept = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "LANG"))}
        self.environment = kept | {
            "HOME": str(home),
            "PATH": f"{PROGRAMS}:{os.environ['PATH']}",
            "TERM": "xterm",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # A user has none of our plugins, which are slow to load.
            "KUBECONFIG": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self, argv, environment=None, **streams):
        streams.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.Popen(
            [os.fspath(part) for part in argv],
            cwd=self.home,
            env=self.environment | {name: str(value) for name, value in (environment or {}).items()},
            start_new_session=True,
            **streams,
        )

    def execute(self, argv, *, code=0, typed="", **environment):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with ending(self.start(argv, environment, **pipes)) as process:
            streams = process.communicate(typed.encode(), timeout=240)
        out, err = (stream.decode(errors="replace") for stream in streams)
        assert code is None or process.returncode == code, f"{argv} gave {process.returncode}:\n{out}{err}"
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def enrichd(self, *arguments, **options):
        return self.execute(["enrichd", *arguments], **options)

    def json(self, *arguments, **options):
        return json.loads(self.enrichd(*arguments, "--json", **options).stdout)

    @contextmanager
    def serving(self, argv=("enrichd", "up", "--port", "0"), **environment):
        """Yields the process of an `enrichd up`, with the `url` and `token` of its login link."""
        log = self.home.with_name(f"{self.home.name}-up.log")
        with log.open("wb") as out, ending(self.start(argv, environment, stdout=out, stderr=out)) as process:
            eventually(lambda: _LOGIN_LINK.search(log.read_text()) or process.poll() is not None, 240)
            assert process.poll() is None, log.read_text()
            process.url, process.token = _LOGIN_LINK.search(log.read_text()).groups()
            process.log = log
            yield process
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
                process.wait(60)

    @contextmanager
    def terminal(self, *arguments, **environment):
        """Yields a `Screen`: the command on a pseudo-terminal."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 120))
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        with ending(self.start(["enrichd", *arguments], environment, **streams)) as process:
            os.close(theirs)
            try:
                yield Screen(process, ours)
            finally:
                os.close(ours)


class Screen:
    def __init__(self, process, descriptor):
        self._process, self._descriptor, self._bytes = process, descriptor, b""

    @property
    def raw(self):
        """Everything that the terminal has been sent."""
        with suppress(OSError):  # Linux reports the closed end as an error.
            while select.select([self._descriptor], [], [], 0)[0] and (
                more := os.read(self._descriptor, 65536)
            ):
                self._bytes += more
        return self._bytes.decode(errors="replace")

    def expect(self, text):
        eventually(lambda: text in self.raw or self._process.poll() is not None)
        assert text in self.raw, self.raw

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def interrupt(self):
        """As Ctrl-C does, it signals the whole process group."""
        os.killpg(self._process.pid, signal.SIGINT)

    def exit_code(self):
        eventually(lambda: self.raw is not None and self._process.poll() is not None)
        return self._process.returncode


@contextmanager
def ending(process):
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
