import io
import subprocess
import sys

import pytest
from PIL import Image

from enrichd import Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.media.audio_track import VideoAudioExtract
from enrichd_workers.media.encoders import AudioMp4Encoder, AudioOggEncoder, VideoMp4Encoder, VideoWebmEncoder
from enrichd_workers.media.frames import VideoFrameExtract, VideoPosterFrame
from enrichd_workers.media.metadata import AudioMetadata, VideoMetadata
from support import media
from support.receiver import Receiver


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    tags = "-metadata location=+51.5334-000.1255/ -metadata creation_time=2023-05-09T11:48:30Z"
    device = "-metadata make=Acme -metadata model=Z9"
    return media.video(
        tmp_path_factory.mktemp("clip") / "a.mov", f"-pix_fmt yuv420p {tags} {device}", seconds=3
    )


def size_of(derived):
    return Image.open(io.BytesIO(derived.data)).size


def test_video_metadata(clip):
    found = run_worker(VideoMetadata, clip).properties
    assert found.pop("duration") == pytest.approx(3, abs=0.05)
    assert found.pop("location") == pytest.approx({"lat": 51.5334, "lon": -0.1255}, abs=1e-4)
    assert found == {
        "takenAt": "2023-05-09T11:48:30+00:00",
        "deviceMake": "Acme",
        "deviceModel": "Z9",
        "container": "mov",
        "audioCodec": "aac",
        "sampleRate": 44100,
        "channels": 1,
        "videoCodec": "h264",
        "width": 96,
        "height": 64,
        "rotation": 0,
        "flipped": False,
        "frameRate": 10,
        "hasAudio": True,
    }


def test_cover_art_is_not_video(tmp_path):
    Image.new("RGB", (40, 40)).save(cover := tmp_path / "cover.png")
    song = media.ffmpeg(
        tmp_path / "a.mp3", media.TONE.format(seconds=1), "-i", cover, "-map 0 -map 1 -metadata title=Añejo"
    )
    found = run_worker(AudioMetadata, song).properties
    assert (found["title"], found["audioCodec"], "width" in found) == ("Añejo", "mp3", False)
    assert "video" not in media.inspect(
        media.saved(run_worker(AudioMp4Encoder, song).only("audio-mp4"), tmp_path)
    )


def test_ogg_keeps_its_tags_on_the_stream(tmp_path):
    song = media.tone(tmp_path / "a.ogg", "-metadata ARTIST=Ann")
    assert run_worker(AudioMetadata, song).properties["author"] == "Ann"


def test_a_browsers_recording_has_no_duration_in_its_header(tmp_path):
    recording = media.video(tmp_path / "a.webm", "-pix_fmt yuv420p -c:v libvpx -live 1", seconds=2)
    assert "duration" not in media.inspect(recording)["format"]
    assert run_worker(VideoMetadata, recording).properties["duration"] == pytest.approx(2, abs=0.1)
    assert size_of(run_worker(VideoPosterFrame, recording).only("poster")) == (96, 64)


@pytest.mark.parametrize(
    ("matrix", "rotation", "flipped", "corners"),
    [
        ((0, 1, -1, 0), 90, False, "bgbr"),
        ((-1, 0, 0, -1), 180, False, "bbrg"),
        ((0, -1, 1, 0), 270, False, "rbgb"),
        ((-1, 0, 0, 1), 0, True, "rgbb"),
        ((0, 1, 1, 0), 270, True, "gbrb"),
    ],
)
def test_a_turned_video_is_reported_and_shown_upright(tmp_path, matrix, rotation, flipped, corners):
    clip = media.turned(media.video(tmp_path / "a.mp4", sound=False), *matrix)
    found = run_worker(VideoMetadata, clip).properties
    assert (found["width"], found["rotation"], found["flipped"]) == (96, rotation, flipped)
    poster = run_worker(VideoPosterFrame, clip).only("poster")
    assert (media.corners(poster.data), size_of(poster)) == (
        corners,
        (64, 96) if rotation % 180 else (96, 64),
    )


