"""Names the language of each text, and of the file that the text came from."""

from collections import Counter
from typing import BinaryIO

from pydantic import BaseModel, Field

from enrichd import Handles, Work, Worker

_WINDOWS, _WINDOW_BYTES = 4, 512
_FEWEST_LETTERS = 4

# The model's labels without an ISO 639-1 code of their own, where a wider language has one.
_WIDER = {
    "ary": "ar",
    "arz": "ar",
    "ext": "es",
    "fuv": "ff",
    "gug": "gn",
    "kik": "ki",
    "ltg": "lv",
    "pcm": "en",
    "sdh": "ku",
    "uzs": "uz",
    "wuu": "zh",
    "yue": "zh",
}


class Language(Worker):
    handles = Handles(mime_types=["text/plain"], origin="Derived")

    class Config(BaseModel):
        min_confidence: float = Field(default=0.5, ge=0, le=1, description="Below it, nothing is written.")

    def execute(self, work: Work) -> None:
        element = work.element
        dtype = element.derived.dtype if element.derived else ""
        is_translation, is_transcript = dtype.startswith("to-"), dtype == "audio-to-text"
        # A translator and a speech model know the language better than a few words can show it.
        language = element.properties.get("language") if is_translation or is_transcript else None
        if not (language := language or self._detected(work)):
            return
        work.set("language", language)
        # Neither a translation nor an attachment says what language its source is in.
        if dtype and not is_translation and not dtype.startswith("attachment"):
            work.set("language", language, on="source")
        if is_transcript and (work.original.mime_type or "").startswith("video/"):
            work.set("language", language, on="original")

    def _detected(self, work: Work) -> str | None:
        with work.open() as stream:
            return language_of(sample(stream, work.element.size or 0), self.config.min_confidence)


def language_of(text: str, min_confidence: float = 0.5) -> str | None:
    """The ISO 639-1 code of a `sample`'s language; None when unsure."""
    if sum(map(str.isalpha, text)) < _FEWEST_LETTERS:
        return None
    from enrichd_workers.text.language_model import identifier

    chances: Counter[str] = Counter()
    for label, chance in identifier().rank(text)[:8]:
        chances[_WIDER.get(label, label)] += chance
    language, chance = chances.most_common(1)[0]
    return language if len(language) == 2 and chance >= min_confidence else None


def sample(stream: BinaryIO, size: int) -> str:
    """Windows from all through the text, so that a foreign preface does not decide."""
    if size <= _WINDOWS * _WINDOW_BYTES:
        return stream.read().decode(errors="ignore")
    windows = []
    for number in range(_WINDOWS):
        stream.seek(size * (2 * number + 1) // (2 * _WINDOWS) - _WINDOW_BYTES // 2)
        windows.append(stream.read(_WINDOW_BYTES).decode(errors="ignore"))
    return " ".join(windows)
