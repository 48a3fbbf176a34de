"""language, phone-number-extractor and regex-extractor."""

import sys

import pytest

from enrichd import EnrichdError, InvalidInput, Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.text import language_model
from enrichd_workers.text.language import Language
from enrichd_workers.text.phone_numbers import PhoneNumberExtractor
from enrichd_workers.text.regex_extractor import RegexExtractor

SPANISH = "Hola, mi avión llegó tarde. ¿Cuándo es la reunión? "
ENGLISH = "Hello, my plane arrived late. When is the meeting? "


def languages(text, dtype="text", **options):
    places = run_worker(Language, text, dtype=dtype, **options).outcome.properties
    return {place: properties["language"] for place, properties in places.items()}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (SPANISH, "es"),
        (ENGLISH, "en"),
        (ENGLISH.upper(), "en"),
        ("Wir sind heute in der Schule.", "de"),
        ("Это небольшая проверка.", "ru"),
        ("我們明天早上在辦公室開會。", "zh"),
        pytest.param(SPANISH * 20 + ENGLISH * 500, "en", id="a foreign preface"),
    ],
)
def test_the_language_goes_on_the_text_and_its_source(text, code):
    assert languages(text) == {"element": code, "source": code}


@pytest.mark.parametrize("text", ["OK", "12 34 56.7", "xq zzk rrt lkj", "id,name\n1,Ada\n2,Søren\n"])
def test_nothing_is_written_when_unsure(text):
    assert languages(text) == {}


@pytest.mark.parametrize("dtype", ["to-english", "attachment", "attachment-text"])
def test_translations_and_attachments_do_not_label_their_source(dtype):
    assert languages(ENGLISH, dtype) == {"element": "en"}


def test_a_transcripts_own_language_is_trusted():
    assert languages("Hallo", "audio-to-text", properties={"language": "nl"}) == {
        "element": "nl",
        "source": "nl",
    }


def test_the_unpacked_model_answers_as_the_packaged_one_and_heals(tmp_path, monkeypatch):
    monkeypatch.setenv("ENRICHD_MODELS", str(tmp_path))
    load = language_model.identifier.__wrapped__
    packaged = load().rank(SPANISH)
    (weights,) = tmp_path.glob("*/nb_ptc.npy")
    weights.write_bytes(b"cut short")
    assert load().rank(SPANISH) == packaged
    monkeypatch.delattr(language_model.LanguageIdentifier, "from_model_file")
    assert load().rank(SPANISH) == packaged


def test_the_model_loads_without_a_writable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ENRICHD_MODELS", str(tmp_path / "file" / "models"))
    assert language_model.identifier.__wrapped__().classify(SPANISH)[0] == "es"


def outcome_of(worker, text, **config):
    return run_worker(worker, text, dtype="text", config=config).outcome


def mentions(worker, text, **config):
    found = outcome_of(worker, text, **config).mentions
    return [(text[mention.start : mention.end], mention.concept, mention.title) for mention in found]


def test_phone_numbers_are_titled_in_e164_with_offsets_in_code_points():
    text = "😀 Call (202) 555-0142\r\nor +34 912 345 678 by 2024-05-17 about invoice 100234."
    assert mentions(PhoneNumberExtractor, text) == [
        ("(202) 555-0142", "phoneNumber", "+12025550142"),
        ("+34 912 345 678", "phoneNumber", "+34912345678"),
    ]


@pytest.mark.parametrize("separator", [",", ";", "\t", ", "])
def test_numbers_in_neighbouring_cells_stay_apart(separator):
    cells = ["7", "202-555-0142", "202-555-0143", "1234"]
    assert [spelling for spelling, _, _ in mentions(PhoneNumberExtractor, separator.join(cells))] == cells[
        1:3
    ]


def test_the_region_reads_national_numbers():
    assert mentions(PhoneNumberExtractor, "Llama al 912 345 678.", region="es")[0][2] == "+34912345678"
    with pytest.raises(InvalidInput, match="not a country code"):
        mentions(PhoneNumberExtractor, "", region="UK")


def test_two_spellings_of_a_number_are_one_entity():
    text = "202-555-0142 or +1 (202) 555 0142"
    outcome = outcome_of(PhoneNumberExtractor, text)
    assert [entity.title for entity in outcome.entities] == ["+12025550142"]
    assert [mention.entity for mention in outcome.mentions] == [0, 0]
    assert outcome_of(PhoneNumberExtractor, text, resolve=False).entities == []


def test_a_number_after_many_near_misses_is_found():
    assert len(mentions(PhoneNumberExtractor, "1\n" * 66_000 + "Call 202-555-0142")) == 1


def test_missing_phonenumbers_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "phonenumbers", None)
    with pytest.raises(EnrichdError, match="`phones` extra"):
        mentions(PhoneNumberExtractor, "")


def test_the_default_rule_finds_addresses_and_relates_the_original_once():
    text = "😀 Escribe a josé@example.com. Sí, a josé@example.com"
    assert mentions(RegexExtractor, text) == [("josé@example.com", "emailAddress", "josé@example.com")] * 2
    links = outcome_of(RegexExtractor, text).relationships
    assert [(link.start, link.concept, link.end) for link in links] == [("original", "hasEntity", 0)]


def test_groups_make_entities_and_relationships():
    rule = {
        "pattern": r"(?P<who>\pL+) works(?: for (?P<firm>\pL+))?",
        "ignoreCase": True,
        "groups": {"who": "person", "firm": "organization"},
        "relationships": [{"from": "who", "concept": "worksFor", "to": "firm"}],
    }
    outcome = outcome_of(RegexExtractor, "Íñigo WORKS for Acme. Bob works.", rules=[rule], relationship=None)
    entities = [(entity.concept, entity.title) for entity in outcome.entities]
    assert entities == [("person", "Íñigo"), ("organization", "Acme"), ("person", "Bob")]
    assert [(link.start, link.concept, link.end) for link in outcome.relationships] == [(0, "worksFor", 1)]


def test_a_pattern_that_backtracks_elsewhere_ends():
    assert mentions(RegexExtractor, "a" * 100_000 + "!", rules=[{"pattern": "(a+)+$", "concept": "x"}]) == []


def test_empty_matches_make_nothing():
    assert mentions(RegexExtractor, "a 12 b", rules=[{"pattern": r"\d*", "concept": "n"}]) == [
        ("12", "n", "12")
    ]


@pytest.mark.parametrize("worker", [RegexExtractor, PhoneNumberExtractor])
def test_offsets_hold_across_blocks_and_too_many_matches_are_refused(worker, monkeypatch):
    monkeypatch.setattr("enrichd_workers.text.blocks.BLOCK_CHARACTERS", 50)
    text = "ñ😀 ada@example.com or 202-555-0142\r\n" * 20
    found = mentions(worker, text)
    assert len(found) == 20
    assert {spelling for spelling, _, _ in found} in ({"ada@example.com"}, {"202-555-0142"})
    with pytest.raises(Unprocessable, match="maxMatches"):
        mentions(worker, text, maxMatches=19)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"pattern": "(?<=a)b", "concept": "x"}, "not valid .* no lookaround"),
        ({"pattern": "a"}, "makes nothing"),
        ({"pattern": "a", "groups": {"who": "person"}}, "no group named 'who'"),
        (
            {"pattern": "a", "concept": "x", "relationships": [{"from": "p", "concept": "c", "to": "p"}]},
            "not in `groups`",
        ),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(rule, message):
    with pytest.raises(InvalidInput, match=rf"config\.rules\.0: .*{message}"):
        mentions(RegexExtractor, "", rules=[rule])
