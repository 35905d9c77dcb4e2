"""A plain task's own torch module as the policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from l2s.core.arrays import Floats, Ints
from l2s.core.options import Size
from l2s.core.scorer import ListScorer
from l2s.core.space import States
from l2s.formats.text import shown
from l2s.objectives.base import Objective
from l2s.plain.adapter import PlainSpace
from l2s.plain.hooks import WrongResult, each, failure
from l2s.plain.simple import SimpleTask
from l2s.policies.adam import NetworkOptions
from l2s.policies.minibatches import Cases, objects
from l2s.policies.network import NetworkPolicy
from l2s.search.batch import CostSensitiveBatch


@dataclass(frozen=True)
class OwnNetworkOptions(NetworkOptions):
    minibatch: Size = 64  # the states in one step of the optimiser


class OwnNetwork(NetworkPolicy):
    options: Any = OwnNetworkOptions()
    task: SimpleTask

    def build(self) -> nn.Module:
        network = self.task.network()
        if not isinstance(network, nn.Module) or not list(network.parameters()):
            cause = f"returned {shown(network)}. It must return a torch.nn.Module that has parameters."
            raise failure("network", WrongResult(cause))
        return network

    def scores(self, inputs: Sequence[Any], states: Sequence[Any], actions: Sequence[list[Any]]) -> Tensor:
        """Scores [N, the most actions], with -inf in empty places."""
        counts = np.array([len(legal) for legal in actions])
        filled = self.tensor(np.arange(counts.max()) < counts[:, None])
        columns = [list(inputs)], [list(states)], [list(actions)]
        [table] = each("forward", self.network, *columns, then=lambda scores: _as_table(scores, filled))
        return torch.where(filled, table, -torch.inf)

    def bind(self, space: PlainSpace) -> ListScorer:
        return _Scorer(space, self)

    def prepare(self, space: PlainSpace, batch: CostSensitiveBatch) -> Cases | None:
        batch = batch.without_ties()
        if not len(states := batch.states):
            return None
        same = space.legal(states)[:, :, None] == batch.actions[:, None, :, 0]
        regrets = np.where(same, batch.regrets[:, None], np.float32(np.inf)).min(axis=2)
        actions = space.legal_actions(states)
        counts = np.array(list(map(len, actions)))
        listed = np.arange(regrets.shape[1]) < counts[:, None]
        return Cases(counts, [*map(objects, space.unpack(states)), objects(actions)], [regrets[listed]])

    def objective(self, minibatch: Cases, objective: Objective) -> Tensor:
        scores = self.scores(*map(list, minibatch.per_case))
        return objective(scores, self.tensor(minibatch.table(*minibatch.per_row))).mean()


class _Scorer(ListScorer):
    space: PlainSpace

    def __init__(self, space: PlainSpace, policy: OwnNetwork) -> None:
        self.space, self.policy = space, policy

    def scores(self, states: States, legal: Ints) -> Floats:
        with torch.no_grad():
            scores = self.policy.scores(*self.space.unpack(states), self.space.legal_actions(states))
        # Even a legal action that the module scores -inf must win over an empty place.
        return np.where(legal >= 0, np.nan_to_num(scores.float().cpu().numpy()), -np.inf)


def _as_table(scores: Any, filled: Tensor) -> Tensor:
    (count, width), total = filled.shape, int(filled.sum())
    if isinstance(scores, Tensor):
        if scores.shape == (count, width):
            return scores
        if scores.shape in ((total,), (total, 1)):
            return scores.new_zeros(count, width).masked_scatter(filled, scores)
    found = f"the shape {list(scores.shape)}" if isinstance(scores, Tensor) else shown(scores)
    raise WrongResult(
        f"returned {found} for {count} states. It must return a tensor with a score for each legal action, "
        f"of shape [{count}, {width}] or [{total}]."
    )
