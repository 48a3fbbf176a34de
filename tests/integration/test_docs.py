"""Every page of the manual, followed as a reader would. `support.docs` has the rules."""

import inspect

import click
import pytest

from enrichd.cli import main
from support.docs import PAGES, ROOT, Reader, check_options, commands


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
