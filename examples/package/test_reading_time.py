from reading_time import ReadingTime

from enrichd.testing import run_worker


def test_part_of_a_minute_counts_as_one():
    result = run_worker(ReadingTime, "word " * 250, config={"wordsPerMinute": 100}, dtype="text")

    assert result.outcome.properties["source"] == {"readingMinutes": 3}
