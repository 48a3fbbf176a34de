from hypothesis import given, settings
from hypothesis import strategies as st

from enrichd.catalog import terms

seeded = settings(derandomize=True, database=None, max_examples=300, deadline=None)
TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=80)


@seeded
@given(TEXT, TEXT, TEXT)
def test_any_text_is_found_and_marked_where_it_stands(before, middle, after):
    text = terms.normalised(f"{before} {middle} {after}")
    for phrase in terms.phrases(terms.normalised(middle))[:1] if len(middle) < 30 else ():
        assert f" {phrase} " in f" {' '.join(terms.fold(text).split())} "
        snippet, spans = terms.snippet(text, [phrase])
        assert " ".join(terms.fold(snippet[slice(*spans[0])]).split()).count(phrase) >= 1


@seeded
@given(TEXT)
def test_a_folded_query_holds_nothing_that_an_index_reads_as_syntax(query):
    for phrase in terms.phrases(query[:30]):
        assert all(character == " " or character.isalnum() or not character.isascii() for character in phrase)


@settings(seeded, max_examples=30)
@given(st.integers(1, 400), st.integers(0, 30_000))
def test_passages_are_bounded_and_leave_nothing_out(word_length, length):
    text = "".join(
        " " if index % word_length == 0 else chr(0x4E00 + index % 20_000) for index in range(length)
    )
    pieces = list(terms.passages(text))
    assert max(map(len, pieces)) <= 4300
    assert all(any(text[start : start + 150] in piece for piece in pieces) for start in range(0, length, 97))
