"""Follows a page of the manual as a reader would, one fenced block after another.

The reader's folder holds a copy of `examples/`, `notes.txt`, and `report.txt` and `photo.jpg` in both `inbox/`
and `~/Documents`. What happens to a block depends on what it is:

- One whose first line is a comment that names a file (`# workers.yaml`), or that has `title="batch.json"` after
  its language, is saved as that file.
- `yaml` and `json` are parsed. A manifest, a `spec:` fragment or a CAF batch is validated too.
- `sh` and `python` are run, and must succeed. `enrichd up` stays in the background, and one is started for a
  block that needs a server. `ENRICHD_URL`, `ENRICHD_TOKEN` and `http://localhost:8080` lead to it.
  `pip` installs into an environment of the reader's own.
- One that builds or needs a cluster (`ELSEWHERE`), or that follows `<!-- needs: a reason -->`, is not run here,
  but its `enrichd` options and `make` targets must exist.

Such a block, and a manifest that no command of its page uses, needs a test that takes it with `block(page, phrase)`.
"""

import ast
import json
import os
import re
import shlex
import shutil
import site
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import click
import yaml
from click.testing import CliRunner
from markdown_it import MarkdownIt

from enrichd import Client
from enrichd.cli import main
from enrichd_workers.models.cache import cache_folder
from support.processes import eventually
from support.terminal import User, write_samples

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    page for pattern in ("*.md", "docs/**/*.md", "examples/**/*.md") for page in ROOT.glob(pattern)
)

CLUSTER = {"kubectl", "helm", "kind", "docker", "enrichd serve", "enrichd worker", "enrichd operator"}
ELSEWHERE = CLUSTER | {"make", "pipx", "uv", "git", "sudo", "apt-get", "brew", "tools/cluster"}
_SHELLS = ("sh", "bash", "shell", "console")
_FILE_NAME = re.compile(r'title="([\w./-]+)"|\n(?:#|//) ([\w./-]+\.\w+)\n')
_NEEDS_SERVER = re.compile(r"ENRICHD_URL|ENRICHD_TOKEN|Client\(|(localhost|127\.0\.0\.1):8080")
_USUAL_URL = re.compile(r"(http://)?(localhost|127\.0\.0\.1):8080")
_OTHER_URL = re.compile(r"\b(?:https?|nats|s3|postgresql\S*)://\S+")
_TAKES_THE_FOLDER = ("run", "up", "restore")


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    file: str | None
    needs: str | None

    @property
    def commands(self):
        return commands(self.text) if self.language in _SHELLS else []

    def calls(self, programs):
        return any({words[0], " ".join(words[:2])} & programs for words in self.commands)

    @property
    def is_run_by_the_reader(self):
        runnable = self.language in ("python", *_SHELLS)
        return runnable and not (self.file or self.needs or self.calls(ELSEWHERE))

    @property
    def manifest(self):
        return _completed(yaml.safe_load(self.text))

    def filled_in(self, placeholder, own):
        """With an address of the test's own, where a reader would put theirs."""
        assert placeholder in self.text, f"The block at {self.place} does not have {placeholder}."
        return replace(self, text=self.text.replace(placeholder, own))


def block(page, phrase):
    """The one block of the page that has the phrase. Give both as literals, so that `blocks_taken` sees them."""
    found = [each for each in blocks(ROOT / page) if phrase in each.text]
    assert len(found) == 1, f"{page} has {len(found)} blocks with {phrase!r}."
    return found[0]


def blocks_taken(module):
    """The blocks that a test module takes with `block`. It is only read, as some need a cluster to run."""
    for node in ast.walk(ast.parse(module.read_text())):
        match node:
            case ast.Call(ast.Name("block"), [ast.Constant(page), ast.Constant(phrase)]):
                yield block(page, phrase)


def blocks_left_to_tests(page):
    """Those that `Reader.follow` neither runs nor gives to a command. `text` and `json` show output."""
    found = list(blocks(page))
    scripts = [each.text for each in found if each.is_run_by_the_reader]
    for each in found:
        used = each.file and any(each.file in script for script in scripts)
        if not (each.is_run_by_the_reader or used or each.language in ("text", "json")):
            yield each


def blocks(page):
    needs = None
    for token in MarkdownIt().parse(page.read_text()):
        if token.type == "fence":
            language, text = token.info.partition(" ")[0], token.content
            if language == "console":
                text = "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", text, re.MULTILINE))
            named = _FILE_NAME.search(f"{token.info}\n{text.partition(chr(10))[0]}\n")
            place = f"{os.path.relpath(page, ROOT)}:{token.map[0] + 1}"
            yield Block(place, language, text, named and named[named.lastindex], needs)
        needs = token.content if token.content.startswith("<!-- needs:") else None


def commands(script):
    """The words of each simple command, less the variables set in front of it and its redirections."""
    script = _HERE_DOCUMENT.sub(r"\2", script).replace("\\\n", " ")
    lexer = shlex.shlex(re.sub(r"(?m)(^|\s)#.*", "", script), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    found = [[]]
    for word in lexer:
        if word in ("<", ">", ">>"):
            next(lexer)
        elif word and not word.strip("();|&\n"):
            found.append([])
        elif found[-1] or not re.match(r"\w+=|(do|then|time)$", word):
            found[-1].append(word)
    return [words for words in found if words]


_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*\n)(.*?)^\1$", re.MULTILINE | re.DOTALL)


def check_options(words):
    """Raises unless `words` names a command of enrichd and only options that it has."""
    command, arguments = main, words[1:]
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        command = command.get_command(click.Context(command), arguments.pop(0))
        assert command, f"{shlex.join(words)}: no such command"
    command.make_parser(click.Context(command)).parse_args(arguments)


