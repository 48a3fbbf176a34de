"""A reader's terminal, in a copy of the project, with the throw-away cluster as its kube context."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from support.cluster import PATIENCE, ROOT, until
from support.processes import listens
from support.terminal import User, ending

REGISTRY = "registry.example.com"

_PROJECT = ("Dockerfile", ".dockerignore", "LICENSE", "README.md", "pyproject.toml", "requirements.lock")
_FOLDERS = ("core", "operator", "workers", "helm", "examples")
_FOR_DOCKER = ("DOCKER_", "E2E_", "XDG_CACHE_HOME")
_PORT_FORWARD = re.compile(r"(?m)^(kubectl port-forward .*?)(?: &)?$")


class Shell:
    """Runs blocks of the manual as written, but for the registry. Exported variables last from one to the next."""

    def __init__(self, home: Path, namespace=None, **variables):
        self.user, self._forward, self._registry = User(home), ExitStack(), os.environ["E2E_REGISTRY"]
        for file in _PROJECT:
            shutil.copy2(ROOT / file, home)
        for folder in _FOLDERS:
            shutil.copytree(ROOT / folder, home / folder, ignore=shutil.ignore_patterns("__pycache__"))
        for manifest in home.glob("examples/*/*.yaml"):
            manifest.write_text(manifest.read_text().replace(REGISTRY, self._registry))
        self.user.environment |= {
            **{name: value for name, value in os.environ.items() if name.startswith(_FOR_DOCKER)},
            "KUBECONFIG": str(shutil.copy(os.environ["KUBECONFIG"], home / "kubeconfig")),
            **variables,
        }
        if namespace:
            self.user.execute(["kubectl", "config", "set-context", "--current", "--namespace", namespace])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._forward.close()

    def save(self, block):
        (self.user.home / block.file).write_text(block.text)

    def run(self, block):
        """Returns what it printed. Every command must succeed."""
        parts = _PORT_FORWARD.split(block.text.replace(REGISTRY, self._registry))
        return "".join(
            self._start_forward(part) if _PORT_FORWARD.fullmatch(part) else self._execute(part, block.place)
            for part in parts
        )

    def _execute(self, script, place):
        exports = self.user.home.with_name("exports")
        argv = ["bash", "-euo", "pipefail", "-c", f"{script}\nenv -0 >{exports}"]
        with ending(
            self.user.start(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        ) as shell:
            out, err = shell.communicate(timeout=3 * PATIENCE)
        assert shell.returncode == 0, f"The block at {place} gave {shell.returncode}:\n{script}\n{out}{err}"
        self.user.environment = dict(pair.split("=", 1) for pair in exports.read_text().split("\0")[:-1])
        return out

    def _start_forward(self, command):
        """It runs until the next one. A reader sees it start before typing on."""
        self._forward.close()
        port, log = int(command.split()[-1]), self.user.home.with_name("port-forward.log")
        assert not listens(port), f"The manual uses port {port}, and something else listens there."
        with log.open("wb") as out:
            forward = self._forward.enter_context(
                ending(self.user.start(command.split(), stdout=out, stderr=out))
            )
        until(lambda: "Forwarding from" in log.read_text() or forward.poll() is not None)
        assert forward.poll() is None, log.read_text()
        return ""
