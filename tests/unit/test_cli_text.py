"""The pure parts of the command line: inert text, tables, wording and advice."""

import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enrichd.cli import wording
from enrichd.cli.arguments import assignments, catalog_path
from enrichd.cli.report import text_advice
from enrichd.cli.terminal import Table, inert, json_text
from enrichd.errors import InvalidInput

REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def is_active(character):
    category, direction = unicodedata.category(character), unicodedata.bidirectional(character)
    return category in ("Cc", "Cs", "Zl", "Zp") or direction in REORDERING


def test_no_character_that_a_terminal_obeys_gets_through():
    assert not any(map(is_active, inert("".join(map(chr, range(0x10000))))))


@pytest.mark.parametrize("text", ["Mañana 東京 שלום", "می‌خواهم", "👩‍👧", "[bold]x[/bold] <b>y</b>"])
def test_ordinary_text_is_left_alone(text):
    assert inert(text) == text


def test_an_escape_is_spelt_out():
    assert inert("a\x1b[2Jb\u202ec\nd") == r"a\x1b[2Jb\u202ec\nd"


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(st.sampled_from('\x1b\x7f\x9b\u202e\u2066\u2028\n\\"é😀a')))
def test_json_is_inert_and_exact(text):
    encoded = json_text({text: [text]})
    assert json.loads(encoded) == {text: [text]}
    assert not any(map(is_active, encoded))


def test_columns_line_up_whatever_the_script(capsys):
    Table("name", ">size").add([["東京", 5], ["abcdef", 1234567], ["e\u0301", None]])
    assert capsys.readouterr().out.splitlines() == [
        "NAME       SIZE",
        "東京          5",
        "abcdef  1234567",
        "e\u0301",
    ]


@pytest.mark.parametrize(
    ("number", "words"), [(0, "0 B"), (999, "999 B"), (1000, "1.0 kB"), (999_999, "1.0 MB"), (5e12, "5.0 TB")]
)
def test_sizes(number, words):
    assert wording.size(number) == words


@pytest.mark.parametrize(
    ("seconds", "words"), [(0.0123, "12 ms"), (0.9999, "1.0 s"), (59.99, "1 min 0 s"), (7260, "2 h 1 min")]
)
def test_durations(seconds, words):
    assert wording.duration(seconds) == words


@pytest.mark.parametrize("typed", ["/photos/a", "photos/a", "./photos/a", "photos/a/"])
def test_a_path_may_be_typed_as_a_shell_completes_it(typed):
    assert catalog_path(typed) == "/photos/a"


def test_a_value_is_text_unless_it_is_marked_as_json():
    pairs = ["from=+15550100", "code=007", "sum=a=b", "language=no", "pages:=3", 'tags:=["a"]']
    expected = {"from": "+15550100", "code": "007", "sum": "a=b", "language": "no", "pages": 3, "tags": ["a"]}
    assert assignments(pairs) == expected


@pytest.mark.parametrize("pair", ["author", "=x", ":=1", "pages:=three"])
def test_a_malformed_property_is_refused(pair):
    with pytest.raises(InvalidInput, match="="):
        assignments([pair])


@pytest.mark.parametrize(
    ("uses", "advice"),
    [
        pytest.param(
            [],
            [
                "41 pictures and 1 PDF have no text: add --with image-ocr",
                "1 video has no text: add --with video-audio-extract --with audio-to-text",
            ],
            id="each kind of file names its readers",
        ),
        pytest.param(
            ["image-ocr", "audio-to-text"],
            ["1 video has no text: add --with video-audio-extract"],
            id="a worker that has tried is not suggested",
        ),
    ],
)
def test_advice_for_files_without_text(uses, advice):
    unread = {"image/png": 40, "image/jpeg": 1, "application/pdf": 1, "video/mp4": 1, "application/zip": 7}
    assert text_advice(unread, uses) == advice