HDR = "-color_trc arib-std-b67 -color_primaries bt2020 -colorspace bt2020nc"
AWKWARD = {
    "rotated": (lambda file: media.turned(media.video(file), 0, 1, -1, 0), (64, 96), "bgbr"),
    "silent, odd-sized": (
        lambda file: media.video(file, "-vf scale=97:65,setsar=1 -pix_fmt yuv444p", sound=False),
        (96, 64),
        "grbb",
    ),
    "10-bit HDR": (lambda file: media.video(file, f"-pix_fmt yuv420p10le {HDR}"), (96, 64), "grbb"),
    "HDR with half its tags": (
        lambda file: media.video(file, "-pix_fmt yuv420p10le -color_trc smpte2084"),
        (96, 64),
        "grbb",
    ),
    "anamorphic, interlaced, surround": (
        lambda file: media.video(
            file, "-vf setsar=2 -flags +ilme+ildct -c:v libx264 -pix_fmt yuv420p -c:a ac3 -ac 6 -f mpegts"
        ),
        (192, 64),
        "grbb",
    ),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_videos_come_out_upright_and_playable(tmp_path, kind):
    make, size, corners = AWKWARD[kind]
    clip = make(tmp_path / "a.mp4")
    for worker, codecs in ((VideoMp4Encoder, ("h264", "aac")), (VideoWebmEncoder, ("vp9", "opus"))):
        encoding = run_worker(worker, clip).only(worker.dtype)
        streams = media.inspect(file := media.saved(encoding, tmp_path))
        video = streams["video"]
        assert encoding.preview
        assert (video["codec_name"], video["pix_fmt"]) == (codecs[0], "yuv420p")
        assert (video["width"], video["height"]) == size
        assert not any(note.get("rotation") for note in video.get("side_data_list", []))
        assert video.get("color_transfer") not in ("arib-std-b67", "smpte2084")
        assert streams.get("audio", {}).get("codec_name") == (None if "silent" in kind else codecs[1])
        assert media.corners(media.stored_frame(file)) == corners


def packets(file, kind):
    command = ["ffmpeg", "-v", "error", "-i", file, "-map", f"0:{kind}", "-c", "copy", "-f", "md5", "-"]
    return subprocess.check_output(command)


def test_codecs_that_fit_are_copied_without_the_location(clip, tmp_path):
    encoding = run_worker(VideoMp4Encoder, clip).only("video-mp4")
    assert packets(media.saved(encoding, tmp_path), "v") == packets(clip, "v")
    assert encoding.data.index(b"moov") < encoding.data.index(b"mdat")
    assert not {"location", "deviceMake"} & set(run_worker(VideoMetadata, encoding.data).properties)


@pytest.mark.parametrize("name", ["a.avi", "a.h264"])
def test_a_stream_without_timestamps_keeps_its_length_and_its_order(tmp_path, name):
    clip = media.video(tmp_path / name, "-c:v libx264 -pix_fmt yuv420p", seconds=2, sound=False)
    assert run_worker(VideoMetadata, clip).properties["duration"] == pytest.approx(2, abs=0.1)
    file = media.saved(run_worker(VideoMp4Encoder, clip).only("video-mp4"), tmp_path)
    command = ["ffprobe", "-v", "error", "-of", "default=nw=1:nk=1", "-show_entries", "frame=pts", file]
    times = list(map(int, subprocess.check_output(command).split()))
    assert times == sorted(times) and len(set(times)) >= 20


def test_a_large_video_is_shrunk_and_a_rerun_gives_the_same_bytes(clip, tmp_path):
    first, second = (run_worker(VideoWebmEncoder, clip, config={"size": 48}).only("video-webm") for _ in "12")
    assert first.data == second.data
    assert media.inspect(media.saved(first, tmp_path))["video"]["height"] == 32


@pytest.mark.parametrize(("worker", "codec"), [(AudioMp4Encoder, "aac"), (AudioOggEncoder, "opus")])
def test_audio_encoders_take_any_rate_and_layout(tmp_path, worker, codec):
    encoding = run_worker(worker, media.tone(tmp_path / "a.wav", "-ar 11025 -ac 6")).only(worker.dtype)
    streams = media.inspect(media.saved(encoding, tmp_path))
    assert (encoding.preview, streams["audio"]["codec_name"]) == (True, codec)
    assert float(streams["format"]["duration"]) == pytest.approx(1, abs=0.1)


def test_the_audio_track_is_copied_and_feeds_the_pipeline(clip, tmp_path):
    track = run_worker(VideoAudioExtract, clip).only("audio-track")
    assert (track.mime_type, track.preview) == ("audio/mp4", False)
    assert packets(media.saved(track, tmp_path), "a") == packets(clip, "a")
    assert run_worker(VideoAudioExtract, media.video(tmp_path / "mute.mp4", sound=False)).derived == []


@pytest.mark.parametrize(
    ("config", "times"),
    [
        ({}, [0, 1, 2]),
        ({"framesPerSecond": 0.4}, [0, 2.5]),
        ({"everyFrame": True}, [tenth / 10 for tenth in range(30)]),
    ],
)
def test_frames_carry_their_times(clip, config, times):
    frames = run_worker(VideoFrameExtract, clip, config=config).derived
    assert [frame.properties["time"] for frame in frames] == times
    assert not any(frame.preview for frame in frames)


def test_too_many_frames_are_refused(clip):
    with pytest.raises(Unprocessable, match=r"raise config\.maxFrames"):
        run_worker(VideoFrameExtract, clip, config={"everyFrame": True, "maxFrames": 29})


def test_the_poster_comes_from_a_third_of_the_way(tmp_path):
    fading = media.video(tmp_path / "a.mp4", "-vf negate=enable='lt(t,0.9)'", seconds=3, sound=False)
    poster = run_worker(VideoPosterFrame, fading).only("poster")
    assert (poster.preview, poster.properties, media.corners(poster.data)) == (True, {"time": 1}, "grbb")


def test_a_poster_is_found_when_the_sound_outlasts_the_picture(tmp_path):
    card = media.CARD.format(size="96x64", rate=10, seconds=0.2)
    clip = media.ffmpeg(tmp_path / "a.mp4", card, media.TONE.format(seconds=4))
    assert run_worker(VideoPosterFrame, clip).only("poster").properties == {"time": 0}


def test_the_playable_start_of_a_cut_file_is_kept_and_marked(tmp_path):
    whole = media.video(tmp_path / "a.mp4", "-pix_fmt yuv420p -movflags +faststart", seconds=6).read_bytes()
    result = run_worker(VideoFrameExtract, whole[: len(whole) // 2])
    assert result.properties == {"truncated": True}
    assert 1 <= len(result.derived) < 6


@pytest.fixture(scope="module")
def bad_files(tmp_path_factory, clip):
    folder = tmp_path_factory.mktemp("bad")
    key = "00112233445566778899aabbccddeeff"
    cipher = f"-encryption_scheme cenc-aes-ctr -encryption_key {key} -encryption_kid {key}"
    # One PNG frame of 144 million pixels, which packs into a few kilobytes.
    Image.new("1", (12000, 12000)).save(folder / "bomb.png")
    bomb = media.ffmpeg(folder / "bomb.mov", "-i", folder / "bomb.png", "-c copy")
    other = media.video(folder / "other.ts")
    return {
        "empty": (b"", "is empty"),
        "truncated": (clip.read_bytes()[:3000], "cut short"),
        "misnamed": (b"Dear Ann, this is a letter.\n" * 50, "not audio or video"),
        "encrypted": (media.ffmpeg(folder / "drm.mp4", "-i", clip, "-c copy", cipher), "encrypted"),
        "pixel bomb": (bomb, "67,108,864 pixels"),
        "HLS playlist": (playlist(other), "playlist|not audio or video"),
        "concat script": (b"ffconcat version 1.0\nfile content\n", "playlist"),
    }


def playlist(target):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n".encode()


@pytest.mark.parametrize(
    "kind", ["empty", "truncated", "misnamed", "encrypted", "pixel bomb", "HLS playlist", "concat script"]
)
@pytest.mark.parametrize("worker", [AudioMetadata, VideoPosterFrame, VideoMp4Encoder])
def test_a_bad_file_fails_with_a_plain_reason(bad_files, worker, kind):
    content, reason = bad_files[kind]
    with pytest.raises(Unprocessable, match=reason) as failure:
        run_worker(worker, content, name="holiday.mp4")
    assert "/" not in str(failure.value)


def test_a_playlists_url_is_not_fetched():
    with Receiver() as server:
        with pytest.raises(Unprocessable):
            run_worker(VideoMp4Encoder, playlist(f"{server.url}/a.ts"), name="a.m3u8")
        assert server.requests == []


def test_a_pixel_bomb_is_refused_before_it_is_decoded(bad_files):
    script = (
        "import sys, pathlib, resource, contextlib, enrichd, enrichd.testing, enrichd_workers.media.frames as frames\n"
        "with contextlib.suppress(enrichd.Unprocessable):\n"
        "    enrichd.testing.run_worker(frames.VideoFrameExtract, pathlib.Path(sys.argv[1]))\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script, bad_files["pixel bomb"][0]]))
    assert 0 < kilobytes < 150_000


def test_without_ffmpeg_default_workers_start_and_each_file_names_the_remedy(clip, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    for kind in (AudioMetadata, VideoMetadata, VideoPosterFrame):
        kind().prepare()
        with pytest.raises(Unprocessable, match="apt install ffmpeg"):
            run_worker(kind, clip)
    with pytest.raises(Unprocessable, match="apt install ffmpeg"):
        VideoMp4Encoder().prepare()
