"""Duration, format, place, time and device of audio and video."""

from typing import Any

from enrichd import Handles, Work, Worker
from enrichd_workers.media import tags
from enrichd_workers.media.probe import measured_duration, probe


class _Metadata(Worker):
    """Has no `prepare`: these run by default, and a machine without ffmpeg must still take other files."""

    def execute(self, work: Work) -> None:
        media = probe(work)
        duration = media.duration or measured_duration(work.local_path())
        found: dict[str, Any] = tags.properties(media.tags)
        found |= {"duration": duration and round(duration, 3), "container": media.container}
        if audio := media.audio:
            found |= {"audioCodec": audio.codec, "sampleRate": audio.sample_rate, "channels": audio.channels}
        if video := media.video:
            found |= {
                "videoCodec": video.codec,
                "width": video.width,
                "height": video.height,
                "rotation": video.rotation,
                "flipped": video.flipped,
                "frameRate": video.frame_rate and round(video.frame_rate, 3),
                "hasAudio": audio is not None,
            }
        for name, value in found.items():
            if value is not None:
                work.set(name, value)


class AudioMetadata(_Metadata):
    """Duration, codec, title and author of audio."""

    handles = Handles(mime_types=["audio/*"])


class VideoMetadata(_Metadata):
    """Duration, size, rotation, place, time and device of a video."""

    handles = Handles(mime_types=["video/*"])
