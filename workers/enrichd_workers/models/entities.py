"""Finds the names of people, organisations and places."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean

from pydantic import BaseModel, Field

from enrichd import Handles, Work, Worker, available_cpus
from enrichd_workers.models import cache
from enrichd_workers.models.passages import cut, passages

_PASSAGE_CHARACTERS = 600  # The model was trained on sentences, and misses more in a full window.


@dataclass(frozen=True)
class Word:
    start: int
    end: int
    label: str
    """`O`, or `B-` for a name's first word and `I-` for a later one, followed by its kind."""
    score: float


class EntityExtractor(Worker):
    handles = Handles(mime_types=["text/plain"], origin="Derived")
    timeout_seconds = 6 * 3600

    class Config(BaseModel):
        model: str = Field(
            default=cache.DEFAULTS["entity-extractor"], description="A BERT's hub name or folder."
        )
        concepts: dict[str, str] = Field(
            default={"PER": "person", "ORG": "organization", "LOC": "location"},
            description="The concept for each of the model's kinds of name. Other kinds are left out.",
        )
        min_score: float = Field(default=0.6, ge=0, le=1)
        resolve: bool = Field(default=False, description="Resolves each mention to the entity of that title.")

    def prepare(self) -> None:
        model = cache.obtain(self.config.model, "bert")

        import ctranslate2
        import numpy as np
        from tokenizers import Tokenizer

        self.encoder = ctranslate2.Encoder(
            str(model.folder), compute_type="int8", intra_threads=available_cpus()
        )
        self.tokenizer = Tokenizer.from_file(str(model.folder / "tokenizer.json"))
        self._classifier = dict(np.load(model.folder / "classifier.npz"))
        self._labels, self._positions = model.card["labels"], model.card["positions"]

    def execute(self, work: Work) -> None:
        offset = 0
        for passage in passages(work, _PASSAGE_CHARACTERS):
            for name in names(self._words(passage), passage):
                concept = self.config.concepts.get(name[0].label[2:])
                score = fmean(word.score for word in name)
                if concept and score >= self.config.min_score:
                    start, end = name[0].start, name[-1].end
                    title = " ".join(passage[start:end].split())
                    entity = work.entity(concept, title) if self.config.resolve else None
                    work.mention(
                        offset + start,
                        offset + end,
                        concept,
                        title=title,
                        score=round(score, 3),
                        entity=entity,
                    )
            offset += len(passage)

    def _words(self, text: str, offset: int = 0) -> list[Word]:
        import numpy as np

        if not any(map(str.isalpha, text)):
            return []
        pieces = self.tokenizer.encode(text)
        if len(pieces) > self._positions:  # Dense text, such as a table or another script.
            middle = cut(text, len(text) * 2 // 3)
            return self._words(text[:middle], offset) + self._words(text[middle:], offset + middle)
        states = np.asarray(self.encoder.forward_batch([pieces.ids]).last_hidden_state)[0]
        # einsum, as `@` would wake a second pool of threads for a tiny product.
        logits = np.einsum("ph,lh->pl", states, self._classifier["weight"]) + self._classifier["bias"]
        scores = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        words: dict[int, Word] = {}
        for number, (start, end), best, score in zip(
            pieces.word_ids, pieces.offsets, logits.argmax(axis=1).tolist(), scores.tolist(), strict=True
        ):
            if number is None:  # The marks that open and close the input.
                continue
            if first := words.get(number):  # A word's first piece speaks for all of it.
                words[number] = Word(first.start, offset + end, first.label, first.score)
            else:
                words[number] = Word(offset + start, offset + end, self._labels[best], score)
        return list(words.values())


def names(words: Iterable[Word], text: str) -> Iterator[list[Word]]:
    """Joins labelled words into names. A name can run over a line's end, but not over a blank line or a tab."""
    name: list[Word] = []
    for word in words:
        if name:
            gap = text[name[-1].end : word.start]
            # Without a gap, as in O'Brien, a `B-` does not start another name.
            continues = word.label[2:] == name[0].label[2:] and (word.label.startswith("I-") or not gap)
            if not continues or gap.count("\n") > 1 or "\t" in gap:
                yield name
                name = []
        if word.label != "O" and (name or text[word.start].isalnum()):
            name.append(word)
    if name:
        yield name
