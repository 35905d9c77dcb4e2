"""From words to a pretrained model's pieces, in windows that it can read."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from l2s.core.arrays import Ints, starts_of


class Window(NamedTuple):
    ids: Ints  # of its pieces, with the special ones around them
    words: Ints  # the word in the batch that each piece's vector goes to, or -1


class Pieces:
    """Words are joined by spaces and tokenised as running text, which is how the model was pretrained."""

    def __init__(self, tokenizer: str, limit: int) -> None:
        """From the tokenizer as JSON, and the most pieces that the model reads at once."""
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text
        probe = self.tokenizer.encode("a")
        own = [at for at, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self.before, self.after = probe.ids[: own[0]], probe.ids[own[-1] + 1 :]
        self.room = limit - len(self.before) - len(self.after)

    def windows(self, sentences: Sequence[Sequence[str]]) -> list[Window]:
        """Each piece goes to its word from exactly one window. A word may have no piece at all."""
        found = []
        for words, first in zip(sentences, starts_of(list(map(len, sentences))), strict=False):
            ids, owners = self._pieces(words)
            for start, used_from, used_to in self._spans(len(ids)):
                own = ids[start : start + self.room]
                targets = np.full(len(self.before) + len(own) + len(self.after), -1)
                offset = len(self.before) - start
                targets[offset + used_from : offset + used_to] = first + owners[used_from:used_to]
                found.append(Window(np.array([*self.before, *own, *self.after]), targets))
        return found

    def _pieces(self, words: Sequence[str]) -> tuple[list[int], Ints]:
        """A piece belongs to the word of its last character, and a space to the word after it."""
        encoding = self.tokenizer.encode(" ".join(filter(None, words)), add_special_tokens=False)
        ends = np.cumsum([len(word) + bool(word) for word in words]) - 1
        return encoding.ids, ends.searchsorted([max(end, 1) for _, end in encoding.offsets])

    def _spans(self, count: int) -> Iterator[tuple[int, int, int]]:
        """The start of each window, and the pieces that are more central in it than in any other."""
        starts = [*range(0, count - self.room, max(self.room // 2, 1)), max(count - self.room, 0)]
        borders = [(one + other + self.room) // 2 for one, other in pairwise(starts)]
        return zip(starts if count else [], [0, *borders], [*borders, count], strict=False)
