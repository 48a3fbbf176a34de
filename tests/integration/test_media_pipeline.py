from collections import Counter

import pytest
from PIL import Image, ImageDraw, ImageFont

from enrichd.testing import Pipeline
from enrichd_workers import BUILT_IN
from support import media
from support.corpus import CORPUS, expectations, needs_corpus

MEDIA_WORKERS = [name for name, home in BUILT_IN.items() if ".media." in home]


def test_one_video_yields_everything_once_and_a_bad_one_fails_alone(tmp_path):
    slide = Image.new("RGB", (480, 160), "white")
    ImageDraw.Draw(slide).text((30, 50), "Quarterly results", "black", ImageFont.load_default(48))
    slide.save(tmp_path / "slide.png")
    talk = media.ffmpeg(
        tmp_path / "talk.mp4",
        "-loop 1 -r 5 -t 2 -i",
        tmp_path / "slide.png",
        media.TONE.format(seconds=2),
        "-pix_fmt yuv420p",
    )
    with Pipeline("mime-type", "image-ocr", *MEDIA_WORKERS) as pipeline:
        pipeline.put("/cut.mp4", talk.read_bytes()[:2000])
        pipeline.put("/talk.mp4", talk)
        pipeline.settle(seconds=240)

        video = pipeline.element("/talk.mp4")
        assert (video.properties["width"], video.properties["hasAudio"]) == (480, True)
        made = {file.oid: file for file in pipeline.derived("/talk.mp4")}
        dtype_of = {video.oid: "video"} | {oid: file.derived.dtype for oid, file in made.items()}
        assert Counter((dtype_of[file.derived.oid], file.derived.dtype) for file in made.values()) == {
            ("video", "poster"): 1,
            ("video", "frame"): 2,
            ("frame", "ocr"): 2,
            ("video", "video-mp4"): 1,
            ("video", "video-webm"): 1,
            ("video", "audio-track"): 1,
            ("audio-track", "audio-mp4"): 1,
            ("audio-track", "audio-ogg"): 1,
        }
        assert sorted(frame.properties["time"] for frame in pipeline.derived("/talk.mp4", "frame")) == [0, 1]
        (track,) = pipeline.derived("/talk.mp4", "audio-track")
        assert track.properties["duration"] == pytest.approx(2, abs=0.1)
        assert [hit.path for hit in pipeline.search("quarterly")] == ["/talk.mp4"]
        assert {(task.path, task.attempts, "cut short" in task.error) for task in pipeline.failures()} == {
            ("/cut.mp4", 1, True)
        }


@pytest.mark.timeout(900)  # The first run downloads the model.
def test_a_video_is_found_by_what_is_said_in_it(tmp_path):
    voice = media.speech(tmp_path / "voice.wav", "Please call me tomorrow morning.")
    clip = media.ffmpeg(
        tmp_path / "clip.mp4", media.CARD.format(size="96x64", rate=5, seconds=3), "-i", voice
    )
    speech = ("audio-to-text", {"model": "openai/whisper-base"})
    with Pipeline("video-audio-extract", speech) as pipeline:
        pipeline.put("/clip.mp4", clip)
        pipeline.settle(seconds=600)
        assert [hit.path for hit in pipeline.search("tomorrow")] == ["/clip.mp4"]


@needs_corpus
@pytest.mark.timeout(900)
def test_the_sample_recordings_are_found_by_their_words():
    clips = [entry for entry in expectations() if entry.get("needs") == "speech"]
    other_words = {"audio/markitdown-test.m4a": ["five"], "video/ko-KR_(Annyeonghaseyo).mp4": ["안녕하세요"]}
    with Pipeline("mime-type", "video-audio-extract", "audio-to-text") as pipeline:
        for clip in clips:
            pipeline.put(f"/{clip['path']}", CORPUS / clip["path"])
        pipeline.settle(seconds=800)
        assert len(clips) == 8
        for clip in clips:
            (transcript,) = pipeline.derived(f"/{clip['path']}", "audio-to-text")
            assert transcript.properties["language"] == clip["language"]
            for word in clip.get("contains") or other_words[clip["path"]]:
                assert f"/{clip['path']}" in [hit.path for hit in pipeline.search(word)], word
