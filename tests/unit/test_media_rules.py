import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enrichd import Worker
from enrichd.testing import run_worker
from enrichd_workers.media import picture, tags
from enrichd_workers.media.probe import Video
from enrichd_workers.models.passages import cut, passages

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+51.5334-000.1255+026.756/", (51.5334, -0.1255)),
        ("-33.8688+151.2093/", (-33.8688, 151.2093)),
        ("+40.6800-74.5000/", (40.68, -74.5)),
        ("+4030-07430/", (40.5, -74.5)),
        ("+403036.0-0743036.0CRSWGS_84/", (40.51, -74.51)),
        ("+00.0000+000.0000/", None),
        ("+91.0+010.0/", None),
        ("London", None),
    ],
)
def test_location(text, expected):
    assert tags.location(text) == (expected and {"lat": expected[0], "lon": expected[1]})


@quick
@given(st.text("+-0123456789./"))
def test_any_location_is_on_earth(text):
    place = tags.location(text)
    assert place is None or (abs(place["lat"]) <= 90 and abs(place["lon"]) <= 180)


def test_the_local_time_beats_the_export_time_and_an_unset_clock_is_no_time():
    both = {
        "com.apple.quicktime.creationdate": "2023-05-09T12:41:46+0100",
        "creation_time": "2024-01-01T00:00:00Z",
    }
    assert tags.properties(both)["takenAt"] == "2023-05-09T12:41:46+01:00"
    assert tags.moment("1904-01-01T00:00:00Z") is tags.moment("yesterday") is None


@quick
@given(st.integers(2, 8192), st.integers(2, 8192), st.sampled_from([0, 90, 180, 270]), st.integers(16, 4000))
def test_a_shown_size_is_even_and_fits_and_is_never_larger(width, height, rotation, longest):
    shown = picture.shown_size(Video(0, "h264", width, height, rotation=rotation), longest)
    for side, stored in zip(shown, (height, width) if rotation % 180 else (width, height), strict=True):
        assert side % 2 == 0 and 2 <= side <= min(stored, longest)


@quick
@given(st.text("ab .\r\n😀é。", max_size=200), st.integers(1, 40))
def test_passages_are_short_and_join_to_the_text(text, longest):
    class Splitter(Worker):
        def execute(self, work):
            work.set("pieces", list(passages(work, longest)))

    pieces = run_worker(Splitter, text).properties["pieces"]
    assert "".join(pieces) == text
    assert all(0 < len(piece) <= longest for piece in pieces)


def test_a_cut_prefers_a_sentences_end_to_a_title():
    text = "It rained all day. We met Dr. Raman at noon and left."
    assert text[: cut(text, 45)] == "It rained all day. "
