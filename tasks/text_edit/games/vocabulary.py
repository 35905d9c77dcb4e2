"""Text as tokens and ids, and tokens as text again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from l2s.core.arrays import Ints
from l2s.tasks.text_edit.tokens import Unit, split

# Ids that stand for no token. The first three are all that a policy sees of what is not in the vocabulary.
PAD, UNKNOWN, END = range(3)
RESERVED = 3

_CACHED = 100_000
_WORD = re.compile(r"\S+")


class Text(NamedTuple):
    """An input. Its unknown tokens have ids from the vocabulary's size on, so edits carry them along."""

    text: str
    ids: Ints
    unknown: tuple[str, ...]


class Vocabulary:
    def __init__(self, tokens: Sequence[str], writable: Sequence[str], unit: Unit, target_unit: Unit) -> None:
        """`writable` are those of the tokens that an edit may put into a text."""
        self.tokens = [""] * RESERVED + list(tokens)
        self.size = len(self.tokens)
        self.unit, self.target_unit = unit, target_unit
        self.ids = {token: number for number, token in enumerate(tokens, RESERVED)}
        self.writable = np.array([self.ids[token] for token in writable], np.int32)
        self.place = np.full(self.size, -1, np.int32)  # of each token in `writable`
        self.place[self.writable] = np.arange(len(writable))
        self._targets: dict[tuple[str, tuple[str, ...]], Ints] = {}  # every pass meets the same ones

    def __deepcopy__(self, _: object) -> "Vocabulary":
        """The copies of a network share it."""
        return self

    def encode(self, text: str) -> Text:
        unknown: dict[str, int] = {}
        ids = [
            self.ids.get(token) or unknown.setdefault(token, self.size + len(unknown))
            for token in split(text, self.unit)
        ]
        return Text(text, np.array(ids, np.int32), tuple(unknown))

    def encode_target(self, target: str, source: Text) -> Ints:
        """Ids that match the source's. A token that is in neither it nor the vocabulary matches nothing."""
        if (ids := self._targets.get((target, source.unknown))) is None:
            unknown = {token: number for number, token in enumerate(source.unknown, self.size)}
            tokens = split(target, self.target_unit)
            ids = np.array([self.ids.get(token) or unknown.get(token, UNKNOWN) for token in tokens], np.int32)
            if len(self._targets) < _CACHED:
                self._targets[target, source.unknown] = ids
        return ids

    def decode(self, ids: Iterable[int], source: Text) -> list[str]:
        return [self.tokens[i] if i < self.size else source.unknown[i - self.size] for i in ids]

    def words(self, table: Any) -> Iterator[list[str]]:
        """The tokens of each padded row of ids, with "" for an unknown one and for the end."""
        for row in table:
            yield [self.tokens[number] for number in row.tolist() if number != PAD]

    def join(self, tokens: Iterable[str]) -> str:
        return (" " if self.target_unit == "word" else "").join(tokens)

    def edited(self, text: str, edits: Iterable[Sequence[int]]) -> str:
        """The text after each edit (left, right, token id or -1) in turn. Untouched spacing is kept."""
        tokens = split(text, self.unit)
        gaps = _WORD.split(text)  # before each word, and after the last
        spaced = self.unit == self.target_unit == "word"
        for left, right, token in edits:
            new = [self.tokens[token]] if token >= 0 else []
            if spaced:
                gaps[left : right + 1] = _gaps_after_edit(gaps, left, right, bool(new))
            tokens[left:right] = new
        if not spaced:
            return self.join(tokens)
        return "".join(gap + token for gap, token in zip(gaps, [*tokens, ""], strict=True))


def _gaps_after_edit(gaps: Sequence[str], left: int, right: int, writes: bool) -> list[str]:
    """What becomes of the gaps around the words [left, right). The text's own ends stay as they are."""
    before, after, at_end = gaps[left], gaps[right], right == len(gaps) - 1
    if not writes:
        return [after if at_end else before]
    if left < right:
        return [before, after]
    return [" " if left else "", after] if at_end else [before, " "]
