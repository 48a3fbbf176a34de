"""Reads a long text in blocks, for the workers that look for mentions."""

import io
from collections.abc import Iterator

from enrichd import Unprocessable, Work

BLOCK_CHARACTERS = 4 * 1024 * 1024


def blocks_of(work: Work) -> Iterator[tuple[int, str]]:
    """Yields each block with its offset in code points. A block ends at the end of a line."""
    with io.TextIOWrapper(work.open(), "utf-8", errors="replace", newline="") as text:
        offset = 0
        while block := text.read(BLOCK_CHARACTERS):
            block += text.readline(BLOCK_CHARACTERS)
            yield offset, block
            offset += len(block)


def check_count(count: int, most: int) -> None:
    if count > most:
        raise Unprocessable(f"The text has more than {most:,} matches. Raise config.maxMatches to keep them.")
