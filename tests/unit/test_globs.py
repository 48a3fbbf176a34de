import itertools
import json
import random
from pathlib import Path

import pytest

from enrichd import Glob, InvalidInput
from enrichd.globs import MAX_PATTERN_LENGTH

# What OpenJDK 17's PathMatcher answers.
CASES = [json.loads(line) for line in Path(__file__).with_name("glob-cases.jsonl").read_text().splitlines()]

PIECES = ["a", "b", ".", "/", "/", "*", "**", "?", "[ab]", "[!a]", "{a,b/}", "{,**/}", "{a/b,*}", "\\a", "\n"]


def random_globs(seed, count, longest=6):
    chance = random.Random(seed)
    return [Glob("".join(chance.choices(PIECES, k=chance.randint(1, longest)))) for _ in range(count)]


def paths(names, depth):
    return ["/".join(path) for size in range(1, depth + 1) for path in itertools.product(names, repeat=size)]


def test_paths_match_as_in_java():
    cases = [case for case in CASES if "path" in case]
    assert len(cases) == 281
    assert [case for case in cases if Glob(case["pattern"]).matches(case["path"]) != case["matches"]] == []


@pytest.mark.parametrize("pattern", [case["pattern"] for case in CASES if case.get("invalid")])
def test_what_java_refuses_is_refused(pattern):
    with pytest.raises(InvalidInput, match=r"is not valid at character \d+: "):
        Glob(pattern)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("*.{txt,pdf", "character 3: '{' is never closed"),
        ("{a,{b}}", "character 4: groups cannot be nested"),
        ("note[abc", "character 5: '[' is never closed"),
        ("a[z-a]", "character 4: the range runs backwards"),
        ("a[b/]", "character 4: a set cannot hold '/'"),
        ("a\\", "character 2: '\\' has nothing to escape"),
        ("a\0", "character 2: no name holds this character"),
        ("a" * (MAX_PATTERN_LENGTH + 1), "longer than 4096 characters"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_an_error_names_the_cause_and_the_position(pattern, message):
    with pytest.raises(InvalidInput) as refusal:
        Glob(pattern)
    assert message in str(refusal.value)


@pytest.mark.parametrize("line_break", ["\n", "\r", "\x85", "\u2028"])
def test_two_stars_cross_line_breaks(line_break):
    assert Glob("**.txt").matches(f"a{line_break}b/c{line_break}.txt")


def test_a_stray_byte_is_one_character():
    assert Glob("caf?.txt").matches(b"caf\xe9.txt".decode(errors="surrogateescape"))


@pytest.mark.parametrize("piece", ["*a", "**a", "{a,a,}", "?", "[!b]"])
def test_the_longest_patterns_neither_backtrack_nor_exhaust_the_matcher(piece):
    count = MAX_PATTERN_LENGTH // len(piece) - 1
    glob = Glob(piece * count + "b")
    assert glob.matches("a" * count + "b")
    assert not glob.matches("a" * count + "c")
    assert glob.may_match_under("a" * count) == (piece == "**a")


def test_pruning_never_loses_a_match():
    candidates, matches, pruned = paths(["a", "b", "ab", "a.", "\n"], 3), 0, 0
    for glob in random_globs(seed=3, count=1000):
        pruned += not glob.may_match_under("a")
        for path in filter(glob.matches, candidates):
            matches += 1
            assert path.startswith(glob.prefix), (glob, path)
            for folder in (path[:at] for at, character in enumerate(path) if character == "/"):
                assert glob.may_match_under(folder), (glob, path)
    assert matches > 3000
    assert pruned > 300


@pytest.mark.parametrize(
    ("pattern", "entered"),
    [
        ("*.txt", []),
        ("docs/*.txt", ["docs"]),
        ("docs/**.txt", ["docs", "docs/2024", "docs/old"]),
        ("{docs,img}/20??/*", ["docs", "docs/2024", "img"]),
        ("do**", ["docs", "docs/2024", "docs/old", "docs2"]),
    ],
)
def test_pruning_enters_only_folders_that_can_match(pattern, entered):
    folders = ["docs", "docs/2024", "docs/old", "docs2", "img"]
    assert list(filter(Glob(pattern).may_match_under, folders)) == entered


def test_a_pattern_is_called_hopeless_only_when_no_path_matches():
    names = ["".join(name) for size in (1, 2, 3) for name in itertools.product("ab.", repeat=size)]
    candidates = paths([name for name in names if name not in (".", "..")], 2)
    hopeless = [
        glob for glob in random_globs(seed=4, count=300, longest=4) if not glob.can_match_relative_path()
    ]
    assert len(hopeless) > 30
    assert [glob for glob in hopeless if any(map(glob.matches, candidates))] == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("**/*.txt", "{,**/}*.txt"),
        ("a/**/b/**/x", "a/{,**/}b/{,**/}x"),
        ("**.txt", None),
        ("a**/x", None),
        ("{,**/}x", None),
        ("{a/**/x,b}", None),
    ],
)
def test_optional_folders(pattern, expected):
    wider = Glob(pattern).with_optional_folders()
    assert (wider and wider.pattern) == expected
