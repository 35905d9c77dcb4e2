"""The network: an encoder, an error detector, and the two passes of a dual decoder (Shi et al. 2022).

The first pass guesses an edit for every slot from the source alone. The second also reads the edits around
the slot: the decided ones, and elsewhere the first pass's guesses.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Ge, Le, MultipleOf
from torch import Tensor, nn
from torch.nn import functional

from l2s.core.options import Count, NonNegative, Positive, Probability, Share, Size
from l2s.encoders.base import Encoder
from l2s.policies.adam import NetworkOptions
from l2s.tasks.text_edit.corrector.inventory import KEEP, NOTES

REACH = 3  # the second pass reads this many slots on each side
_EDIT_WIDTH = 16
_ILLEGAL = -60.0  # the score of an empty place: lower ones would give denormal floats, which are slow


@dataclass(frozen=True)
class ParallelOptions(NetworkOptions):
    lr: Positive = 1e-2  # the peak learning rate of the network
    weight_decay: NonNegative = 0.05  # the weight decay of the network
    embedding: Size = 32  # the width of a token's embedding
    context: Count = 2  # a convolution before the encoder reads this many tokens on each side
    width: Annotated[int, Ge(2), MultipleOf(2)] = 128  # the width of the encoder
    layers: Size = 1  # the layers of the encoder
    hidden: Size = 128  # the width of the decoder
    dropout: Share = 0.3  # of the encoder's states, and of the linear model's features
    second_pass: bool = True  # whether the decoder has a second pass, which reads the edits around a slot
    linear: Probability = 0.4  # the weight of the linear model's scores, beside the network's
    linear_lr: Positive = 0.1  # the learning rate of the linear model
    bits: Annotated[int, Ge(8), Le(30)] = 22  # the linear model has 2 ** bits weights
    detection: Share = 0.0  # a slot is kept unscored if the error detector gives it a lower probability
    smoothing: Share = 0.05  # label smoothing


class Network(nn.Module):
    def __init__(
        self, options: ParallelOptions, encoder: Encoder, views: int, edits: int, parts: int
    ) -> None:
        super().__init__()
        size, width, hidden = options.embedding, options.width, options.hidden
        self.context, self.parts, self.dropout = options.context, parts, options.dropout
        inputs = width if options.context else size
        self.embed = nn.EmbeddingBag(views, size, mode="sum")
        self.read_tags = nn.Linear(size, inputs, bias=False)
        self.convolve = nn.Linear((2 * options.context + 1) * size, width) if options.context else None
        self.encoder = encoder.build(inputs, width, options.layers, options.dropout)
        self.detect = nn.Linear(width + inputs, parts)
        self.project, self.part = nn.Linear(width + inputs, hidden), nn.Embedding(parts, hidden)
        self.by_edit, self.by_note = nn.Linear(hidden, edits), nn.Linear(hidden, NOTES)
        if options.second_pass:
            self.edit, self.decided = nn.Embedding(edits, _EDIT_WIDTH), nn.Embedding(edits, _EDIT_WIDTH)
            self.read_edits = nn.Linear((2 * REACH + 2) * _EDIT_WIDTH + hidden, hidden)
            self.revise = nn.Linear(hidden, hidden)
            nn.init.zeros_(self.decided.weight)  # so that at first a decided edit reads as a guess
            nn.init.zeros_(self.revise.weight)
        nn.init.normal_(self.embed.weight, std=0.5 if options.context else 0.1)
        nn.init.zeros_(self.part.weight)
        nn.init.constant_(self.detect.bias, -3.0)

    def encode(self, views: Tensor, tags: Tensor, lengths: Tensor, words: Iterable[Sequence[str]]) -> Tensor:
        """Vectors [P, D] of the positions, from the ids of their views [P, V] and of the tags [B, G]."""
        real = torch.arange(int(lengths.max()), device=views.device) < lengths[:, None]
        places = real.flatten().nonzero()[:, 0]
        vectors = self._drop(self.embed(views), 1 / 3)
        rows = (
            vectors.new_zeros(real.numel(), vectors.shape[1])
            .index_copy_(0, places, vectors)
            .view(*real.shape, -1)
        )
        if self.convolve is not None:
            padded = functional.pad(rows, (0, 0, self.context, self.context))
            shifted = [padded[:, at : at + real.shape[1]] for at in range(2 * self.context + 1)]
            rows = self.convolve(torch.cat(shifted, dim=2))
        if tags.shape[1]:
            rows = rows + self.read_tags(self.embed(tags, per_sample_weights=(tags > 0).float()))[:, None]
        if self.convolve is not None:
            rows = self._drop(rows.relu(), 1 / 3)
        states = self._drop(self.encoder(rows, lengths, words), 1)
        return torch.cat([states, rows], dim=2).flatten(0, 1).index_select(0, places)

    def first(self, vectors: Tensor, slots: Tensor) -> Tensor:
        """The first pass's hidden states [U, hidden] of some slots."""
        hidden: Tensor = self.project(vectors.index_select(0, slots // self.parts)) + self.part(
            slots % self.parts
        )
        return hidden

    def second(self, hidden: Tensor, edits: Tensor, decided: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """The second pass's states [M, hidden] of the slots (rows, columns), from the first's [M, hidden].

        `edits` [N, S] are the guessed or `decided` edits of N states.
        """
        around = rows[:, None], columns[:, None] + torch.arange(2 * REACH + 1, device=rows.device)
        near, known = (functional.pad(table, (REACH, REACH))[around] for table in (edits, decided))
        window = self.edit(near) + self.decided(near) * known[..., None]
        changed = (edits != KEEP).nonzero(as_tuple=True)
        whole = window.new_zeros(len(edits), _EDIT_WIDTH).index_add(0, changed[0], self.edit(edits[changed]))
        inputs = torch.cat(
            [window.flatten(1), (whole / 4).tanh().index_select(0, rows), hidden.relu()], dim=1
        )
        revised: Tensor = hidden + self.revise(self._drop(self.read_edits(inputs).relu(), 1 / 3))
        return revised

    def scores(self, hidden: Tensor, edits: Tensor, notes: Tensor) -> Tensor:
        """Scores [U, C] of the candidate `edits`, from either pass's states."""
        hidden = hidden.relu()
        scores: Tensor = self.by_edit(hidden).gather(1, edits.clamp(min=0))
        return scores + self.by_note(hidden).gather(1, notes) if notes.any() else scores

    def _drop(self, values: Tensor, share: float) -> Tensor:
        if not self.training or not self.dropout:
            return values
        rate = share * self.dropout
        return values * kept_by_dropout(values.shape, rate, values.device).to(values.dtype).div_(1 - rate)


def kept_by_dropout(shape: Sequence[int], rate: float, device: torch.device | str = "cpu") -> Tensor:
    """A random mask. Each draw gives four of its values, since drawing is slow on a CPU."""
    draws = torch.empty(-(-math.prod(shape) // 4), dtype=torch.int64, device=device).random_()
    return (draws.view(torch.int16)[: math.prod(shape)] & 0x3FFF).view(*shape) >= round(rate * 0x4000)


def log_softmax(scores: Tensor, edits: Tensor) -> Tensor:
    """Log-probabilities [U, C] over the candidate `edits`."""
    empty = edits < 0
    best = scores.detach().masked_fill(empty, -torch.inf).amax(dim=1, keepdim=True)
    return (scores - best).masked_fill(empty, _ILLEGAL).log_softmax(dim=1)
