"""The end of a run: what was made, what failed and why, and what to do next."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

from enrichd.cli import wording
from enrichd.cli.arguments import under
from enrichd.cli.pipeline import failure_row, holdings
from enrichd.cli.terminal import Table, heading, say, say_lines, style
from enrichd.wire import Message
from enrichd.wire.control import BatchStatus, TaskStatus, WorkerStatus
from enrichd.wire.search import Summary

if TYPE_CHECKING:
    from enrichd.catalog import Catalog
    from enrichd.local import Progress

_FAILURES_SHOWN = 10

# What a type of file is called, and the workers that would read it.
_READERS = {
    "image/": ("picture", ["image-ocr"]),
    "application/pdf": ("PDF", ["image-ocr"]),
    "audio/": ("recording", ["audio-to-text"]),
    "video/": ("video", ["video-audio-extract", "audio-to-text"]),
}


class Report(Message):
    """`summary` and `failures` cover the folders of this run's batches, as they now stand."""

    seconds: float
    batches: list[BatchStatus]
    workers: list[WorkerStatus]
    summary: Summary
    failed: int
    failures: list[TaskStatus]
    """The first few."""
    blocked: list[str]
    """Why some work could not end, such as a suspended worker."""
    advice: list[str]


def gather(catalog: "Catalog", ended: "Progress", uses: Collection[str], seconds: float) -> Report:
    batches = ended.batches
    folders = {under(batch.into) for batch in batches} or {"/"}
    outermost = tuple(it for it in folders if not any(it.startswith(other) for other in folders - {it}))
    summary = _added([catalog.elements.summary(prefix) for prefix in outermost])
    failed, failures = 0, list[TaskStatus]()
    for task in _failed_tasks(catalog):
        if task.path is None or task.path.startswith(outermost):
            failed += 1
            failures += [task] if failed <= _FAILURES_SHOWN else []
    advice = text_advice(summary.without_text, uses)
    return Report(round(seconds, 3), batches, ended.workers, summary, failed, failures, ended.blocked, advice)


def _failed_tasks(catalog: "Catalog") -> Iterator[TaskStatus]:
    after = None
    while True:
        page = catalog.tasks.list(state="failed", after=after, limit=500)
        yield from page.items
        if (after := page.next) is None:
            return


def _added(parts: list[Summary]) -> Summary:
    def total(field: str) -> dict[str, int]:
        return dict(sum((Counter(getattr(part, field)) for part in parts), Counter[str]()))

    originals, size = sum(part.originals for part in parts), sum(part.bytes for part in parts)
    return Summary(originals, size, total("by_type"), total("by_dtype"), total("without_text"))


def text_advice(without_text: Mapping[str, int], uses: Collection[str]) -> list[str]:
    """Names the workers that could read the files that have no text, unless they have already tried."""
    unread: dict[str, dict[str, int]] = {}
    for family, (noun, workers) in _READERS.items():
        options = " ".join(f"--with {worker}" for worker in workers if worker not in uses)
        files = sum(number for kind, number in without_text.items() if kind.startswith(family))
        if options and files:
            unread.setdefault(options, {})[noun] = files
    return [
        f"{' and '.join(wording.count(number, noun) for noun, number in files.items())} "
        f"{'has' if sum(files.values()) == 1 else 'have'} no text: add {options}"
        for options, files in unread.items()
    ]


def print_report(report: Report, options: str) -> None:
    """`options` is what a further command needs to find the same catalog."""
    rows = [[style("Scanned", "strong"), _scan_counts(batch)] for batch in report.batches]
    Table().add(
        [*rows, *holdings(report.summary), [style("Time", "strong"), wording.duration(report.seconds)]]
    )
    if report.failed:
        heading(f"{wording.count(report.failed, 'task')} failed")
        _print_failures(report.failures)
        if report.failed > len(report.failures):
            say(f"  and {report.failed - len(report.failures):,} more")
    for batch in report.batches:
        if batch.problems:
            heading(f"Not taken into {batch.into}")
            Table(indent="  ").add((it.kind, it.path, it.reason) for it in batch.problems)
    notes = [note for batch in report.batches for note in batch.notes]
    notes += report.blocked
    if notes or report.advice:
        heading("Notes")
        say_lines("\n".join([*dict.fromkeys(notes), *report.advice]))
    if steps := _next_steps(report):
        heading("Next")
        Table(indent="  ").add((command + options, style(purpose, "faint")) for command, purpose in steps)


def _print_failures(failures: list[TaskStatus]) -> None:
    """A bad file often fails several workers for one reason, which is then said once."""
    files: dict[str, dict[str, list[str]]] = {}
    for worker, path, error in map(failure_row, failures):
        files.setdefault(path, {}).setdefault(error, []).append(worker)
    for path, errors in files.items():
        say("  ", path)
        for error, workers in errors.items():
            say("    ", error, style(f" ({', '.join(workers)})", "faint"))


def _scan_counts(batch: BatchStatus) -> str:
    counts = {
        "new or changed": batch.ingested,
        "unchanged": batch.unchanged,
        "not taken": batch.matched - batch.ingested - batch.unchanged,
        "no longer in the source": batch.missing,
    }
    detail = ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)
    return f"{wording.count(batch.matched, 'file')} into {batch.into}{detail and ': '}{detail}"


def _next_steps(report: Report) -> list[tuple[str, str]]:
    steps = []
    if report.summary.originals:
        steps += [("enrichd search WORDS", "find files"), ("enrichd up", "browse them in the console")]
    if report.failed:
        steps += [
            ("enrichd failures --traceback", "see every failure"),
            ("enrichd reprocess --failed", "queue them again"),
        ]
    steps += [
        (f"enrichd failures --batch {batch.id}", "see every file that was not taken")
        for batch in report.batches
        if batch.problems
    ]
    return steps
