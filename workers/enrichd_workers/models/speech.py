"""Transcribes speech with Whisper."""

from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from enrichd import Handles, InvalidInput, Unprocessable, Work, Worker, available_cpus
from enrichd_workers.media import ffmpeg
from enrichd_workers.media.probe import probe
from enrichd_workers.models import cache, languages

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

RATE = 16_000
_PART_SECONDS = 300
_PAUSE_SEARCH_SECONDS = 20
_PAUSE_SAMPLES = RATE // 4


class AudioToText(Worker):
    handles = Handles(mime_types=["audio/*"])
    timeout_seconds = 12 * 3600

    class Config(BaseModel):
        model: str = Field(
            default=cache.DEFAULTS["audio-to-text"], description="A Whisper's hub name or folder."
        )
        language: str | None = Field(default=None, description="For files with no `language` property.")
        beam_size: int = Field(default=5, ge=1, le=10, description="1 is faster, and makes more mistakes.")

    def prepare(self) -> None:
        ffmpeg.require()
        folder = cache.obtain(self.config.model, "whisper").folder

        from faster_whisper import WhisperModel

        self.whisper = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=available_cpus())
        self.whisper.encode = _Encoder(self.whisper.encode)
        if self.config.language and not self._known(self.config.language):
            raise InvalidInput("config.language: The model does not know it. Use a code such as 'es'.")

    def execute(self, work: Work) -> None:
        if not (audio := probe(work).audio):
            return
        language, lines = self._stated_language(work), list[str]()
        samples = ["-map", f"0:{audio.index}", "-ac", "1", "-ar", str(RATE), "-f", "s16le", "-"]
        with ffmpeg.running(
            "ffmpeg", [*ffmpeg.pixel_limit(), *ffmpeg.reading(work.local_path()), *samples], work
        ) as pcm:
            for part in parts(pcm):
                if not (voice := _voice(part)).size:  # Whisper invents words for silence and noise.
                    continue
                spoken = language or self._detected(voice)
                # Without sampling, the same sound always gives the same text, so a rerun changes nothing.
                segments, _ = self.whisper.transcribe(
                    voice,
                    spoken,
                    beam_size=self.config.beam_size,
                    temperature=0,
                    condition_on_previous_text=False,
                )
                if said := [text for segment in segments if (text := segment.text.strip())]:
                    language, lines = spoken, lines + said
        if lines:
            work.derive("audio-to-text", " ".join(lines), properties={"language": language})

    def _stated_language(self, work: Work) -> str | None:
        element = work.element
        stated = element.properties.get("language")
        if not stated and element.derived and element.derived.dtype == "audio-track" and work.source:
            stated = work.source.properties.get("language")
        if stated and not self._known(stated):
            raise Unprocessable(
                "The model does not know the language in the file's `language` property. "
                "Use a code such as 'es', or remove the property to have the language detected."
            )
        return self._known(stated or self.config.language)

    def _detected(self, voice: "NDArray[np.float32]") -> str:
        from faster_whisper.audio import pad_or_trim

        if len(known := self.whisper.supported_languages) == 1:
            return str(known[0])
        window = pad_or_trim(self.whisper.feature_extractor(voice)[:, :-1])  # As `transcribe` will cut it.
        token, _ = self.whisper.model.detect_language(self.whisper.encode.ahead(window))[0][0]
        return str(token).strip("<|>")

    def _known(self, language: object) -> str | None:
        code = languages.code_of(language) or str(language)
        return code if code in self.whisper.supported_languages else None


def parts(pcm: IO[bytes], seconds: int = _PART_SECONDS) -> "Iterator[NDArray[np.float32]]":
    """Reads 16-bit samples a few minutes at a time, and cuts at the quietest moment near each part's end."""
    import numpy as np

    rest = np.empty(0, np.float32)
    while data := pcm.read(2 * seconds * RATE):
        samples = np.concatenate([rest, np.frombuffer(data, "<i2") / np.float32(32768)])
        cut = len(samples)
        if len(data) == 2 * seconds * RATE:
            moments = np.abs(samples[-_PAUSE_SEARCH_SECONDS * RATE :]).reshape(-1, _PAUSE_SAMPLES).sum(axis=1)
            cut -= (len(moments) - int(moments.argmin())) * _PAUSE_SAMPLES - _PAUSE_SAMPLES // 2
        yield samples[:cut]
        rest = samples[cut:]
    if rest.size:
        yield rest


class _Encoder:
    """Detecting a language and transcribing both start by encoding the first 30 seconds, which is most of
    their time. This stands in for the model's `encode`, and lets the second reuse the work of the first."""

    def __init__(self, encode: Callable[[Any], Any]) -> None:
        self._encode = encode
        self._ready: dict[bytes, Any] = {}

    def ahead(self, features: Any) -> Any:
        self._ready = {features.tobytes(): (encoded := self._encode(features))}
        return encoded

    def __call__(self, features: Any) -> Any:
        encoded = self._ready.pop(features.tobytes(), None)
        return self._encode(features) if encoded is None else encoded


def _voice(samples: "NDArray[np.float32]") -> "NDArray[np.float32]":
    """Whisper's own `vad_filter` would still spend a pass of the model on the language of a silence."""
    import numpy as np
    from faster_whisper.vad import get_speech_timestamps

    spans = get_speech_timestamps(samples) if samples.any() else []
    return np.concatenate([samples[:0], *(samples[span["start"] : span["end"]] for span in spans)])
