"""A small network that scores each legal action from its real-valued features."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from l2s.core.arrays import Floats, Ints, Weights
from l2s.core.compiled import CompiledSpace
from l2s.core.errors import UserError
from l2s.core.options import Positive, Size
from l2s.core.scorer import ListScorer
from l2s.core.space import EpisodeRequest, Episodes, ListedSpace, States
from l2s.core.task import Task
from l2s.core.views import stable_hash
from l2s.objectives.base import Objective
from l2s.policies.action_inputs import action_inputs, fit_inputs
from l2s.policies.adam import NetworkOptions
from l2s.policies.base import Learner, Policy
from l2s.policies.minibatches import Cases
from l2s.policies.mlp_learner import MlpLearner, random_weights
from l2s.search import compiled_kernels
from l2s.search.batch import CostSensitiveBatch
from l2s.search.compiled import finish_episodes


@dataclass(frozen=True)
class MlpOptions(NetworkOptions):
    lr: Positive = 0.01
    hidden: Size = 64  # the units of the first hidden layer; the second has half as many
    minibatch: Size = 128  # about how many states make one step of the optimiser
    reuse: Size = 1  # how often an update goes through its batch
    scale_costs: bool = True  # divide a minibatch's regrets by the mean of its states' largest ones


class Mlp(Policy):
    """Two hidden layers over standardised features. It runs on the CPU, without torch."""

    options: Any = MlpOptions()
    space_type = ListedSpace

    def __init__(
        self, task: Task, options: Any, fitted: Mapping[str, Any], seed: int, device: str, encoder: Any = None
    ) -> None:
        super().__init__(task, options, fitted, seed, device, encoder)
        self._weights = random_weights(len(fitted["mean"]), options.hidden, seed)

    @classmethod
    def fit(cls, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        return earlier or fit_inputs(task, inputs)

    @classmethod
    def steps_locally(cls, options: Any) -> bool:
        return True

    @classmethod
    def _device_for(cls, asked: str) -> str:
        return "cpu"

    def weights(self) -> Weights:
        return self._weights

    def with_weights(self, weights: Weights) -> Self:
        policy = copy.copy(self)
        policy._weights = {name: array.copy() for name, array in weights.items()}
        return policy

    def bind(self, space: ListedSpace) -> ListScorer:
        if isinstance(space, CompiledSpace) and list(space.feature_names) != self.fitted["names"]:
            raise UserError("The task's features are not those that this policy was trained with.")
        return _MlpScorer(self, space)

    def chooser(self) -> Callable[[Any], int]:
        """A function that finds the best of one state's actions, given their `action_features`."""
        layers, ids = self.layers(), self.fitted.get("ids", ())
        columns = {code & 0xFFFFFFFF: column for column, code in enumerate(np.asarray(ids).tolist())}
        column_of = lru_cache(1 << 16)(lambda name: columns.get(stable_hash(name), -1))

        def named(features: Any) -> list[float]:
            row = [0.0] * (len(columns) + 1)
            for name in features:
                row[column_of(name)] += features[name] if isinstance(features, Mapping) else 1
            return row[:-1]

        def best(rows: Any) -> int:
            table = np.asarray(list(map(named, rows)) if columns else rows, np.float32)
            if table.shape[1:] != self.fitted["mean"].shape or not np.isfinite(table).all():
                raise UserError(
                    f"The policy takes {len(self.fitted['mean'])} finite numbers for each action."
                )
            return int(compiled_kernels.scores(layers, table).argmax())

        return best

    def layers(self) -> compiled_kernels.Layers:
        # The standardisation is folded into the first layer. The output's bias changes no probability.
        weights = self.weights()
        first = weights["0.weight"].astype(np.float64) * self.fitted["scale"]
        return compiled_kernels.packed(
            (first.T, weights["0.bias"] - first @ self.fitted["mean"]),
            (weights["2.weight"].T, weights["2.bias"]),
            weights["4.weight"][0],
        )

    def prepare(self, space: ListedSpace, batch: CostSensitiveBatch) -> Cases | None:
        if not len((batch := batch.without_ties()).states):
            return None
        legal = space.legal(batch.states)
        features = action_inputs(space, batch.states, legal, self.fitted)
        rows, columns = np.isfinite(batch.regrets).nonzero()
        places = (legal[rows] == batch.actions[rows, columns]).argmax(axis=1)
        numbers = (legal >= 0).cumsum().reshape(legal.shape)[rows, places] - 1
        standardised = (features[numbers] - self.fitted["mean"]) * self.fitted["scale"]
        return Cases(np.bincount(rows), per_row=(standardised, batch.regrets[rows, columns]))

    def learner(self, objective: Objective) -> Learner:
        learner = MlpLearner(self._weights, self.options, objective)
        self._weights = learner.weights
        return learner


class _MlpScorer(ListScorer):
    def __init__(self, policy: Mlp, space: ListedSpace) -> None:
        self.space, self.fitted, self.layers = space, policy.fitted, policy.layers()

    def scores(self, states: States, legal: Ints) -> Floats:
        table = np.full(legal.shape, -np.inf, np.float32)
        features = action_inputs(self.space, states, legal, self.fitted)
        table[legal >= 0] = compiled_kernels.scores(self.layers, features)
        return table

    def run_episodes(self, states: States, request: EpisodeRequest) -> Episodes | None:
        if isinstance(self.space, CompiledSpace) and type(self.space).bias is ListedSpace.bias:
            return finish_episodes(self.space, states, request, layers=self.layers)
        return super().run_episodes(states, request)
