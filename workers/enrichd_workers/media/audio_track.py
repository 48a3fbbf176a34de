"""A video's sound as a file of its own, for the audio workers to take further."""

from enrichd import Handles, Work, Worker
from enrichd_workers.media import ffmpeg, formats
from enrichd_workers.media.encoders import AudioConfig, encoded
from enrichd_workers.media.probe import probe


class VideoAudioExtract(Worker):
    handles = Handles(mime_types=["video/*"])
    timeout_seconds = 3600
    Config = AudioConfig

    def prepare(self) -> None:
        ffmpeg.require()

    def execute(self, work: Work) -> None:
        if not (audio := probe(work).audio):
            return
        fitting = (format for format in (formats.MP3, formats.OGG) if audio.codec in format.audio_codecs)
        format = next(fitting, formats.M4A)
        track = encoded(work, format, format.audio_arguments(audio, self.config.audio_kilobits))
        work.derive("audio-track", track, mime_type=format.mime_type, extension=format.extension)
