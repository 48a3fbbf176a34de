import pytest

from enrichd.testing import run_worker
from enrichd_workers.models.entities import EntityExtractor
from support.models import prepared


def mentions(text, **changes):
    outcome = run_worker(prepared(EntityExtractor, **changes), text).outcome
    assert all(" ".join(text[m.start : m.end].split()) == m.title for m in outcome.mentions)
    return outcome


def test_names_have_exact_offsets_and_wait_for_a_person():
    outcome = mentions("😀 Note:\r\nZoë Müller and Sean\nO'Brien joined Siemens in San Francisco.")
    assert [(m.concept, m.title) for m in outcome.mentions] == [
        ("person", "Zoë Müller"),
        ("person", "Sean O'Brien"),
        ("organization", "Siemens"),
        ("location", "San Francisco"),
    ]
    assert outcome.entities == []


def test_mentions_can_be_resolved_at_once():
    outcome = mentions(
        "Maria Okafor left Paris. Maria Okafor is back.", resolve=True, concepts={"PER": "employee"}
    )
    assert [(entity.concept, entity.title) for entity in outcome.entities] == [("employee", "Maria Okafor")]
    assert [mention.entity for mention in outcome.mentions] == [0, 0]


def test_every_name_of_a_long_text_is_found():
    text = "The report was late again this week. Later that day Maria Okafor flew to Nairobi. " * 40
    assert [m.title for m in mentions(text).mentions] == ["Maria Okafor", "Nairobi"] * 40


@pytest.mark.parametrize("filler", ["a,1;" * 300, "語" * 700, "x" * 2000, " " * 3000])
def test_a_name_is_found_after_text_that_overflows_the_models_window(filler):
    assert mentions(f"{filler}\n\nThe letter was signed by Tom Becker.").mentions[-1].title == "Tom Becker"
