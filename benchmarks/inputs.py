"""Generated prose and pictures that cost about as much to process as real ones."""

import random

from PIL import Image

_SENTENCE = (
    "the harbour office opens every morning before the boats leave and the keeper writes what he has seen "
    "in a large book which visitors may read while they wait for better weather or for news from the islands"
)
_WORDS = _SENTENCE.split()


def prose(chance: random.Random, *, lines: int = 40, words: int = 12) -> str:
    """A page of text, by default."""
    return "\n".join(" ".join(chance.choices(_WORDS, k=words)) for _ in range(lines))


def landscape(chance: random.Random, size: tuple[int, int]) -> Image.Image:
    """Broad shapes under fine detail, which a JPEG holds in about one bit a pixel."""

    def noise(width: int, height: int) -> Image.Image:
        pixels = Image.frombytes("RGB", (width, height), chance.randbytes(3 * width * height))
        return pixels.resize(size, Image.Resampling.BILINEAR)

    return Image.blend(noise(8, 6), noise(size[0] // 4, size[1] // 4), 0.25)
