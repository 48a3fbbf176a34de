import json
import os
import random
import socket
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

from enrichd import DATA_FOLDER_MARKER, Glob, InvalidInput, Scan, Unprocessable
from enrichd.wire.scans import ScanAnswer
from enrichd.wire.tasks import ScanOrder
from enrichd_workers.sources import folder, parts
from enrichd_workers.sources.tree import Tree
from support.scanning import RecordedScan, make_files


@pytest.fixture
def root(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(parts, "PART_FILES", 4)
    monkeypatch.setattr(folder, "PART_FILES", 4)
    monkeypatch.setattr(folder, "TASK_ENTRIES", 6)


def once(action):
    pending = [action]
    return lambda: pending and pending.pop()()


def append(path, data=b"more"):
    with path.open("ab") as stream:
        stream.write(data)


def test_matches_are_copied_and_small_folders_share_one_offer(root):
    large = random.Random(1).randbytes(200_000)
    make_files(root, {"in/a.txt": "a", "in/.b/c.txt": large, "in/e.txt": "", "in/d.pdf": "d", "top.txt": "t"})
    scan = RecordedScan("in/**.txt", root=root)
    assert scan.files == {"in/a.txt": b"a", "in/.b/c.txt": large, "in/e.txt": b""}
    assert (len(scan.offers), scan.problems, scan.notes, scan.delays) == (1, {}, [], [])


def test_the_root_may_be_a_link_and_hold_glob_syntax(tmp_path):
    make_files(tmp_path / "real [1]", ["a.txt"])
    (tmp_path / "{link}").symlink_to("real [1]")
    assert list(RecordedScan("*.txt", root=f"{tmp_path}/{{link}}/").files) == ["a.txt"]


def test_folders_that_cannot_match_are_not_opened(root, monkeypatch):
    make_files(root, ["docs/2024/a", "docs/old/b", "img/2024/c"])
    opened, open_folder = set(), Tree.open_folder
    monkeypatch.setattr(Tree, "open_folder", lambda tree, path: opened.add(path) or open_folder(tree, path))
    assert list(RecordedScan("docs/20??/*", root=root).files) == ["docs/2024/a"]
    assert opened == {"", "docs", "docs/2024"}


def test_however_a_tree_is_split_each_match_is_taken_once(root, small_tasks):
    chance = random.Random(7)
    folders = [
        "".join(chance.choices(["a/", "b/", "é/", "%41/"], k=chance.randint(0, 4))) for _ in range(300)
    ]
    names = [f"{parent}{number}.{chance.choice('xy')}" for number, parent in enumerate(folders)]
    names += [f"wide/{number}/file.x" for number in range(40)]
    make_files(root, names)
    for pattern in ["**", "**.x", "*/*", "a/**/b/*", "{a,é}/**", "**/%41/*.y", "wide/1*/*"]:
        scan = RecordedScan(pattern, root=root)
        assert sorted(scan.files) == sorted(filter(Glob(pattern).matches, names)) != []
        assert max(scan.copies_by_task) <= 12
        assert scan.problems == {}


def test_a_huge_folder_is_handed_on_in_small_parts_and_flat_memory(root, monkeypatch):
    class Counter:
        names = largest = 0

        def scan(self, step):
            self.names += len(step.offered) + sum(len(part["entries"]) for part in step.parts)
            self.largest = max([self.largest, *(len(json.dumps(part)) for part in step.parts)])
            return ScanAnswer()

    monkeypatch.setattr(folder, "TASK_ENTRIES", 50)
    make_files(root, ["first"])
    for number in range(10_000):
        os.link(root / "first", f"{root}/{number}{'é' * 100}")
    counter = Counter()
    tracemalloc.start()
    with Tree(root) as tree:
        folder.FolderScan(Scan(1, 1, ScanOrder("**"), counter), tree, 1).run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counter.names == 10_001
    assert counter.largest < 100_000
    assert peak < 700_000  # The names alone take 1.8 MB.


def test_large_files_are_spread_over_tasks(root, monkeypatch):
    monkeypatch.setattr(parts, "PART_CONTENT_BYTES", 100)
    make_files(root, {f"video-{number}": bytes(60) for number in range(7)})
    assert RecordedScan(root=root).copies_by_task == [2, 2, 2, 1]


@pytest.mark.parametrize("fresh", [False, True], ids=["taken at once", "through a part"])
def test_awkward_names(root, fresh):
    latin = os.fsdecode(b"caf\xe9")
    names = ["line\nbreak.txt", f"{latin}/{latin}.txt", "caf\\xe8.txt", "%41 [1]*.txt", "😀.txt"]
    make_files(root, names)
    for name in names if fresh else []:
        (root / name).touch()
    scan = RecordedScan("**.txt", root=root, stable_seconds=60)
    assert sorted(scan.files.values()) == sorted(map(os.fsencode, names))
    assert scan.files["line\nbreak.txt"] == b"line\nbreak.txt"
    assert {path: raw for path, raw in scan.raw.items() if raw} == {
        "caf\\xe9/caf\\xe9.txt": "/caf%E9/caf%E9.txt"
    }


def test_links_and_special_files_are_reported_and_the_rest_goes_on(root, tmp_path, monkeypatch):
    make_files(tmp_path, ["secret.txt", "source-2/secret.txt"])
    make_files(root, ["docs/a.txt", f"data/{DATA_FOLDER_MARKER}", "data/blobs/b.txt"])
    links = {
        "inside.txt": "docs/a.txt",
        "absolute.txt": root / "docs/a.txt",
        "out.txt": "../secret.txt",
        "sibling.txt": "../source-2/secret.txt",
        "dangling.txt": "nothing",
        "loop.txt": "loop.txt",
        "folder": "docs",
        "parent": "..",
        "own.txt": "data/blobs/b.txt",
        "to-pipe.txt": "pipe.txt",
        "unmatched.pdf": "nothing",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.txt")
    monkeypatch.chdir(root)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket.txt")
    scan = RecordedScan("**.txt", root=root)
    assert scan.files == dict.fromkeys(["docs/a.txt", "inside.txt", "absolute.txt"], b"docs/a.txt")
    assert {path: reason.partition(".")[0] for path, reason in scan.problems.items()} == {
        **dict.fromkeys(["out.txt", "sibling.txt"], "skipped: It is a link out of the source"),
        **dict.fromkeys(["dangling.txt", "loop.txt"], "skipped: It is a dangling link"),
        **dict.fromkeys(
            ["folder", "parent"], "skipped: It is a link to a folder, which a scan never follows"
        ),
        **dict.fromkeys(
            ["pipe.txt", "to-pipe.txt", "socket.txt"],
            "skipped: It is a pipe, a socket or a device, and not a file",
        ),
        "own.txt": "skipped: It is a link into enrichd's own data folder",
    }
    assert scan.notes == ["The source holds enrichd's own data, which was left out."]


@pytest.mark.parametrize("change", ["file to link", "folder to link", "file to pipe", "removed"])
def test_a_file_that_is_swapped_after_it_was_listed_is_not_read(root, tmp_path, change):
    make_files(tmp_path, {"outside/a": "secret"})
    make_files(root, {"docs/a": "public", "b": "b"})

    def swap():
        (root / "docs/a").unlink()
        if change == "file to link":
            (root / "docs/a").symlink_to(tmp_path / "outside/a")
        elif change == "folder to link":
            (root / "docs").rmdir()
            (root / "docs").symlink_to(tmp_path / "outside")
        elif change == "file to pipe":
            os.mkfifo(root / "docs/a")

    scan = RecordedScan(root=root, on_offer=once(swap))
    assert scan.files == {"b": b"b"}
    assert list(scan.problems) == ["docs/a"]


def test_unreadable_files_and_folders_fail_alone(root):
    make_files(root, ["a", "locked", "closed/b", "unsearchable/c"])
    for name, mode in {"locked": 0, "closed": 0, "unsearchable": 0o400}.items():
        (root / name).chmod(mode)
    script = """
import json, sys
from enrichd import Unprocessable
from support.scanning import RecordedScan
scan = RecordedScan(root=sys.argv[1])
try:
    RecordedScan(root=sys.argv[1] + "/closed")
except Unprocessable as refusal:
    print(json.dumps([list(scan.files), scan.problems, str(refusal)]))
"""
    # Without these capabilities, root obeys a file's mode as anyone does.
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    output = subprocess.check_output(
        [*plain, sys.executable, "-c", script, root], cwd=Path(__file__).parents[1]
    )
    files, problems, refusal = json.loads(output)
    assert files == ["a"]
    reason = f"failed: It cannot be read (Permission denied). Let user {os.getuid()} read it."
    assert problems == dict.fromkeys(["locked", "closed/", "unsearchable/"], reason)
    assert "closed' cannot be read (Permission denied)" in refusal


def test_a_tree_deeper_than_any_path_is_cut_off_and_reported(root, monkeypatch):
    make_files(root, ["a"])
    monkeypatch.chdir(root)
    for _ in range(25):
        Path("d" * 200).mkdir()
        os.chdir("d" * 200)
    scan = RecordedScan(root=root)
    assert list(scan.files) == ["a"]
    assert ["longer than 2048" in reason for reason in scan.problems.values()] == [True]


@pytest.mark.parametrize("offset", [0, 86_400], ids=["just written", "dated tomorrow"])
def test_a_fresh_file_waits_once(root, offset):
    make_files(root, ["old", "new"])
    os.utime(root / "new", (time.time() + offset,) * 2)
    scan = RecordedScan(root=root, stable_seconds=60)
    assert scan.copies_by_task == [1, 1]
    assert 0 < sum(scan.delays) <= 60


@pytest.mark.parametrize("moment", ["on_offer", "on_upload", "on_wait"])
def test_a_file_that_grows_is_taken_only_when_whole(root, moment):
    make_files(root, {"file": bytes(100_000)})
    if moment == "on_wait":
        (root / "file").touch()
    scan = RecordedScan(root=root, stable_seconds=60, **{moment: once(lambda: append(root / "file"))})
    assert scan.files == {"file": bytes(100_000) + b"more"}
    assert len(scan.delays) == (2 if moment == "on_wait" else 1)


def test_a_file_that_never_rests_is_reported(root):
    make_files(root, ["a", "log"])
    scan = RecordedScan(root=root, on_offer=lambda: append(root / "log"))
    assert list(scan.files) == ["a"]
    assert scan.delays == [1, 2, 4, 8]
    assert scan.problems["log"].startswith("skipped: It is still being written")


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("**/*.txt", "Write '**.txt' or '{,**/}*.txt'"),
        ("**/x.txt", "Write '**x.txt' or '{,**/}x.txt'"),
        ("docs/**/*.txt", "Write 'docs/**.txt' or 'docs/{,**/}*.txt'"),
        ("**/*.pdf", None),
    ],
)
def test_the_hint_comes_only_when_top_level_files_are_missed(root, pattern, advice):
    make_files(root, ["x.txt", "y.txt", "docs/x.txt", "docs/z.pdf"])
    notes = RecordedScan(pattern, root=root).notes
    assert [advice in note for note in notes] == ([True] if advice else [])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone", "does not exist"),
        ("file", "is not a folder"),
        ("data", "own data folder"),
        ("data/blobs/ab", "own data folder"),
    ],
)
def test_an_unusable_root_fails_the_scan(root, name, cause):
    make_files(root, ["file", f"data/{DATA_FOLDER_MARKER}", "data/blobs/ab/key"])
    with pytest.raises(Unprocessable, match=cause):
        RecordedScan(root=root / name)


@pytest.mark.parametrize("config", [{}, {"root": "a", "url": "s3://b"}, {"url": "http://localhost/b"}])
def test_config_names_one_source(config):
    with pytest.raises(InvalidInput, match="url"):
        RecordedScan(**config)
