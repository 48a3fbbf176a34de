"""One chaos run: each round adds its share of the workload and one fault, and then all is checked."""

import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from chaos import checks
from chaos.faults import Saboteur, schedule
from chaos.model import Model
from chaos.stack import Stack
from chaos.users import BATCH, FeedReader, Users
from enrichd import Client
from enrichd.errors import Unavailable
from enrichd.wire.control import WorkerDeclaration, scanner_name
from support.fleet import ADMIN_TOKEN

# A fault is rightly charged to a task that is running alone, and here faults never stop.
_ATTEMPTS = 20
_STUCK_SECONDS = 120
_ROUNDS_AHEAD = 12
_RESCANNED_A_SECOND = 4000  # Keeps rescans of a large source from taking all the CPU.
_QUIET_SECONDS = 15
_SHOWN = 30


class Stuck(Exception):
    pass


@dataclass
class Result:
    findings: list
    faults: Counter
    steps: Counter
    tasks_under_faults: int
    tasks: int
    seconds: float

    def summary(self):
        lines = [
            f"{self.faults.total()} faults: "
            + ", ".join(f"{n} {a} {t}" for (t, a), n in sorted(self.faults.items())),
            f"{self.steps.total():,} steps: " + ", ".join(f"{n:,} {step}" for step, n in self.steps.items()),
            f"{self.tasks:,} tasks done in {self.seconds:.0f} s, {self.tasks_under_faults:,} before the last fault",
            *(f"{kind}: {what}" for kind, what in self.findings[:_SHOWN]),
        ]
        kinds = dict(Counter(kind for kind, _ in self.findings))
        return "\n".join(
            [*lines, f"FAILED: {kinds}" if kinds else "Nothing lost, doubled, stuck or resurrected."]
        )


def run(folder, *, seed, faults, files, layout="large", break_fence=False, say=print):
    model = Model(seed, files, max(faults, 2))
    with Stack(folder, large=layout == "large", break_fence=break_fence) as stack:
        stack.start()
        return _Run(stack, model, say).play(seed, faults)


class _Run:
    def __init__(self, stack, model, say):
        self._stack, self._model, self._say = stack, model, say
        self._began = time.monotonic()
        self._saboteur = Saboteur(stack.parts, self._tell)
        self._users = Users(stack)
        self._hasty = [Client(client.url, ADMIN_TOKEN, timeout=1) for client in stack.clients]
        self._backlog = self._done = self._files_done = 0
        self._told = self._scanned = self._began

    def play(self, seed, count):
        findings, under_faults = [], 0
        with self._saboteur, self._users, FeedReader(self._stack) as reader:
            try:
                self._start_workers()
                self._rounds(schedule(seed, count, self._stack.parts))
                under_faults = self._done
                self._come_to_rest()
                self._users.commit_overtaken_runs()
                self._tell("checking")
                findings += checks.findings(self._stack, self._model, reader.finish())
            except Stuck as stuck:
                findings.append(("stuck", str(stuck)))
        findings += [("unexpected", f"{log} tells why it ended") for log in self._saboteur.deaths]
        steps = Counter(step.action for steps in self._model.rounds for step in steps)
        return Result(
            findings, self._saboteur.done, steps, under_faults, self._done, time.monotonic() - self._began
        )

    def _start_workers(self):
        for name, replicas in (("text", 2), ("words", 2), ("echo", 2)):
            self._add_worker(name, replicas)
        self._stack.start_worker(scanner_name(BATCH), "glob-filter", config={"root": str(self._users.source)})
        self._stack.ask(self._users.scan)
        self._until("the workers to register", lambda: self._ask(_is_at_rest), rescan=False)

    def _add_worker(self, name, replicas):
        self._stack.ask(
            lambda client: client.workers.declare(name, WorkerDeclaration("1", max_attempts=_ATTEMPTS))
        )
        for _ in range(replicas):
            self._stack.start_worker(name, f"chaos.workers:{name.title()}")

    def _rounds(self, faults):
        """The workload never runs far ahead of the workers, or the faults would be over before most of the work."""
        rounds = self._model.rounds
        ahead = min(_ROUNDS_AHEAD, 2 + len(rounds) // 20)
        for number, steps in enumerate(rounds):
            due = 0.9 * self._model.sizes[number - ahead] if number >= ahead else 0
            self._until("the workers to catch up", lambda due=due: self._files_done >= due)
            self._users.begin(steps)
            if number == len(rounds) // 2:
                self._add_worker("late", 1)
            self._look(rescan=True)
            for fault in faults[number : number + 1]:
                self._saboteur.inflict(fault)

    def _come_to_rest(self):
        self._until("the last steps", lambda: not self._users.unfinished())
        self._saboteur.settle()
        self._stack.ask(self._users.scan)
        self._until("all work to end", lambda: self._ask(_is_at_rest), rescan=False)

    def _until(self, what, condition, *, rescan=True):
        """Waits for as long as tasks are being done."""
        moved, done = time.monotonic(), self._done
        while True:
            self._look(rescan=rescan)
            if condition():
                return
            if (self._done, self._users.unfinished()) != done:
                moved, done = time.monotonic(), (self._done, self._users.unfinished())
            if time.monotonic() - moved > _STUCK_SECONDS:
                state = self._ask(
                    lambda client: (
                        client.workers.list(),
                        client.batches.list(),
                        list(client.erasures.list())[-1:],
                    )
                )
                raise Stuck(f"Nothing moves while waiting for {what}: {state}")
            if time.monotonic() - self._told > _QUIET_SECONDS:
                self._tell(f"waiting for {what}")
            time.sleep(0.2)

    def _look(self, *, rescan):
        self._saboteur.revive()
        if workers := self._ask(lambda client: client.workers.list()):
            ours = [worker for worker in workers if worker.name != scanner_name(BATCH)]
            self._backlog = sum(worker.backlog for worker in ours)
            self._files_done = sum(worker.done for worker in ours if worker.name == "words")
            self._done = sum(worker.done for worker in ours)
        is_due = rescan and time.monotonic() - self._scanned > 0.5 + self._files_done / _RESCANNED_A_SECOND
        if is_due and self._ask(
            lambda client: not client.batches.get(BATCH).scanning and self._users.scan(client)
        ):
            self._scanned = time.monotonic()

    def _ask(self, request):
        """None if no catalog answers at once, as the faults must go on."""
        for client in random.sample(self._hasty, len(self._hasty)):
            with suppress(Unavailable):
                return request(client)
        return None

    def _tell(self, what):
        self._told = time.monotonic()
        self._say(
            f"{time.monotonic() - self._began:6.1f} s  {self._done:7,} done {self._backlog:6,} waiting  {what}"
        )


def _is_at_rest(client):
    return (
        client.batches.get(BATCH).state != "running"
        and all(
            worker.ready and not worker.backlog and not worker.backfilling for worker in client.workers.list()
        )
        and all(erasure.state == "done" for erasure in client.erasures.list())
    )
