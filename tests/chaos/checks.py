"""Compares a catalog at rest with the model. Each check yields (kind, what it found)."""

import hashlib
import itertools
import re
from collections import Counter
from contextlib import suppress

from chaos.workers import text_of
from enrichd.catalog import backup
from enrichd.errors import Gone, NotFound

_SEARCHED = 200


def findings(stack, model, changes):
    elements = list(_everything(stack))
    yield from _files(model, elements)
    yield from _entities(model, elements)
    yield from _feed(stack, model, changes, elements)
    yield from _tasks(stack)
    yield from _search(stack, model)
    yield from _erasures(stack, model)
    yield from _storage(stack, model)
    yield from _logs(stack)


def _sha256(content):
    return hashlib.sha256(content).hexdigest()


def _everything(stack):
    after = None
    while True:
        page = stack.ask(lambda client, after=after: client.elements.list().page(after=after, limit=1000))
        yield from page.items
        if not (after := page.next):
            return


def _files(model, elements):
    stored = {element.path: element for element in elements if element.kind == "file"}
    for file in model.live.values():
        original, text = stored.pop(file.path, None), stored.pop(f"{file.path}.text.txt", None)
        if not original or not text:
            yield "lost", f"{file.path}{'' if not original else ' has no text'}"
            continue
        digest = _sha256(file.content)
        expected = {"digest": digest, "late": digest, "word": file.word}
        expected |= {"label": file.label, "echo": file.label} if file.label else {}
        properties = {name: value for name, value in original.properties.items() if name != "nonce"}
        if original.sha256 != digest:
            yield "lost", f"{file.path} is not at version {file.version}"
        elif (text.sha256, text.derived.tstamp) != (_sha256(text_of(file.content)), original.tstamp):
            yield "stale", f"the text of {file.path}"
        elif properties != expected:
            yield "lost" if expected.keys() - properties.keys() else "stale", f"{file.path} has {properties}"
    live = {file.word for file in model.live.values()}
    for path in stored:
        yield "doubled" if path.rpartition("/")[2].partition(".")[0] in live else "resurrected", path


def _entities(model, elements):
    expected = Counter({file.owner for file in model.live.values()})
    stored = Counter(element.title for element in elements if element.kind == "entity")
    yield from (("lost", f"the entity {title}") for title in expected - stored)
    yield from (("doubled" if title in expected else "resurrected", title) for title in stored - expected)


def _feed(stack, model, changes, elements):
    if any(earlier.cursor >= later.cursor for earlier, later in itertools.pairwise(changes)):
        yield "doubled", "the feed went backwards"
    followed, after, erased = (
        {change.cursor for change in changes},
        None,
        {file.word for file in model.erased},
    )
    while (page := stack.ask(lambda client, after=after: client.feed.page(after, limit=1000))).items:
        after = page.next
        for change in page.items:
            if change.cursor not in followed:
                yield "lost", f"the feed's reader missed {change}"
            if erased & set(re.findall(r"chaosword\d+", change.path or "")):
                yield "resurrected", f"the feed names {change.path}"
    mirror = {}
    for change in changes:
        if change.action in ("deleted", "erased"):
            mirror.pop(change.oid, None)
        elif change.action in ("created", "updated"):
            mirror[change.oid] = change.tstamp
    for oid, _ in mirror.items() ^ {element.oid: element.tstamp for element in elements}.items():
        yield "lost", f"the feed tells another story of {oid}"
    nonces = Counter((c.oid, c.tstamp) for c in changes if c.property == "nonce" and c.writer == "text")
    yield from (
        ("doubled", f"{count} commits for {version}") for version, count in nonces.items() if count > 1
    )


def _tasks(stack):
    for state in ("failed", "pending", "skipped"):
        for task in stack.ask(lambda client, state=state: client.tasks.list(state=state).page().items):
            yield (
                "stuck",
                f"{task.worker} {state} on {task.path} after {task.attempts} attempts: {task.error}",
            )


def _search(stack, model):
    files = list(model.live.values())
    for file in files[:: max(1, len(files) // _SEARCHED)]:
        query = f'"{file.word} {file.owner} version {file.version}"'  # Only its text has these words.
        hits = stack.ask(lambda client, query=query: client.search(query).page().items)
        if [hit.path for hit in hits] != [file.path]:
            yield "lost", f"search for {query} finds {len(hits)} files"


def _erasures(stack, model):
    for file in model.erased:
        if stack.ask(lambda client, file=file: client.search(file.word).page().items):
            yield "resurrected", f"search finds {file.word}"
        with suppress(Gone):
            stack.ask(lambda client, file=file: client.files.put("/again.txt", file.content))
            yield "resurrected", f"{file.path} could be uploaded again"


def _storage(stack, model):
    for fault in backup.verify(stack.site, hashes=True).faults:
        yield "inconsistent", f"{fault.problem}: {fault.examples}"
    blobs, erased = stack.site.blobs(), {file.word.encode() for file in model.erased}
    for key in itertools.chain.from_iterable(blobs.keys()):
        with suppress(NotFound):
            if b"".join(blobs.read(key, 0, 32)).lower().partition(b" ")[0] in erased:
                yield "resurrected", f"the blob {key}"


def _logs(stack):
    for log in stack.folder.glob("*.log"):
        for line in log.read_text().splitlines():
            if "chaosword" in line.lower():
                yield "leaked", f"{log.name}: {line}"
            elif re.search(r"\bERROR\b|Error at ", line):
                yield "unexpected", f"{log.name}: {line}"
