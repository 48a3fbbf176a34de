"""A worker that does what each file's name says, and what tests need to follow it from outside."""

import errno
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from enrichd import Handles, RetryLater, Unprocessable, Worker
from support.processes import eventually


class Scripted(Worker):
    handles = Handles(origin="Original")

    class Config(BaseModel):
        folder: Path
        pause: float = 0
        label: str = "ok"

    def execute(self, work):
        name, folder = work.element.name, self.config.folder
        with (folder / "diary").open("a") as diary:
            diary.write(f"{name}\n")
        time.sleep(self.config.pause)
        if name.startswith("hang"):
            (work.scratch() / "copy").write_bytes(work.bytes())
            (folder / "helper").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
            while not (folder / "release").exists():
                time.sleep(0.02)
        elif name == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        elif name == "kill-the-pod":
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        elif name == "exit":
            raise SystemExit(3)
        elif name == "bomb":
            hoard = b"x" * 400_000_000
            time.sleep(len(hoard))
        elif name == "greedy-helper":
            subprocess.run([sys.executable, "-c", "import time; kept = b'x' * 400_000_000; time.sleep(600)"])
        elif name == "fills-the-disk":
            raise OSError(errno.ENOSPC, "No space left on device")
        elif name == "broken":
            raise Unprocessable("The file is broken.")
        elif name == "flaky" and runs(folder)[name] == 1:
            raise ValueError("secret words")
        elif name == "busy" and runs(folder)[name] == 1:
            raise RetryLater("Busy.", seconds=0)
        work.set(self.config.label, True)
        work.derive("echo", work.bytes())


def diary(folder):
    """The names of the files in the order that they were started."""
    return (folder / "diary").read_text().split() if (folder / "diary").exists() else []


def runs(folder):
    return Counter(diary(folder))


def helper_pid(folder):
    """Waits until a `hang` file is running, and returns the id of the program that its task started."""
    return int(eventually(lambda: (folder / "helper").exists() and (folder / "helper").read_text()))
