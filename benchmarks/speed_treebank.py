"""The parts of a treebank that both sides of the speed benchmark are given.

It imports nothing of l2s, whose memory would otherwise count in every process that is measured.
"""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

Block = list[list[str]]  # a sentence's words, each as its ten columns


class Word(NamedTuple):
    form: str
    upos: str
    xpos: str
    head: int
    relation: str  # without its subtype


class Part(NamedTuple):
    path: Path
    sentences: int
    tokens: int


def blocks(path: Path) -> list[Block]:
    with path.open(encoding="utf-8-sig") as file:
        groups = groupby(map(str.strip, file), bool)
        rows = ([line.split("\t") for line in lines] for filled, lines in groups if filled)
        return [words for block in rows if (words := [row for row in block if row[0].isdigit()])]


def sentences(path: Path) -> list[list[Word]]:
    return [
        [Word(row[1], row[3], row[4], int(row[6]), row[7].partition(":")[0]) for row in block]
        for block in blocks(path)
    ]


def write_part(
    source: Path, path: Path, count: int | None, joined: int = 1, tenth: int | None = None
) -> Part:
    """That many sentences, spread evenly, or every tenth of those from the given one on.

    With `joined`, each so many become one, which is then no tree.
    """
    chosen = _spread(blocks(source), count)
    chosen = chosen if tenth is None else chosen[tenth::10]
    groups = [chosen[at : at + joined] for at in range(0, len(chosen), joined)]
    with path.open("w", encoding="utf-8") as file:
        for group in groups:
            rows = (row for block in group for row in block)
            file.writelines("\t".join([str(number), *row[1:]]) + "\n" for number, row in enumerate(rows, 1))
            file.write("\n")
    return Part(path, len(groups), sum(map(len, chosen)))


def _spread(items: Sequence[Block], count: int | None) -> Sequence[Block]:
    if count is None or count >= len(items):
        return items
    return [items[number * len(items) // count] for number in range(count)]
