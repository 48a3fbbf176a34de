"""The client commands and the Python client, against one real `enrichd up`."""

import inspect
import json
import re
import signal
import subprocess
from contextlib import chdir

import click
import pytest
import urllib3
from click.testing import CliRunner

from enrichd import Client, errors
from enrichd.cli import main
from enrichd.wire.control import INPUT_FOLDER_VARIABLE, BatchRequest
from enrichd.wire.elements import NewElement, Resolution
from support.docs import commands
from support.processes import eventually, free_port
from support.terminal import REPORT, User, write_samples

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202e[bold red]x[link=y]<b>\r"
SPELT_OUT = r"\x1b]0;owned\x07\x1b[2J\x9b31m\u202e[bold red]x[link=y]<b>"
PICKY = """
from enrichd import Handles, Worker

class Picky(Worker):
    handles = Handles(dtypes=["text"], paths=["/picky/**"])

    def execute(self, work):
        raise ValueError(work.text())
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("clients") / "home")
    write_samples(user.home / "inbox")
    write_samples(user.home / "caf")
    (user.home / "notes.txt").write_text("Remember the tour.\n")
    picky = {"metadata": {"name": "picky"}, "spec": {"code": PICKY, "maxAttempts": 1}}
    (user.home / "picky.yaml").write_text(json.dumps({"kind": "DataWorker", **picky}))
    return user


@pytest.fixture(scope="module")
def server(user):
    up = ["enrichd", "up", "inbox", "--port=0", "--interval=1", "-f", "picky.yaml", "--without=language"]
    variables = {INPUT_FOLDER_VARIABLE: "caf", "ENRICHD_READER_TOKEN": "reader-token"}
    with user.serving([*up, "--with=phone-number-extractor"], **variables) as server:
        server.first_workers = Client(server.url, server.token).workers.list()
        yield server
    assert server.returncode == 0
    assert "Traceback" not in server.log.read_text()
    assert not (user.data / "url").exists()


@pytest.fixture
def client(server):
    with Client(server.url, server.token) as client:
        eventually(lambda: client.search("lighthouse", path="/inbox").page().items)
        yield client


@pytest.fixture
def enrichd(user, client):
    """Runs a command in this process, which is quicker, and finds the server through the data folder."""

    def invoke(*arguments, code=0, typed=None, **variables):
        variables = {"ENRICHD_DATA": str(user.data), "ENRICHD_URL": None, "ENRICHD_TOKEN": None} | variables
        with chdir(user.home):
            result = CliRunner().invoke(main, arguments, typed, variables, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return invoke


def paths(page):
    return [item["path"] for item in page["items"]]


def test_up_is_on_loopback_and_ready_only_with_its_workers_registered(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert urllib3.request("GET", f"{server.url}/readyz").status == 200
    assert {"picky", "thumbnail"} <= {worker.name for worker in server.first_workers}
    assert all(worker.ready for worker in server.first_workers)


def test_the_login_link_logs_in(server):
    answer = urllib3.request("GET", f"{server.url}/console/login?token={server.token}", redirect=False)
    assert answer.status < 400
    assert "Set-Cookie" in answer.headers


def test_up_goes_on_scanning(user, enrichd):
    (user.home / "inbox/late.txt").write_text("A latecomer.")
    assert eventually(lambda: paths(enrichd("search", "latecomer", "--json")), every=0.2) == [
        "/inbox/late.txt"
    ]


def test_a_second_engine_on_the_data_folder_is_told_of_the_first(user, server):
    assert f"already running on the data folder {user.data}" in user.enrichd("run", "inbox", code=1).stderr


def test_a_stored_file_is_processed_found_shown_and_read(enrichd):
    letter = "Dear Bob, the zeppelin leaves at noon. Call +44 20 7946 0958."
    put = ("put", "-", "mail/é #1?.txt", "-p", "from=+15550100", "-p", "pages:=2", "--wait", "--json")
    stored = enrichd(*put, typed=letter)

    assert (stored["path"], stored["properties"]) == ("/mail/é #1?.txt", {"from": "+15550100", "pages": 2})
    assert f"text: {letter}" in enrichd("search", "Zeppelin").stdout
    assert paths(enrichd("search", "zeppelin", "-p", "from=+15550100", "--json")) == [stored["path"]]
    assert enrichd("search", "zeppelin", "--type", "image/*", "--json") == {"items": [], "next": None}
    assert paths(enrichd("derived", stored["path"], "--json")) == ["/mail/é #1?.txt.text.txt"]
    assert enrichd("get", stored["oid"], "--dtype", "text").stdout.strip() == letter
    shown = " ".join(enrichd("show", stored["path"]).stdout.split())
    for fact in ("from +15550100 a person", letter, "phoneNumber +442079460958", "text-extractor done"):
        assert fact in shown


def test_a_large_file_makes_the_round_trip(user, enrichd):
    (user.home / "large.bin").write_bytes(content := bytes(range(256)) * 10_000)
    enrichd("put", "large.bin", "/large/")
    enrichd("get", "/large/large.bin", "-o", "copy.bin")

    assert (user.home / "copy.bin").read_bytes() == content
    assert enrichd("get", "/large/large.bin").stdout_bytes == content


def test_lists_page_through_everything(client, enrichd, monkeypatch):
    monkeypatch.setattr("enrichd.client.paging._PAGE_ITEMS", 2)
    expected = [client.files.put(f"/paged/{number}.txt", f"Page {number}").path for number in range(5)]
    client.files.put("/paged-not/a.txt", "A neighbour")

    first = enrichd("ls", "/paged", "--limit", "3", "--json")
    rest = enrichd("ls", "/paged", "--after", first["next"], "--json")

    assert (paths(first), paths(rest), rest["next"]) == (expected[:3], expected[3:], None)
    assert [line.split()[-1] for line in enrichd("ls", "paged/").stdout.splitlines()] == ["PATH", *expected]


def test_properties_are_set_and_withdrawn(client, enrichd):
    client.files.put("/set/a.txt", "To be annotated")
    assert enrichd("set", "/set/a.txt", "a/b=007", "..:=[1]", "--json")["properties"] == {
        "a/b": "007",
        "..": [1],
    }
    assert enrichd("set", "/set/a.txt", "--unset", "a/b", "--json")["properties"] == {"..": [1]}


def test_rm_takes_a_file_with_what_was_derived(enrichd):
    enrichd("put", "-", "/rm/a.txt", "--wait", typed="Soon gone")
    enrichd("rm", "/rm/a.txt", "/rm/a.txt.text.txt")
    assert enrichd("ls", "/rm", "--all", "--json")["items"] == []


def test_failures_are_listed_and_run_again(client, enrichd):
    enrichd("put", "-", "/picky/a.txt", "--wait", typed="Too salty")
    [before] = client.tasks.list(worker="picky", oid=client.elements.at("/picky/a.txt.text.txt").oid)

    assert re.search(r"picky +/picky/a.txt.text.txt +ValueError: Too salty", enrichd("failures").stdout)
    assert "raise ValueError(work.text())" in enrichd("failures", "-w", "picky", "--traceback").stdout
    assert "`enrichd failures` says why" in enrichd("status").stdout
    assert enrichd("reprocess", "/picky/a*", "--failed", "--dry-run", "--json")["byWorker"] == {"picky": 1}
    assert "Queued 1 task: 1 picky." in enrichd("reprocess", "/picky/a*", "--failed").stdout
    assert next(iter(client.tasks.list(worker="picky", oid=before.oid))).queued_at > before.queued_at


def test_an_erasure_asks_spares_and_can_be_lifted(client, enrichd):
    for name in ("cat", "dog"):
        client.files.put(f"/pets/{name}.bin", name.encode() + b"\0\1")
        caption = ("--derived-from", f"/pets/{name}.bin", "--dtype", "caption", "--wait")
        enrichd("put", "-", *caption, typed=f"Grumpy {name}")

    for answer in ("n\n", ""):
        assert "caption: Grumpy cat" in enrichd("erase", "-q", "grumpy", typed=answer, code=1).stdout
    assert (
        "not in the plan" in enrichd("erase", "-q", "grumpy", "-y", "--exclude=/pets/dgo.bin", code=2).stderr
    )
    plan = enrichd("erase", "-q", "grumpy", "--dry-run", "--yes", "--json")
    assert paths(enrichd("ls", "/pets", "--json")) == ["/pets/cat.bin", "/pets/dog.bin"]

    erased = enrichd("erase", "--confirm", plan["id"], "--exclude", "/pets/dog.bin", typed="y\n")
    assert f"The receipt is {plan['id']}" in erased.stdout
    assert paths(enrichd("ls", "/pets", "--json")) == ["/pets/dog.bin"]
    assert plan["id"] in enrichd("erase", "--receipts").stdout
    enrichd("put", "-", "/pets/cat.bin", typed=b"cat\0\1", code=3)

    assert enrichd("erase", "--lift", plan["id"], "--json")["tombstones"] == 0
    enrichd("put", "-", "/pets/cat.bin", typed=b"cat\0\1")


def test_erasing_a_scanned_file_names_its_source(user, enrichd):
    (source := user.home / "inbox/secret.txt").write_text("Xylophone lessons")
    eventually(lambda: enrichd("search", "xylophone", "--json")["items"], every=0.2)
    receipt = enrichd("erase", "/inbox/secret.txt", "--yes", "--json")
    assert (receipt["state"], receipt["sources"], source.exists()) == ("done", [str(source)], True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_caf_batch_is_submitted_as_windows_saves_it(enrichd, encoding):
    batch = enrichd(
        "batch", "-", "--wait", "--json", typed='{"batchDefinition": "*.jpg"}\r\n'.encode(encoding)
    )
    assert (batch["state"], batch["matched"], batch["into"]) == ("complete", 1, "/caf")


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "message"),
    [
        (["show", "report.txt"], {}, 3, "Did you mean /inbox/report.txt?"),
        (["get", "/inbox"], {}, 3, "/inbox is a folder"),
        (["get", "/inbox/report.txt", "--dtype", "ocr"], {}, 3, "It has: text"),
        (["get", "/inbox/report.txt", "-o", "no/such/folder"], {}, 2, "no/such does not exist"),
        (["failures", "-w", "thumbnial"], {}, 3, "Did you mean thumbnail?"),
        (["put", "inbox"], {}, 2, "take whole folders"),
        (["put", "notes.txt", "/a/../b"], {}, 2, "'..'"),
        (["search", "caf\udce9"], {}, 2, "not valid Unicode"),
        (["batch", "notes.txt"], {}, 2, "not valid JSON"),
        (["ls"], {"ENRICHD_URL": "{url}/", "ENRICHD_TOKEN": "wrong"}, 4, "token"),
        (["rm", "/inbox/report.txt"], {"ENRICHD_URL": "{url}", "ENRICHD_TOKEN": "reader-token"}, 4, "token"),
        (["ls"], {"ENRICHD_URL": "{closed}", "ENRICHD_TOKEN": "any"}, 5, "cannot be reached"),
        pytest.param(
            ["ls"], {"ENRICHD_URL": "{closed}"}, 4, "Set ENRICHD_TOKEN", id="the local token stays local"
        ),
    ],
)
def test_a_mistake_gives_one_line_and_its_exit_code(enrichd, server, arguments, variables, code, message):
    urls = {"url": server.url, "closed": f"http://127.0.0.1:{free_port()}"}
    result = enrichd(*arguments, code=code, **{name: it.format(**urls) for name, it in variables.items()})
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert message in result.stderr


def test_hostile_names_properties_and_texts_show_as_text_on_a_terminal(user, client, enrichd):
    path = f"/picky/{HOSTILE}.txt"
    file = client.files.put(path, b"\0", properties={HOSTILE: HOSTILE, "note": f"quokka {HOSTILE}"})
    attach = ("--derived-from", path, "--dtype", "text", "--type", "text/plain", "--wait")
    enrichd("put", "-", *attach, typed=f"wombat {HOSTILE}")
    client.elements.create([NewElement("entity", HOSTILE, HOSTILE)])

    for arguments in (
        ["ls", "/picky"],
        ["ls", "--kind", "entity"],
        ["show", file.oid],
        ["show", f"/missing{HOSTILE}"],
        ["put", "notes.txt", "/a", HOSTILE],
        ["search", "quokka"],
        ["get", file.oid, "--dtype", "text"],
        ["failures", "--traceback"],
        ["watch", "--past", "--path", "/picky/*owned*", "--action", "created", "-n", "1"],
        ["erase", "-q", "wombat", "--dry-run"],
        ["show", file.oid, "--json"],
    ):
        with user.terminal(*arguments) as screen:
            screen.exit_code()
            shown = re.sub(r"\x1b\[(0|1|2|31|32|33)m|\r\n", "", screen.raw)  # Less our own colours.
        assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", shown), arguments
        assert json.loads(shown)["path"] == path if "--json" in arguments else SPELT_OUT in shown, shown


def test_watch_prints_changes_until_ctrl_c(user, client):
    with user.terminal("watch", "--path", "/watched", "--action", "created") as screen:
        screen.expect("Watching")
        client.files.put("/watched/a.txt", "Seen")
        screen.expect("/watched/a.txt.text.txt")
        screen.interrupt()
        assert screen.exit_code() == 130
        assert "Traceback" not in screen.raw


def test_a_reader_that_leaves_early_causes_no_complaint(user, client):
    client.files.put("/pipe/long.bin", b"\0" * 3_000_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with user.start(["enrichd", "get", "/pipe/long.bin"], **pipes) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 128 + signal.SIGPIPE)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("se", "search"),
        ("run --with thum", "thumbnail"),
        ("show /inb", "/inbox/"),
        ("get /inbox/rep", "/inbox/report.txt"),
    ],
)
def test_bash_completes(user, client, typed, offered):
    script = (
        f'eval "$(enrichd completion bash)"; COMP_WORDS=(enrichd {typed}); COMP_CWORD={len(typed.split())}; '
        '_enrichd_completion enrichd; echo "${COMPREPLY[@]}"'
    )
    assert offered in user.execute(["bash", "-c", script]).stdout.split()


@pytest.mark.parametrize(
    "name", ["search", "ls", "show", "derived", "get", "status", "failures", "reprocess"]
)
def test_the_examples_in_the_help_work(enrichd, name):
    examples = commands(
        inspect.cleandoc(main.get_command(click.Context(main), name).help).partition("Examples:")[2]
    )
    assert examples
    for words in examples:
        enrichd(*words[1:])


def test_the_client_reaches_the_graph_and_versions(client, enrichd):
    card = enrichd("put", "-", "/graph/card.txt", "--wait", "--json", typed="Ring +1 650 253 0000")
    [mention] = client.elements.mentions(card["oid"])
    ann, owns = client.elements.create(
        [NewElement("entity", "person", "Ann Lee"), NewElement("relationship", "owns", ends=(0, card["oid"]))]
    )

    assert client.elements.resolve(mention.id, Resolution(ann.oid)).entity == ann.oid
    client.elements.unresolve(mention.id)
    assert [it.entity for it in client.elements.mentions(card["oid"])] == [None]
    assert [it.oid for it in client.elements.relationships(ann.oid)] == [owns.oid]
    assert re.search("Ann Lee +owns +/graph/card.txt", enrichd("show", ann.oid).stdout)
    assert [it.oid for it in client.elements.lineage(mention.oid)] == [card["oid"]]

    client.files.put("/graph/card.txt", iter([b"new ", b"text"]), if_match=card["tstamp"])
    with pytest.raises(errors.PreconditionFailed):
        client.files.put("/graph/card.txt", "newer", if_match=card["tstamp"])
    assert client.files.read("/graph/card.txt") == b"new text"
    client.files.delete("/graph/card.txt")
    with pytest.raises(errors.NotFound):
        client.elements.at("/graph/card.txt")


def test_the_client_runs_a_batch_and_survives_an_abandoned_download(client):
    batch = client.batches.wait(client.batches.submit(BatchRequest("*.txt")).id, timeout=60)
    assert (batch.state, batch.matched, list(client.batches.problems(batch.id))) == ("complete", 1, [])

    client.files.put("/abandoned.bin", b"\0" * 3_000_000)
    next(download := client.files.stream("/abandoned.bin"))
    download.close()
    assert client.files.read("/caf/report.txt").decode() == REPORT
