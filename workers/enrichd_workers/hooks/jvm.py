"""One long-lived JVM that runs host.groovy, and speaks to it in lines of JSON."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from enrichd import EnrichdError

_HOST = Path(__file__).with_name("host.groovy")
# The `groovy` launcher loads some 70 jars and an optimising compiler, and takes over twice as long to start.
_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8"]
# The JVM's own warnings go to standard output unless they are told otherwise.
_QUIET = ["-XX:+DisplayVMOutputToStderr", "-Xlog:disable", "-XX:+ExitOnOutOfMemoryError"]


def command(groovy_home: Path | None, class_path: list[Path], heap_megabytes: int) -> list[str]:
    java_home = os.environ.get("JAVA_HOME")
    java = (java_home and shutil.which("java", path=Path(java_home, "bin"))) or shutil.which("java")
    if not java:
        raise EnrichdError(
            "Java is not installed. Install version 17 or later, such as `default-jre-headless`."
        )
    jars = os.pathsep.join(map(str, [_libraries(groovy_home) / "*", *class_path]))
    return [
        java,
        *_OPTIONS,
        *_QUIET,
        f"-Xmx{heap_megabytes}m",
        "-cp",
        jars,
        "groovy.ui.GroovyMain",
        str(_HOST),
    ]


def _libraries(groovy_home: Path | None) -> Path:
    if chosen := groovy_home or os.environ.get("GROOVY_HOME"):
        homes = [Path(chosen)]
    elif launcher := shutil.which("groovy"):
        prefix = Path(launcher).resolve().parents[1]
        homes = [prefix, prefix / "libexec", prefix / "libexec" / "groovy"]  # An archive, Homebrew, conda.
    else:
        homes = []
    for home in homes:
        if any(home.glob("lib/groovy-json*.jar")):
            return home / "lib"
    raise EnrichdError(
        "Groovy was not found. Install Groovy and put `groovy` on PATH, or name its folder in GROOVY_HOME "
        "or config.groovyHome."
    )


class TemporaryFiles:
    """A JVM's temporary folder is fixed when it starts, so it cannot be that of each task in turn."""

    def __init__(self) -> None:
        self._owner = TemporaryDirectory(prefix="jvm-")
        self.folder = Path(self._owner.name)
        self._kept: set[Path] = set()

    def keep(self) -> None:
        """Spares what is there now, such as a library that a script unpacked as it was loaded."""
        self._kept = set(self.folder.iterdir())

    @contextmanager
    def removed_after(self) -> Iterator[None]:
        try:
            yield
        finally:
            if left := set(self.folder.iterdir()) - self._kept:
                with TemporaryDirectory(dir=self.folder) as going:  # It removes read-only trees too.
                    for entry in left:
                        if entry.is_dir() and not entry.is_symlink():
                            entry.chmod(0o700)  # Moving a folder writes to it.
                        entry.rename(Path(going, entry.name))


class Jvm:
    """It ends when its input closes, so it does not outlive this process."""

    def __init__(self, command: list[str], temporary: Path) -> None:
        # File names are decoded by the locale, which a container often leaves unset.
        environment = {"LANG": "C.UTF-8"} | dict(os.environ) | {"TMPDIR": str(temporary)}
        java, *arguments = command
        self._process = subprocess.Popen(
            [java, f"-Djava.io.tmpdir={temporary}", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def exchange(self, message: dict[str, Any] | None) -> Any:
        """Sends the message, if there is one, and returns the JVM's next."""
        assert self._process.stdin and self._process.stdout
        try:
            if message:
                self._process.stdin.write(json.dumps(message).encode() + b"\n")
                self._process.stdin.flush()
            line = self._process.stdout.readline()
        except BrokenPipeError:
            line = b""
        if not line:
            raise RuntimeError(
                f"The JVM exited with status {self._process.wait()}. A script called System.exit, or needs more "
                "than config.heapMegabytes."
            )
        return json.loads(line)

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()
