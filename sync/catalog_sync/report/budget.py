"""Fits the parts of a comment into the bytes that GitHub allows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from catalog_sync.report.quoting import size


@dataclass(frozen=True)
class Block:
    """Markdown that is shown whole or not at all. It covers `number` of what `noun` names."""

    text: str
    number: int = 1
    noun: str = "problem"

    @property
    def cost(self) -> int:
        return size(self.text) + len("\n\n")


@dataclass(frozen=True)
class Part:
    """The blocks under one heading, which are formatted only as far as they are read."""

    blocks: Iterable[Block]
    total: int = 0  # what all the blocks cover together
    noun: str = "problem"


class Budget:
    """Hands out the comment's bytes, to the parts that matter most first, and counts what does not fit."""

    def __init__(self, most_bytes: int) -> None:
        self._bytes_left = most_bytes
        self.left_out: Counter[str] = Counter()  # by noun

    def take(self, part: Part, share: float = 1.0) -> list[str]:
        """Return the texts that fit in a share of what is left, so that a flood of one kind cannot hide the next."""
        reserved = self._bytes_left * (1 - share)
        self.left_out += Counter({part.noun: part.total})
        texts = []
        for block in part.blocks:
            if self._bytes_left - block.cost < reserved:
                break
            texts.append(block.text)
            self._bytes_left -= block.cost
            self.left_out[block.noun] -= block.number
        return texts

    def share_out(self, parts: list[Part]) -> list[list[str]]:
        """Give the parts all the room that they need. If it is short, each is sure of an equal share."""
        parts = [Part(list(up_to(part.blocks, self._bytes_left)), part.total, part.noun) for part in parts]
        equal_share = self._bytes_left // len(parts)
        promised = [min(sum(block.cost for block in part.blocks), equal_share) for part in parts]
        texts = []
        for index, part in enumerate(parts):
            for_later_parts = sum(promised[index + 1 :])
            texts.append(self.take(part, 1 - for_later_parts / max(self._bytes_left, 1)))
        return texts


def up_to(blocks: Iterable[Block], most_bytes: int) -> Iterator[Block]:
    """Stop after the first block that passes the limit, so that a huge plan is not formatted whole."""
    for block in blocks:
        yield block
        most_bytes -= size(block.text)
        if most_bytes < 0:
            return
