"""Each model worker beside its bare library call, and with --accuracy each model's scores, CPU time and memory.

Scoring speech and pictures needs the sample files: name their folder in ENRICHD_CORPUS.
"""

import argparse
import io
import json
import os
import re
import resource
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from benchmarks import model_samples as samples
from benchmarks.media_workers import HEADER, made, prepared, row
from enrichd import Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.images.loading import opened, upright
from enrichd_workers.models.passages import cut

CORPUS = Path(os.environ.get("ENRICHD_CORPUS") or Path(__file__).parents[2] / "shared" / "corpus")
_MARKUP = re.compile(r"\[(.):([^\]]+)\]")


def speed_rows(folder: Path, quick: bool) -> Iterator[str]:
    """The models are loaded before the clock starts, as they are once in each worker process."""
    Image.effect_mandelbrot((640, 480), (-2, -1, 1, 1), 50).convert("RGB").save(folder / "Fractal.jpg")
    speech, names, translator = map(prepared, ("audio-to-text", "entity-extractor", "translate"))
    lookers = {
        "image-tags": prepared("image-tags"),
        "image-match": prepared("image-match", references=folder),
    }
    text, photo = folder / "text.txt", folder / "photo.jpg"
    for count, size in [(1, (640, 480))] if quick else [(1, (640, 480)), (5, (4000, 3000))]:
        repeats = 1 if quick else 9
        subprocess.run(["espeak-ng", "-w", folder / "voice.wav", ". ".join(_english()[:count])], check=True)
        voice = made(folder / "voice.mp3", f"-i {folder / 'voice.wav'}")
        label, stated = f"{count} spoken sentence(s)", {"properties": {"language": "en"}}
        yield row("audio-to-text", label, speech, voice, _hearing(speech, voice), min(repeats, 2), **stated)

        text.write_text(" ".join([_MARKUP.sub(r"\2", line) for line in samples.NAMES][: count**2] * count))
        yield row("entity-extractor", _length(text), names, text, _encoding(names, text), repeats)

        text.write_text(
            " ".join([spanish for spanish, _ in samples.SPANISH_AND_ENGLISH][: count**2] * count**2)
        )
        bare = _program(["apertium", "-u", "spa-eng", text])
        yield row("translate", _length(text), translator, text, bare, repeats, properties={"language": "es"})

        Image.open(folder / "Fractal.jpg").resize(size).save(photo)
        for name, worker in lookers.items():
            yield row(name, "{}x{} JPEG".format(*size), worker, photo, _looking(worker, photo), repeats * 2)


def _english() -> list[str]:
    return [english for _, english in samples.SPANISH_AND_ENGLISH]


def _length(file: Path) -> str:
    return f"{len(file.read_text()):,} characters"


def _program(command: list[Any]) -> Callable[[], object]:
    return lambda: subprocess.run(command, check=True, capture_output=True)


def _hearing(worker: Any, file: Path) -> Callable[[], object]:
    decode = _program(["ffmpeg", "-nostdin", "-i", file, "-ac", "1", "-ar", "16000", "-f", "f32le", "-"])
    options = {"vad_filter": True, "temperature": 0, "condition_on_previous_text": False}
    return lambda: list(
        worker.whisper.transcribe(np.frombuffer(decode().stdout, np.float32), "en", **options)[0]
    )


def _encoding(worker: Any, file: Path) -> Callable[[], object]:
    text, pieces = file.read_text(), []
    while text:
        pieces.append(text[: (end := cut(text, 600))])
        text = text[end:]
    return lambda: [worker.encoder.forward_batch([worker.tokenizer.encode(piece).ids]) for piece in pieces]


def _looking(worker: Any, file: Path) -> Callable[[], object]:
    def look() -> object:
        (picture := Image.open(file)).draft(None, (224, 224))
        pixels = (np.asarray(ImageOps.fit(picture, (224, 224)), np.float32) - 115) / 58
        return worker.network.session.run(None, {"picture": pixels.transpose(2, 0, 1)[None]})

    return look


def speech_score(model: str) -> tuple[str, int]:
    worker, errors, words, languages = prepared("audio-to-text", model=model), 0, 0, 0
    entries = map(json.loads, (CORPUS / "expected.jsonl").read_text().splitlines())
    clips = [entry for entry in entries if entry.get("needs") == "speech"]
    for clip in clips:
        heard = run_worker(worker, CORPUS / clip["path"]).only("audio-to-text")
        languages += heard.properties["language"] == clip["language"]
        if "transcript" in clip:
            said = _words(clip["transcript"])
            errors, words = errors + _distance(said, _words(heard.text)), words + len(said)
    return f"{errors} errors in {words} words; language right in {languages} of {len(clips)} clips", len(
        clips
    )


def _words(text: str) -> list[str]:
    """A Chinese character counts as a word."""
    return re.findall(r"[一-鿿]|[^\W一-鿿]+", text.casefold())


def _distance(said: list[str], heard: list[str]) -> int:
    costs = list(range(len(heard) + 1))
    for word in said:
        above, costs = costs, [costs[0] + 1]
        for place, other in enumerate(heard):
            costs.append(min(above[place] + (word != other), above[place + 1] + 1, costs[-1] + 1))
    return costs[-1]


