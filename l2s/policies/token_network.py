"""The neural policy's vocabulary and layers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from l2s.core.arrays import Ints
from l2s.encoders.base import Encoder
from l2s.policies.devices import sent

UNKNOWN, _EDGE, _PADDING, _RESERVED = 0, 1, 2, 3
_LETTERS = 16  # a longer word keeps its start and its end
_CHARACTER_SIZE, _WINDOW = 24, 5
_RARITY = 1.0  # in training, a word seen n times is taken for unknown with probability r / (r + n)


class Text(NamedTuple):
    """A batch of inputs, with T tokens in all and W distinct words."""

    lengths: Ints
    word: Ints  # [T] which of the distinct words
    words: Ints  # [W] ids
    spellings: Ints  # [W, letters] ids of characters
    tags: Ints  # [T, columns] ids
    forms: list[Sequence[str]]  # the words of each input


class Vocabulary:
    def __init__(self, counts: Sequence[Mapping[str, int]]) -> None:
        """From how often each word, each character and each tag of every further column was seen."""
        self.counts = counts
        ids = [{item: number for number, item in enumerate(seen, _RESERVED)} for seen in counts]
        self.words, self.characters, *self.tags = ids
        self.sizes = [len(seen) + _RESERVED for seen in counts]

    def text(self, tokens: Sequence[Sequence[Sequence[str]]]) -> Text:
        distinct: dict[str, int] = {}
        word = [distinct.setdefault(form, len(distinct)) for columns in tokens for form in columns[0]]
        tags = [
            [ids.get(tag, UNKNOWN) for columns in tokens for tag in columns[column]]
            for column, ids in enumerate(self.tags, 1)
        ]
        return Text(
            np.array([len(columns[0]) for columns in tokens], np.int64),
            np.array(word, np.int64),
            np.array([self.words.get(form.lower(), UNKNOWN) for form in distinct], np.int64),
            np.array([self._spelling(form) for form in distinct], np.int64).reshape(-1, _LETTERS),
            np.array(tags, np.int64).reshape(len(tags), len(word)).T,
            [columns[0] for columns in tokens],
        )

    def _spelling(self, form: str) -> list[int]:
        half = _LETTERS // 2 - 1
        letters = form if len(form) <= 2 * half else form[:half] + form[-half:]
        ids = [_EDGE, *(self.characters.get(letter, UNKNOWN) for letter in letters), _EDGE]
        return ids + [_PADDING] * (_LETTERS - len(ids))


class TokenNetwork(nn.Module):
    unknown_rate: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        positions: int,
        marks: Sequence[int],
        slots: Sequence[int],
        options: Any,
        encoder: Encoder,
    ) -> None:
        super().__init__()
        words, characters, *tags = vocabulary.sizes
        size, hidden, width = options.embedding, options.hidden, options.width + options.width % 2
        self.positions = positions
        self.reads_words = not encoder.pretrained  # beside one, an embedding would only memorise the words
        counts = torch.tensor([0] * _RESERVED + [*vocabulary.counts[0].values()])
        self.register_buffer("unknown_rate", _RARITY / (_RARITY + counts), persistent=False)
        self.words, self.characters = _table(words, size), _table(characters, _CHARACTER_SIZE, 1.0)
        self.tags = nn.ModuleList(_table(count, size, 0.3) for count in tags)
        self.spelling = nn.Linear(_WINDOW * _CHARACTER_SIZE, size)
        self.encoder = encoder.build(size * (3 if tags else 2), width, options.layers, options.dropout)
        self.first = nn.Linear(width, positions * hidden)
        self.absent = nn.Parameter(torch.zeros(positions, hidden))
        self.marks = nn.ParameterList(torch.zeros(count, hidden) for count in marks)
        self.actions = nn.Linear(hidden, slots[0])
        self.labels = nn.ModuleList(nn.Linear(hidden, count) for count in slots[1:] for _ in range(slots[0]))
        self.dropout = nn.Dropout(options.dropout)

    def table(self, text: Text) -> Tensor:
        """The first layer [rows, hidden]: each token in each position, then no token, then each mark."""
        if not len(text.word):
            return torch.cat([self.absent, *self.marks])
        # Whatever decides a shape is found in NumPy, since asking a GPU for it would wait for all its work.
        longest = int(text.lengths.max())
        places = np.flatnonzero(np.arange(longest) < text.lengths[:, None])
        lengths, word, words, tags, real = (
            sent(part, self.absent.device)
            for part in (text.lengths, text.word, text.words, text.tags, places)
        )
        ids = words[word] * self.reads_words
        if self.training:
            ids = ids.masked_fill(torch.rand_like(ids, dtype=torch.float) < self.unknown_rate[ids], UNKNOWN)
        parts = [self.words(ids), self._spell(text.spellings).index_select(0, word)]
        if self.tags:
            parts.append(torch.stack([table(tags[:, at]) for at, table in enumerate(self.tags)]).sum(dim=0))
        tokens = self.dropout(torch.cat(parts, dim=1))
        padded = tokens.new_zeros(len(lengths) * longest, tokens.shape[1]).index_copy(0, real, tokens)
        states = (
            self.encoder(padded.unflatten(0, (len(lengths), -1)), lengths, text.forms)
            .flatten(0, 1)
            .index_select(0, real)
        )
        return torch.cat(
            [self.first(self.dropout(states)).view(-1, self.absent.shape[1]), self.absent, *self.marks]
        )

    def action_scores(self, table: Tensor, rows: Tensor) -> Tensor:
        scores: Tensor = self.actions(self._hidden(table, rows))
        return scores

    def label_scores(self, table: Tensor, rows: Tensor, first: Tensor) -> Tensor:
        """Scores [M, labels] for the actions with the first slots `first` [M]."""
        hidden = self._hidden(table, rows)
        scores = torch.stack([layer(hidden) for layer in self.labels])
        return scores[first, torch.arange(len(first), device=first.device)]

    def _hidden(self, table: Tensor, rows: Tensor) -> Tensor:
        return embedding_bag(rows, table, mode="sum").relu()

    def _spell(self, spellings: Ints) -> Tensor:
        """The largest response [W, size] of each filter to a window on a letter."""
        margin, device = _WINDOW // 2, self.absent.device
        padded = np.pad(spellings, [(0, 0), (margin, margin)], constant_values=_PADDING)
        owners, letter = (spellings[:, 1:] != _PADDING).nonzero()
        windows = padded[owners[:, None], letter[:, None] + 1 + np.arange(_WINDOW)]
        word, responses = (
            sent(owners, device),
            self.spelling(self.characters(sent(windows, device)).flatten(1)),
        )
        largest = responses.new_zeros(len(spellings), responses.shape[1])
        return torch.scatter_reduce(largest, 0, word[:, None].expand_as(responses), responses, "amax")


def _table(count: int, size: int, spread: float = 0.1) -> nn.Embedding:
    table = nn.Embedding(count, size)
    nn.init.normal_(table.weight, std=spread)
    return table
