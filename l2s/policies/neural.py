"""A neural policy for any `Positioned` space.

Words, their characters and their tags go through the encoder once per input. The head's first layer is then
computed for every token in every position, so that scoring a state is a sum of a few rows.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from annotated_types import Ge, Le
from torch import Tensor
from torch.nn.functional import cross_entropy

from l2s.core.arrays import Floats, Ints, Weights, nested, starts_of, summing_kernel, within
from l2s.core.errors import UserError
from l2s.core.options import Positive, Share, Size
from l2s.core.scorer import ListScorer
from l2s.core.space import States
from l2s.core.task import Task
from l2s.core.views import Featured, Positioned
from l2s.encoders.base import Encoder
from l2s.objectives.base import Objective
from l2s.policies.adam import NetworkOptions
from l2s.policies.base import Learner
from l2s.policies.devices import sent
from l2s.policies.interpolation import LINEAR, InterpolatedLearner, InterpolatedScorer
from l2s.policies.linear import Linear, LinearOptions, LinearScorer
from l2s.policies.network import NetworkPolicy
from l2s.policies.token_network import UNKNOWN, Text, TokenNetwork, Vocabulary
from l2s.search.batch import CostSensitiveBatch


@dataclass(frozen=True)
class NeuralOptions(NetworkOptions):
    width: Size = 256  # the size of the encoder's output
    layers: Size = 2  # the encoder's layers
    embedding: Size = 64  # the size of the vector of a word, of its characters, and of its tags
    hidden: Size = 128  # the size of the hidden layer that scores actions
    dropout: Share = 0.25  # the dropout rate
    linear: Share = 0.0  # the weight of a linear model's scores, beside the network's
    linear_lr: Positive = 0.2  # the learning rate of the linear model
    bits: Annotated[int, Ge(8), Le(28)] = 22  # the linear model has 2 ** bits weights


class _Prepared(NamedTuple):
    text: Text
    rows: Ints  # [N, R] of the first layer's table
    first: Ints  # [N, C]
    regrets: Floats  # [N, C]
    label_rows: Ints  # [M, R]
    labelled: Ints  # [M, 2]
    linear: Any  # what the linear model prepared, if there is one


class Neural(NetworkPolicy):
    """A network over the encoded tokens that a state points at."""

    options: Any = NeuralOptions()
    space_type, takes_encoder = Positioned, True
    network: TokenNetwork

    def __init__(
        self, task: Any, options: Any, fitted: Mapping[str, Any], seed: int, device: str, encoder: Any = None
    ) -> None:
        super().__init__(task, options, fitted, seed, device, encoder)
        own = LinearOptions(options.bits, options.linear_lr, dropout=options.dropout)
        self.linear = Linear(task, own, {}, seed, "cpu") if options.linear else None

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

    @classmethod
    def defaults(cls, examples: int, encoder: Encoder | None, device: str) -> Mapping[str, Any]:
        if encoder and encoder.pretrained:
            sizes = {"policy.layers": 1, "embedding": 32, "hidden": 256, "dropout": 0.15}
            return {**super().defaults(examples, encoder, device), **sizes, "width": 256, "linear": 0.0}
        # A GPU takes as long for a small batch as for a large one, but an epoch needs its updates.
        size = min(examples // 100, 256)
        return {"batch": size, "chunk": size, "epochs": 15} if device != "cpu" and size > 32 else {}

    @classmethod
    def unused(cls, options: Any) -> dict[str, str]:
        return {} if options.linear else dict.fromkeys(("linear_lr", "bits"), "there is no linear model")

    @classmethod
    def steps_locally(cls, options: Any) -> bool:
        return not options.linear

    def build(self) -> TokenNetwork:
        self.vocabulary = Vocabulary(self.fitted["vocabularies"])
        return TokenNetwork(
            self.vocabulary,
            self.fitted["positions"],
            self.fitted["marks"],
            self.fitted["slots"],
            self.options,
            self.encoder,
        )

    def weights(self) -> Weights:
        return {**super().weights(), **nested({LINEAR: self.linear.weights()} if self.linear else {})}

    def with_weights(self, weights: Weights) -> Self:
        """Words, characters and tags that the weights have no row for start as the unknown one."""
        policy = super().with_weights(weights)
        for name, module in policy.network.named_modules():
            if isinstance(module, torch.nn.Embedding):
                module.weight.data[len(weights[f"{name}.weight"]) :] = module.weight.data[UNKNOWN]
        policy.linear = self.linear and self.linear.with_weights({"table": _linear_table(weights).copy()})
        return policy

    def refilled(self, weights: Weights) -> Self:
        if self.linear:
            self.linear.table[:] = _linear_table(weights)
        return super().refilled(weights)

    def learner(self, objective: Objective) -> Learner:
        own = super().learner(objective)
        return InterpolatedLearner(own, self.linear.learner(objective)) if self.linear else own

    def bind(self, space: Positioned) -> ListScorer:
        own = NeuralScorer(space, self.network, self.vocabulary)
        if not self.linear:
            return own
        if not isinstance(space, Featured):
            raise UserError("linear does not apply: this task has no features for a linear model.")
        return InterpolatedScorer(space, own, LinearScorer(space, self.linear.table), self.options.linear)

    def prepare(self, space: Any, batch: CostSensitiveBatch) -> _Prepared | None:
        linear = self.linear and self.linear.prepare(space, batch)
        table = _TableRows(space, self.network)
        states, labelled = batch.labelled() if space.has_labels else (batch.states[:0], batch.actions[:0, 0])
        batch = batch.without_ties()
        if not len(batch.states) and not len(states):
            return None
        text, first = self.vocabulary.text(space.tokens()), batch.actions[:, :, 0].clip(0)
        rows, label_rows = table.rows(batch.states), table.rows(states)
        return _Prepared(text, rows, first, batch.regrets, label_rows, labelled, linear)

    def objective(self, minibatch: _Prepared, objective: Objective) -> Tensor:
        table = self.network.table(minibatch.text)
        total = table.new_zeros(())
        if len(minibatch.rows):
            scores = self.network.action_scores(table, self.tensor(minibatch.rows))
            scores = scores.gather(1, self.tensor(minibatch.first, torch.long))
            total = total + objective(scores, self.tensor(minibatch.regrets)).sum()
        if len(minibatch.label_rows):
            first, label = self.tensor(minibatch.labelled, torch.long).unbind(1)
            scores = self.network.label_scores(table, self.tensor(minibatch.label_rows), first)
            total = total + cross_entropy(scores, label, reduction="sum")
        if self.encoder.pretrained:  # then all batches have about as many tokens
            return total / len(minibatch.text.word)
        # Batches hold inputs of like length, so a mean over tokens would favour those of short inputs.
        return total / len(minibatch.text.lengths)


def _linear_table(weights: Weights) -> Floats:
    return within(LINEAR, weights)["table"]


class _TableRows:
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
    """Scores actions on the CPU, so that it waits for a GPU once and not at every step."""

    space: Positioned

    def __init__(self, space: Positioned, network: TokenNetwork, vocabulary: Vocabulary) -> None:
        self.space, self.network, self.vocabulary = space, network, vocabulary
        self.layout = _TableRows(space, network)

    @cached_property
    def device_table(self) -> Tensor:
        """Computed on first use, since imitation of the reference's paths never asks the policy."""
        with torch.no_grad():
            return self.network.table(self.vocabulary.text(self.space.tokens()))

    @cached_property
    def head(self) -> tuple[Floats, ...]:
        """The table, and the last layer's weights and offsets."""
        parts = self.device_table, *self.network.actions.parameters()
        return tuple(part.detach().cpu().numpy() for part in parts)

    def scores(self, states: States, legal: Ints) -> Floats:
        table, weights, offsets = self.head
        return _head(table, self.layout.rows(states), weights, offsets, legal)

    def label(self, states: States, actions: Ints) -> Ints:
        return np.stack([actions[:, 0], self.label_scores(states, actions).argmax(axis=1)], 1, dtype=np.int32)

    def label_scores(self, states: States, actions: Ints) -> Floats:
        table = self.device_table
        rows, first = (
            sent(part, table.device, torch.long) for part in (self.layout.rows(states), actions[:, 0])
        )
        with torch.no_grad():
            return self.network.label_scores(table, rows, first)[:, : self.space.slots[1]].cpu().numpy()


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
        for column, action in enumerate(legal[state]):
            if action >= 0:
                score = offsets[action]
                for unit in range(width):
                    score += hidden[unit] * weights[action, unit]
                scores[state, column] = score
    return scores
