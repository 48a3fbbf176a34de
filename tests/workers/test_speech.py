import io
import tracemalloc

import numpy as np
import pytest

from enrichd import Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.models.speech import RATE, AudioToText, parts
from support import media
from support.models import prepared


@pytest.fixture(scope="module")
def worker():
    """The smallest Whisper that follows a synthetic voice. The examples and the corpus run the default one."""
    return prepared(AudioToText, loading={"model": "openai/whisper-base"})


@pytest.fixture(scope="module")
def greeting(tmp_path_factory):
    return media.speech(tmp_path_factory.mktemp("speech") / "a.mp3", "Good morning. Please call me tomorrow.")


def test_the_language_is_detected_with_one_pass_of_the_encoder(worker, greeting, monkeypatch):
    passes = []
    monkeypatch.setattr("faster_whisper.transcribe.get_ctranslate2_storage", counting(passes))
    transcript = run_worker(worker, greeting).only("audio-to-text")
    assert "tomorrow" in transcript.text.lower()
    assert (transcript.mime_type, transcript.properties, len(passes)) == ("text/plain", {"language": "en"}, 1)


def counting(calls):
    from faster_whisper.transcribe import get_ctranslate2_storage

    return lambda features: calls.append(1) or get_ctranslate2_storage(features)


def test_a_stated_language_is_used(worker, greeting):
    result = run_worker(worker, greeting, dtype="audio-track", original_properties={"language": "de-AT"})
    assert result.only("audio-to-text").properties == {"language": "de"}


def test_an_unknown_language_is_refused(worker, greeting):
    with pytest.raises(Unprocessable, match="does not know the language"):
        run_worker(worker, greeting, properties={"language": "Klingon"})


@pytest.mark.parametrize("sound", ["anullsrc", "anoisesrc=amplitude=0.1:seed=1", "sine"])
def test_silence_and_noise_give_no_text(worker, tmp_path, sound):
    assert run_worker(worker, media.ffmpeg(tmp_path / "a.wav", f"-f lavfi -i {sound} -t 4")).derived == []


def test_words_at_the_end_of_an_hour_are_found_in_bounded_memory(worker, greeting, tmp_path):
    hour = media.ffmpeg(
        tmp_path / "a.flac", "-i", greeting, "-af aresample=16000,adelay=3600s -compression_level 0"
    )
    tracemalloc.start()
    try:
        text = run_worker(worker, hour, properties={"language": "en"}).only("audio-to-text").text
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "tomorrow" in text.lower()
    assert peak < 3600 * RATE * 4 * 2 / 3, "as much as two thirds of the samples were held at once"


@pytest.mark.parametrize("seconds", [0.001, 29.9, 30, 60, 75.5])
def test_parts_lose_nothing_and_end_in_pauses(seconds):
    samples = np.random.default_rng(1).integers(1000, 9000, int(seconds * RATE), dtype=np.int16)
    for pause in (17, 44):
        samples[pause * RATE : (pause + 1) * RATE] = 0
    found = list(parts(io.BytesIO(samples.tobytes()), seconds=30))
    assert np.array_equal(np.concatenate(found) * 32768, samples)
    assert all(part[-1] == 0 for part in found[:-1])