class Reader:
    def __init__(self, home):
        self.user = User(home)
        self.user.environment["ENRICHD_MODELS"] = str(cache_folder())  # A model is downloaded only once.
        self._server = None
        self._stack = ExitStack()
        self._saved = {}
        shutil.copytree(ROOT / "examples", home / "examples")
        write_samples(home / "inbox")
        write_samples(home / "Documents")
        (home / "notes.txt").write_text("Remember to thank the keeper for the tour of the island.\n")

    def follow(self, page):
        with self._stack:
            for block in blocks(page):
                try:
                    self._take(block)
                except BaseException as error:
                    error.add_note(f"In the block at {block.place}:\n{block.text}")
                    raise

    def _take(self, block):
        self._check(block)
        if block.file:
            self._saved[block.file] = block.text
            (self.user.home / block.file).parent.mkdir(parents=True, exist_ok=True)
            (self.user.home / block.file).write_text(block.text)
        elif block.is_run_by_the_reader:
            if block.calls({"pip"}):
                self.make_environment()
            if block.language == "python":
                self._run(["python", "-c"], block.text)
            else:
                self._run_script(block.text)

    def make_environment(self):
        """A place for `pip` to install into. It borrows enrichd and its libraries, which would be slow to install."""
        environment = self.user.home / ".environment"
        self.user.execute([sys.executable, "-m", "venv", "--without-pip", environment])
        [packages] = environment.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(
            f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n"
        )
        for program in ("enrichd", "pip", "pytest"):
            script = environment / "bin" / program
            script.write_text(f'#!/bin/sh\nexec {environment}/bin/python -m {program} "$@"\n')
            script.chmod(0o755)
        self.user.environment["PATH"] = f"{environment}/bin:{self.user.environment['PATH']}"
        self.user.environment |= {
            name: value for name, value in os.environ.items() if name.startswith("PIP_")
        }

    def _check(self, block):
        if block.language == "python":
            ast.parse(block.text)
        elif block.language in ("yaml", "json"):
            self._validate(block.text, block.language)
        elif block.language in _SHELLS:
            for *_, document in _HERE_DOCUMENT.findall(block.text):
                if "enrichd.dev/" in document:
                    self._validate(document, "yaml")
        for words in block.commands:
            if words[0].rpartition("/")[2] == "enrichd":
                check_options(words)
            elif words[0] == "make":
                targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
                assert {word for word in words[1:] if re.fullmatch(r"\w[\w-]*", word)} <= set(targets)

    def _validate(self, text, language):
        for document in yaml.safe_load_all(text) if language == "yaml" else [json.loads(text)]:
            if not isinstance(document, dict):
                continue
            document = _completed(document)
            if "batchDefinition" in document or str(document.get("apiVersion")).startswith("enrichd.dev"):
                file = self.user.home / ("checked.yaml" if "kind" in document else "checked.json")
                file.write_text(json.dumps(document))
                result = CliRunner().invoke(main, ["validate", str(file)], catch_exceptions=False)
                assert result.exit_code == 0, result.output

    def _run_script(self, script):
        """The lines before an `enrichd up` run first, and those after it as if in a second terminal."""
        for part in re.split(r"(?m)^((?:\w+=\S+ )*enrichd up\b(?:.*\\\n)*.*)$", script):
            verbs = [words[1] for words in commands(part) if words[0] == "enrichd" and words[1:]]
            if set(verbs) & set(_TAKES_THE_FOLDER):
                self._stack.close()
                self._server = None
            if "up" in verbs and "--help" not in part:
                line = re.sub(r"\s+(#.*|&\s*)$", "", self._aimed(part))
                self._serve(["bash", "-c", f"exec env {line} --port 0 --host 127.0.0.1"])
            elif commands(part):
                self._run(["bash", "-euo", "pipefail", "-c"], part)

    def _run(self, interpreter, text):
        named = "".join(content for name, content in self._saved.items() if name in text)
        if not self._server and _NEEDS_SERVER.search(text + named):
            self._serve(["enrichd", "up", "inbox", "--port", "0"])
        server = self._server and {"ENRICHD_URL": self._server.url, "ENRICHD_TOKEN": self._server.token}
        self.user.execute([*interpreter, self._aimed(text)], **(server or {}))

    def _serve(self, argv):
        self._server = self._stack.enter_context(self.user.serving(argv))
        with Client(
            self._server.url, self._server.token
        ) as client:  # A reader is slower than the first scan.
            eventually(lambda: all(it.state != "running" or it.waiting_for for it in client.batches.list()))

    def _aimed(self, text):
        """Examples reach the reader's own server and nothing else."""
        named = "".join(content for name, content in self._saved.items() if name in text)
        others = _OTHER_URL.findall(_USUAL_URL.sub("", text) + named)
        if re.search(r"\b(curl|wget)\b", text) and not _NEEDS_SERVER.search(text):
            others.append("another server")
        assert not others, f"This would reach {others[0]}. Put `<!-- needs: a reason -->` before the block."
        return _USUAL_URL.sub(self._server.url, text) if self._server else text


def _completed(fragment):
    """A `spec:` on its own, as a whole manifest."""
    from enrichd.resources import GlobBatchSpec

    if "kind" in fragment or "spec" not in fragment:
        return fragment
    spec = fragment["spec"]
    worker_keys = {"uses", "code"} & set(spec)
    if not worker_keys and set(spec) <= {field.alias for field in GlobBatchSpec.model_fields.values()}:
        kind = "GlobBatch"
    else:
        kind, spec = "DataWorker", spec if worker_keys else {"uses": "thumbnail", **spec}
    return {"apiVersion": "enrichd.dev/v1alpha1", "kind": kind, "metadata": {"name": "part"}, "spec": spec}