def translation_score(direction: str) -> tuple[str, int]:
    source, target = direction.split(" to ")
    worker, scores, exact = prepared("translate", sourceLanguage=source, to=target), [], 0
    for pair in samples.SPANISH_AND_ENGLISH:
        text, wanted = pair if source == "Spanish" else reversed(pair)
        try:
            got = run_worker(worker, text).derived[0].text
        except Unprocessable:
            got = ""
        scores.append(_chrf(wanted, got))
        exact += _words(wanted) == _words(got)
    return f"chrF {100 * np.mean(scores):.0f}; {exact} of {len(scores)} word for word the reference", len(
        scores
    )


def _chrf(wanted: str, got: str) -> float:
    """The F-score, with recall counting double, over runs of 1 to 6 characters."""
    shares = []
    for length in range(1, 7):
        texts = ("".join(text.split()) for text in (got, wanted))
        runs = [Counter(text[at : at + length] for at in range(len(text) - length + 1)) for text in texts]
        shares.append([(runs[0] & runs[1]).total() / max(1, side.total()) for side in runs])
    precision, recall = np.mean(shares, axis=0)
    return float(5 * precision * recall / (4 * precision + recall)) if recall else 0


def names_score(model: str) -> tuple[str, int]:
    worker, counts = prepared("entity-extractor", model=model), Counter[str]()
    for line in samples.NAMES:
        wanted = set(_MARKUP.findall(line))
        got = {
            (it.concept[0], it.title) for it in run_worker(worker, _MARKUP.sub(r"\2", line)).outcome.mentions
        }
        counts.update(wanted=len(wanted), right=len(wanted & got), wrong=len(got - wanted))
    return "{right} of {wanted} names exact; {wrong} wrong".format_map(counts), len(samples.NAMES)


def tags_score(model: str) -> tuple[str, int]:
    worker = prepared("image-tags", model=model)
    tags = {file.name: run_worker(worker, file).properties["tags"] for file in (CORPUS / "images").iterdir()}
    right = sum(
        any(word in " ".join(tags[name][:1]) for word in words) for name, words in samples.PICTURES.items()
    )
    silent = sum(not tags[name] for name in samples.PICTURES)
    others = [found for name, found in tags.items() if name not in {*samples.PICTURES, *samples.REPEATS}]
    return (
        f"First tag right for {right} of {len(samples.PICTURES)} pictures whose subject has a label ({silent} "
        f"untagged); {sum(map(bool, others))} of {len(others)} others tagged all the same"
    ), len(tags)


def match_score(model: str) -> tuple[str, int]:
    edits: list[Callable[[Image.Image], Image.Image]] = [
        lambda it: it.crop((it.width // 8, it.height // 8, it.width, it.height)),
        lambda it: it.rotate(7, Image.Resampling.BICUBIC),
        lambda it: ImageOps.mirror(ImageEnhance.Brightness(it).enhance(0.7)),
        lambda it: ImageOps.contain(it.convert("L"), (200, 200)),
    ]
    pictures = {}
    for file in sorted((CORPUS / "images").iterdir()):
        if file.name not in samples.REPEATS:
            with file.open("rb") as stream, opened(stream) as image:
                pictures[file.stem] = upright(image, 768)
    with tempfile.TemporaryDirectory() as folder:
        for name, picture in pictures.items():
            picture.save(Path(folder, f"{name}.png"))
        worker = prepared("image-match", model=model, references=folder)
    counts = Counter[str]()
    for name, picture in pictures.items():
        for edit in edits:
            edit(picture).save(copy := io.BytesIO(), "JPEG", quality=60)
            named = [match.text for match in run_worker(worker, copy.getvalue()).derived]
            counts["right" if named == [name] else "wrong" if named else "missed"] += 1
    pairs = [float(a @ b) for a, b in permutations(map(worker.network, pictures.values()), 2)]
    false = sum(score >= worker.config.min_score for score in pairs) // 2
    return (
        f"{counts['right']} of {counts.total()} edited copies named, {counts['wrong']} wrongly; {false} false "
        f"matches in {len(pairs) // 2} unrelated pairs (highest score {max(pairs):.2f})"
    ), counts.total() + 2 * len(pictures)


def scored(score: Callable[[str], tuple[str, int]], model: str) -> str:
    result, items = score(model)
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    seconds = sum(part.ru_utime + part.ru_stime for part in usage) / items
    return f"| {model} | {result} | {seconds:.2f} | {usage[0].ru_maxrss // 1024} |"


def accuracy_rows() -> Iterator[str]:
    """Each model is scored in a process of its own, whose CPU time includes loading it."""
    jobs = [(names_score, "dslim/bert-base-NER")]
    jobs += [(translation_score, "Spanish to English"), (translation_score, "English to Spanish")]
    if CORPUS.is_dir():
        jobs += [(speech_score, "openai/whisper-small"), (speech_score, "openai/whisper-base")]
        jobs += [(tags_score, "microsoft/resnet-50"), (match_score, "facebook/dinov2-small")]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from pool.map(scored, *zip(*jobs, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--accuracy", action="store_true")
    options = parser.parse_args()
    print("| Model | Result | CPU s per item | Peak MB |\n|---|---|--:|--:|" if options.accuracy else HEADER)
    with tempfile.TemporaryDirectory() as folder:
        for line in accuracy_rows() if options.accuracy else speed_rows(Path(folder), options.quick):
            print(line, flush=True)


if __name__ == "__main__":
    main()
