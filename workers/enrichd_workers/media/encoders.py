"""Copies that browsers can play. The four workers are presets of one."""

from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from enrichd import Handles, Work, Worker
from enrichd_workers.media import ffmpeg, formats
from enrichd_workers.media.probe import probe


def encoded(work: Work, format: formats.Format, streams: list[str], *, video: bool = False) -> Path:
    file = work.scratch() / f"encoded.{format.extension}"
    output = [*streams, "-abort_on", "empty_output", "-f", *format.muxer.split(), f"file:{file}"]
    ffmpeg.convert(work, output, video=video)
    return file


class AudioConfig(BaseModel):
    audio_kilobits: int = Field(default=128, ge=32, le=320, description="For stereo. Mono gets half.")


class _VideoConfig(AudioConfig):
    size: int = Field(default=1920, ge=16, le=8192, description="The longest side, in pixels.")


class _Encoder(Worker):
    dtype: ClassVar[str]
    format: ClassVar[formats.Format]
    timeout_seconds = 6 * 3600

    def prepare(self) -> None:
        ffmpeg.require()

    def execute(self, work: Work) -> None:
        media, format, config = probe(work), self.format, self.config
        video = media.video if format.video_encoder else None
        streams = format.video_arguments(video, media.container, config.size, config.crf) if video else []
        if media.audio:
            streams += format.audio_arguments(media.audio, config.audio_kilobits)
        if streams:
            file = encoded(work, format, streams, video=video is not None)
            work.derive(
                self.dtype, file, mime_type=format.mime_type, extension=format.extension, preview=True
            )


class _AudioEncoder(_Encoder):
    handles = Handles(mime_types=["audio/*"])
    Config = AudioConfig


class AudioMp4Encoder(_AudioEncoder):
    """An AAC copy of audio, for browsers."""

    dtype, format = "audio-mp4", formats.M4A


class AudioOggEncoder(_AudioEncoder):
    """An Opus copy of audio, for browsers."""

    dtype, format = "audio-ogg", formats.OGG


class VideoMp4Encoder(_Encoder):
    """An upright H.264 copy of a video, for browsers."""

    handles = Handles(mime_types=["video/*"])
    dtype, format = "video-mp4", formats.MP4

    class Config(_VideoConfig):
        crf: int = Field(default=23, ge=1, le=51, description="Lower is better and larger.")


class VideoWebmEncoder(_Encoder):
    """An upright VP9 copy of a video, for browsers."""

    handles = Handles(mime_types=["video/*"])
    dtype, format = "video-webm", formats.WEBM

    class Config(_VideoConfig):
        crf: int = Field(default=33, ge=1, le=63, description="Lower is better and larger.")
