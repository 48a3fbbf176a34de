"""The formats that enrichd writes, and the ffmpeg arguments that bring a file's streams into one."""

from dataclasses import dataclass

from enrichd_workers.media import picture
from enrichd_workers.media.probe import Audio, Video

# These do not say when to show each frame, so a copy would play them out of order.
_UNTIMED = ("avi", "h264")


@dataclass(frozen=True)
class Format:
    """A stream whose codec is among `audio_codecs` or `video_codecs` is copied, which is far cheaper."""

    mime_type: str
    extension: str
    muxer: str
    audio_codecs: tuple[str, ...]
    audio_encoder: str
    video_codecs: tuple[str, ...] = ()
    video_encoder: str = ""

    def audio_arguments(self, audio: Audio, kilobits: int) -> list[str]:
        chosen = ["-map", f"0:{audio.index}"]
        if audio.codec in self.audio_codecs:
            return [*chosen, "-c:a", "copy"]
        # Stereo at 48 kHz suits every encoder here; some refuse a surround layout or an unusual rate.
        channels = min(audio.channels, 2)
        shape = ["-ac", str(channels), "-ar", "48000", "-b:a", f"{kilobits * channels // 2}k"]
        return [*chosen, "-c:a", self.audio_encoder, *shape]

    def video_arguments(self, video: Video, container: str, longest: int, crf: int) -> list[str]:
        chosen = ["-map", f"0:{video.index}"]
        if (
            video.codec in self.video_codecs
            and container not in _UNTIMED
            and picture.is_plain(video, longest)
        ):
            return [*chosen, "-c:v", "copy"]
        # A constant rate would fill a screen recording's pauses with copies of one frame.
        encoder = ["-c:v", *self.video_encoder.split(), "-crf", str(crf), "-fps_mode", "vfr"]
        return [*chosen, "-vf", picture.filters(video, longest), *encoder]


_INDEX_FIRST = "-movflags +faststart"  # So that playing starts before the download ends.

M4A = Format("audio/mp4", "m4a", f"ipod {_INDEX_FIRST}", ("aac",), "aac")
MP3 = Format("audio/mpeg", "mp3", "mp3", ("mp3",), "libmp3lame")
OGG = Format("audio/ogg", "ogg", "ogg", ("opus", "vorbis"), "libopus")
MP4 = Format(
    "video/mp4", "mp4", f"mp4 {_INDEX_FIRST}", ("aac",), "aac", ("h264",), "libx264 -preset veryfast"
)
WEBM = Format(
    "video/webm",
    "webm",
    "webm",
    ("opus", "vorbis"),
    "libopus",
    ("vp8", "vp9"),
    "libvpx-vp9 -deadline realtime -cpu-used 8 -row-mt 1 -b:v 0",
)
