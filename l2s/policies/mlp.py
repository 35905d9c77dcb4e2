"""A small network that scores each legal action from its real-valued features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from l2s.core.arrays import Floats, Ints, ranges, starts_of
from l2s.core.compiled import CompiledSpace
from l2s.core.errors import UserError
from l2s.core.options import Positive, Size
from l2s.core.scorer import ListScorer
from l2s.core.space import EpisodeRequest, Episodes, ListedSpace, States
from l2s.core.task import Task
from l2s.objectives.base import Objective
from l2s.policies.action_inputs import action_inputs, fit_inputs
from l2s.policies.network import NetworkOptions, NetworkPolicy
from l2s.search import compiled_kernels
from l2s.search.batch import CostSensitiveBatch
from l2s.search.compiled import run_episodes


@dataclass(frozen=True)
class MlpOptions(NetworkOptions):
    lr: Positive = 0.01  # the peak learning rate of AdamW
    hidden: Size = 64  # the units of the first hidden layer; the second has half as many
    minibatch: Size = 128  # about how many states make one step of the optimiser
    scale_costs: bool = True  # divide a minibatch's regrets by the mean of its states' largest ones


class _Costed(NamedTuple):
    """N states with A candidate actions in all."""

    counts: Ints  # [N]
    features: Floats  # [A, F]
    regrets: Floats  # [A]


class Mlp(NetworkPolicy):
    """Two hidden layers over standardised features. Torch trains it, and a kernel scores with it."""

    options: Any = MlpOptions()
    space_type = ListedSpace

    @classmethod
    def fit(cls, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        return earlier or fit_inputs(task, inputs)

    def build(self) -> nn.Module:
        first, second = self.options.hidden, -(-self.options.hidden // 2)
        return nn.Sequential(
            nn.Linear(len(self.fitted["mean"]), first),
            nn.ReLU(),
            nn.Linear(first, second),
            nn.ReLU(),
            nn.Linear(second, 1),
        )

    def bind(self, space: ListedSpace) -> ListScorer:
        if isinstance(space, CompiledSpace) and list(space.feature_names) != self.fitted["names"]:
            raise UserError("The task's features are not those that this policy was trained with.")
        return _MlpScorer(self, space)

    def prepare(self, space: ListedSpace, batch: CostSensitiveBatch) -> _Costed | None:
        if not len((batch := batch.without_ties()).states):
            return None
        legal = space.legal(batch.states)
        features = action_inputs(space, batch.states, legal, self.fitted)
        rows, columns = np.isfinite(batch.regrets).nonzero()
        places = (legal[rows] == batch.actions[rows, columns]).argmax(axis=1)
        numbers = (legal >= 0).cumsum().reshape(legal.shape)[rows, places] - 1
        standardised = (features[numbers] - self.fitted["mean"]) * self.fitted["scale"]
        return _Costed(np.bincount(rows), standardised, batch.regrets[rows, columns])

    def minibatches(self, prepared: Sequence[Any], rng: np.random.Generator) -> list[_Costed]:
        if not (parts := [part for part in prepared if part is not None]):
            return []
        counts, features, regrets = map(np.concatenate, zip(*parts, strict=True))
        starts, minibatches = starts_of(counts), []
        for rows in np.array_split(rng.permutation(len(counts)), len(counts) // self.options.minibatch or 1):
            at = ranges(starts[rows], counts[rows])
            minibatches.append(_Costed(counts[rows], features[at], regrets[at]))
        return minibatches

    def objective(self, minibatch: _Costed, objective: Objective) -> Tensor:
        filled = np.arange(minibatch.counts.max()) < minibatch.counts[:, None]
        regrets = np.zeros(filled.shape, np.float32)
        regrets[filled] = minibatch.regrets
        if self.options.scale_costs:
            regrets /= regrets.max(axis=1).mean()
        regrets[~filled] = np.inf
        scores = self.network(self.tensor(minibatch.features))[:, 0]
        table = torch.zeros(filled.shape, device=self.device).masked_scatter(self.tensor(filled), scores)
        return objective(table, self.tensor(regrets)).mean()


class _MlpScorer(ListScorer):
    def __init__(self, policy: Mlp, space: ListedSpace) -> None:
        self.space, self.fitted, weights = space, policy.fitted, policy.weights()
        # The standardisation is folded into the first layer. The output's bias changes no probability.
        first = weights["0.weight"].astype(np.float64) * self.fitted["scale"]
        self.layers = compiled_kernels.packed(
            (first.T, weights["0.bias"] - first @ self.fitted["mean"]),
            (weights["2.weight"].T, weights["2.bias"]),
            weights["4.weight"][0],
        )

    def scores(self, states: States, legal: Ints) -> Floats:
        table = np.full(legal.shape, -np.inf, np.float32)
        features = action_inputs(self.space, states, legal, self.fitted)
        table[legal >= 0] = compiled_kernels.scores(self.layers, features)
        return table

    def _episodes(self, states: States, request: EpisodeRequest) -> Episodes | None:
        if isinstance(self.space, CompiledSpace) and type(self.space).bias is ListedSpace.bias:
            return run_episodes(self.space, states, request, layers=self.layers)
        return None
