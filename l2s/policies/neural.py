"""A neural policy for any `Positioned` space.

Words, their characters and their tags go through a BiLSTM once per input. The head's first layer is then
computed for every token in every position, so that scoring a state is a sum of a few rows.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from l2s.arrays import Floats, Ints, starts_of, summing_kernel
from l2s.options import Share, Size
from l2s.policies.base import ListScorer, Objective, Weights
from l2s.policies.network import NetworkOptions, NetworkPolicy
from l2s.policies.objectives import objective_values
from l2s.policies.token_network import UNKNOWN, Text, TokenNetwork, Vocabulary
from l2s.search.lesson import Lesson
from l2s.space import Space, States
from l2s.task import Task
from l2s.views import Positioned


@dataclass(frozen=True)
class NeuralOptions(NetworkOptions):
    width: Size = 256  # of the BiLSTM, both directions together
    layers: Size = 2
    embedding: Size = 64  # of a word, of its characters, and of its tags
    hidden: Size = 128  # of the head
    dropout: Share = 0.25


class _Prepared(NamedTuple):
    text: Text
    rows: Ints  # [N, R] of the first layer's table
    first: Ints  # [N, C]
    regrets: Floats  # [N, C]
    label_rows: Ints  # [M, R]
    labelled: Ints  # [M, 2]


class Neural(NetworkPolicy):
    options: Any = NeuralOptions()
    network: TokenNetwork

    @classmethod
    def fit(cls, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        space = task.make_space(inputs)
        assert isinstance(space, Positioned)
        tokens, start = space.tokens(), space.start()
        words = Counter(word.lower() for columns in tokens for word in columns[0])
        characters = Counter(character for columns in tokens for word in columns[0] for character in word)
        tags = [Counter(tag for columns in tokens for tag in columns[at]) for at in range(1, len(tokens[0]))]
        known = earlier.get("vocabularies") or [{} for _ in range(2 + len(tags))]
        return {
            "vocabularies": [
                Counter(old) + new for old, new in zip(known, [words, characters, *tags], strict=True)
            ],
            "slots": space.slots,
            "marks": space.marks,
            "positions": space.positions(start[~space.final(start)][:1]).shape[1],
        }

    def build(self) -> TokenNetwork:
        self.vocabulary = Vocabulary(self.fitted["vocabularies"])
        return TokenNetwork(
            self.vocabulary,
            self.fitted["positions"],
            self.fitted["marks"],
            self.fitted["slots"],
            self.options,
        )

    def with_weights(self, weights: Weights) -> Self:
        """Words, characters and tags that the weights have no row for start as the unknown one."""
        policy = super().with_weights(weights)
        for name, module in policy.network.named_modules():
            if isinstance(module, torch.nn.Embedding):
                module.weight.data[len(weights[f"{name}.weight"]) :] = module.weight.data[UNKNOWN]
        return policy

    def bind(self, space: Positioned) -> ListScorer:
        return NeuralScorer(space, self.network, self.vocabulary)

    def prepare(self, space: Space, lesson: Lesson) -> _Prepared:
        assert isinstance(space, Positioned)
        table = _Layout(space, self.network)
        states, labelled = (
            lesson.labelled() if space.has_labels else (lesson.states[:0], lesson.actions[:0, 0])
        )
        lesson = lesson.without_ties()
        text, first = self.vocabulary.text(space.tokens()), lesson.actions[:, :, 0].clip(0)
        return _Prepared(text, table.rows(lesson.states), first, lesson.regrets, table.rows(states), labelled)

    def minibatches(self, prepared: Sequence[Any], rng: np.random.Generator) -> Sequence[Any]:
        return [chunk for chunk in prepared if len(chunk.rows) or len(chunk.label_rows)]

    def objective(self, minibatch: _Prepared, objective: Objective) -> Tensor:
        table = self.network.table(minibatch.text)
        total = table.new_zeros(())
        if len(minibatch.rows):
            scores = self.network.action_scores(table, self.tensor(minibatch.rows))
            scores = scores.gather(1, self.tensor(minibatch.first, torch.long))
            total = total + objective_values(objective, scores, self.tensor(minibatch.regrets), False).sum()
        if len(minibatch.label_rows):
            first, label = self.tensor(minibatch.labelled, torch.long).unbind(1)
            scores = self.network.label_scores(table, self.tensor(minibatch.label_rows), first)
            total = total + cross_entropy(scores, label, reduction="sum")
        # Batches hold inputs of like length, so a mean over tokens would favour those of short inputs.
        return total / len(minibatch.text.lengths)


class _Layout:
    """Finds the rows of `TokenNetwork.table` that a state adds up."""

    def __init__(self, space: Positioned, network: TokenNetwork) -> None:
        self.space, self.count = space, network.positions
        self.starts = starts_of([len(columns[0]) for columns in space.tokens()])
        self.marks = (self.starts[-1] + 1) * self.count + starts_of(space.marks)[:-1]

    def rows(self, states: States) -> Ints:
        if not len(states):
            return np.zeros((0, self.count + len(self.marks)), np.int64)
        positions = self.space.positions(states)
        tokens = np.where(
            positions < 0, self.starts[-1], self.starts.take(states.example)[:, None] + positions
        )
        return np.hstack(
            [tokens * self.count + np.arange(self.count), self.marks + self.space.marked(states)]
        )


class NeuralScorer(ListScorer):
    """Scores on the CPU whatever the device: a step is too little work to be worth sending."""

    space: Positioned

    def __init__(self, space: Positioned, network: TokenNetwork, vocabulary: Vocabulary) -> None:
        self.space, self.network, self.vocabulary = space, network, vocabulary
        self.layout = _Layout(space, network)
        self.weights, self.offsets = (value.detach().cpu().numpy() for value in network.actions.parameters())

    @cached_property
    def device_table(self) -> Tensor:
        """Computed on first use, since imitation of the reference's paths never asks the policy."""
        with torch.no_grad():
            return self.network.table(self.vocabulary.text(self.space.tokens()))

    @cached_property
    def table(self) -> Floats:
        return self.device_table.cpu().numpy()

    def scores(self, states: States, legal: Ints) -> Floats:
        return _head(self.table, self.layout.rows(states), self.weights, self.offsets, legal)

    def label(self, states: States, actions: Ints) -> Ints:
        device = self.device_table.device
        rows, first = (
            torch.tensor(a, dtype=torch.long, device=device)
            for a in (self.layout.rows(states), actions[:, 0])
        )
        with torch.no_grad():
            labels = self.network.label_scores(self.device_table, rows, first)[
                :, : self.space.slots[1]
            ].argmax(dim=1)
        return np.stack([actions[:, 0], labels.cpu().numpy()], axis=1, dtype=np.int32)


@summing_kernel
def _head(table: Floats, rows: Ints, weights: Floats, offsets: Floats, legal: Ints) -> Floats:
    """`TokenNetwork.action_scores`, without torch's cost per call."""
    width = table.shape[1]
    scores = np.full(legal.shape, -np.inf, np.float32)
    hidden = np.empty(width, np.float32)
    for state in range(len(rows)):
        hidden[:] = 0
        for row in rows[state]:
            for unit in range(width):
                hidden[unit] += table[row, unit]
        for unit in range(width):
            hidden[unit] = max(hidden[unit], np.float32(0))
        for action in range(legal.shape[1]):
            if legal[state, action] >= 0:
                score = offsets[action]
                for unit in range(width):
                    score += hidden[unit] * weights[action, unit]
                scores[state, action] = score
    return scores
