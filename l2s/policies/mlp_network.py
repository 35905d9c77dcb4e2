"""The mlp policy's network in torch, which only training needs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from l2s.core.arrays import ranges, starts_of
from l2s.objectives.base import Objective
from l2s.policies.action_inputs import Costed
from l2s.policies.base import Learner
from l2s.policies.network import NetworkLearner, NetworkPolicy


class MlpNetwork(NetworkPolicy):
    """What a `NetworkLearner` trains. `Mlp` acts with its weights, and prepares its batches."""

    bind: Any = None
    prepare: Any = None

    def build(self) -> nn.Module:
        first, second = self.options.hidden, -(-self.options.hidden // 2)
        return nn.Sequential(
            nn.Linear(len(self.fitted["mean"]), first),
            nn.ReLU(),
            nn.Linear(first, second),
            nn.ReLU(),
            nn.Linear(second, 1),
        )

    def minibatches(self, prepared: Sequence[Any], rng: np.random.Generator) -> list[Costed]:
        if not (parts := [part for part in prepared if part is not None]):
            return []
        counts, features, regrets = map(np.concatenate, zip(*parts, strict=True))
        starts, minibatches = starts_of(counts), []
        for rows in np.array_split(rng.permutation(len(counts)), len(counts) // self.options.minibatch or 1):
            at = ranges(starts[rows], counts[rows])
            minibatches.append(Costed(counts[rows], features[at], regrets[at]))
        return minibatches

    def objective(self, minibatch: Costed, objective: Objective) -> Tensor:
        filled = np.arange(minibatch.counts.max()) < minibatch.counts[:, None]
        regrets = np.zeros(filled.shape, np.float32)
        regrets[filled] = minibatch.regrets
        if self.options.scale_costs:
            regrets /= regrets.max(axis=1).mean()
        regrets[~filled] = np.inf
        scores = self.network(self.tensor(minibatch.features))[:, 0]
        table = torch.zeros(filled.shape, device=self.device).masked_scatter(self.tensor(filled), scores)
        return objective(table, self.tensor(regrets)).mean()

    def learner(self, objective: Objective) -> Learner:
        return _OnOneThread(self, objective)


class _OnOneThread(NetworkLearner):
    """The network is too small to gain from more."""

    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        with self.policy._using_threads(1):
            return super().update(prepared, progress, rng)
