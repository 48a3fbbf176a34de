"""Every page of the manual, followed as a reader would. `support.docs` has the rules."""

import inspect

import click
import pytest
import yaml

from enrichd.cli import main
from support.docs import PAGES, ROOT, Reader, blocks_left_to_tests, blocks_taken, check_options, commands

# Blocks that another test runs as they stand, by its own means.
RUN_BY = {
    "examples/erasure/run.sh\n": ("test_flagship_examples.py", 'run_example("erasure")'),
    "examples/voicemail/run.sh\n": ("test_flagship_examples.py", 'run_example("voicemail")'),
    "import asyncio, base64, hashlib": ("test_worker_protocol.py", '"docs" / "protocol.md"'),
}


def is_run_by_another_test(block):
    return any(
        block.text.startswith(start) and evidence in (ROOT / "tests/integration" / module).read_text()
        for start, (module, evidence) in RUN_BY.items()
    )


def is_run_by_the_workflows(block):
    """A test cannot run `make test`."""
    steps = [
        step.get("run", "").split()
        for workflow in ROOT.glob(".github/workflows/*.yaml")
        for job in yaml.safe_load(workflow.read_text())["jobs"].values()
        for step in job["steps"]
    ]
    return block.commands and all(words in steps for words in block.commands)


def never_run(pages):
    taken = {block for module in ROOT.glob("tests/**/*.py") for block in blocks_taken(module)}
    return [
        block.place
        for page in pages
        for block in blocks_left_to_tests(page)
        if not (block in taken or is_run_by_another_test(block) or is_run_by_the_workflows(block))
    ]


def test_every_command_and_manifest_is_run_by_a_test():
    assert never_run(PAGES) == [], "Run each in a test, through support.docs.block(page, phrase)."


def test_a_block_that_no_test_runs_is_noticed(tmp_path):
    unrun = [
        "```sh\nkubectl get pods\n```",
        "```sh\nmake lock\n```",
        "<!-- needs: a server -->\n```sh\nenrichd status\n```",
        "```yaml\nspec: {uses: thumbnail}\n```",
        "```yaml\n# unused.yaml\nspec: {uses: thumbnail}\n```",
        "```\nenrichd status\n```",
    ]
    run = ["```yaml\n# used.yaml\nspec: {}\n```", "```sh\nenrichd run -f used.yaml\n```"]
    (page := tmp_path / "page.md").write_text("\n\n".join(unrun + run))

    assert [int(place.rpartition(":")[2]) for place in never_run([page])] == [1, 5, 10, 14, 18, 23]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_reader_can_follow_the_page(page, tmp_path):
    Reader(tmp_path / "home").follow(page)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nenrichd search --colour red\n```", "--colour"),
        ("```sh\nkubectl exec pod -- true\nenrichd serch\n```", "no such command"),
        ("```sh\nfalse\ntrue\n```", "gave 1"),
        ("```python\nassert 1 == 2\n```", "AssertionError"),
        ("```yaml\nspec: {uses: thumbnail, config: {sise: 1}}\n```", "Did you mean size"),
        ('```json\n{"batchDefinition": "[a"}\n```', "checked.json"),
        ("```sh\necho https://example.invalid\n```", "This would reach"),
    ],
)
def test_a_wrong_example_is_noticed(text, complaint, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises((AssertionError, click.UsageError), match=complaint):
        Reader(tmp_path / "home").follow(page)


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_each_help_has_examples_whose_options_exist(name):
    help_text = inspect.cleandoc(main.get_command(click.Context(main), name).help)
    examples = commands(
        help_text.partition("Example")[2].partition("\n")[2].replace('"$(', "(").replace(')"', ")")
    )
    own = [words for words in examples if words[:2] == ["enrichd", name]]
    assert own
    for words in own:
        check_options(words)
