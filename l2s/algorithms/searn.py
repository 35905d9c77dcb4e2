"""SEARN (Daumé, Langford and Marcu 2009): each round blends a new classifier into a stochastic mixture."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Gt, Le

from l2s.algorithms.base import Algorithm, Schedule
from l2s.core.arrays import Weights, nested, within
from l2s.objectives.base import Objective
from l2s.policies.base import Policy
from l2s.policies.predictor import Ensemble
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import RollOuts, Search


@dataclass(frozen=True)
class Searn(Algorithm, RollOuts):
    alpha: Annotated[float, Gt(0), Le(1)] = 0.5  # the new classifier's weight in the next mixture

    def collect(self, search: Search) -> CostSensitiveBatch:
        beta = (1 - self.alpha) ** search.epoch  # what is left of the reference
        paths = search.roll_in(search.mixed("mixture", beta, "roll-in"))
        return search.rolled_out(paths, search.mixed("mixture", beta, "roll-out"), self)

    def unused(self) -> dict[str, str]:
        return self.unused_in_rollouts(by_policy=True)

    def schedule(self, policy: Policy, objective: Objective) -> Schedule:
        return Rounds(policy, objective, self.alpha)


class Rounds(Schedule):
    """An epoch is an iteration: the mixture is fixed while a new classifier learns from all its examples."""

    whole_epochs = True  # a barely trained classifier would get the largest weight

    def __init__(self, policy: Policy, objective: Objective, alpha: float) -> None:
        self.untrained, self.objective, self.alpha = policy, objective, alpha
        self.classifiers: list[Policy] = []
        self._begin_round()

    def _begin_round(self) -> None:
        fresh = {name: array.copy() for name, array in self.untrained.weights().items()}
        super().__init__(self.untrained.with_weights(fresh), self.objective)

    def current(self) -> Ensemble:
        """The classifiers so far, without the reference."""
        members = self.classifiers or [self.untrained]
        shares = (1 - self.alpha) ** np.arange(len(members))[::-1]
        return Ensemble(list(members), (shares / shares.sum()).tolist(), frozen=True)

    def progress(self, of_run: float, of_epoch: float) -> float:
        return of_epoch

    def end_epoch(self) -> Ensemble:
        self.classifiers += super().end_epoch().members
        self._begin_round()
        return self.current()

    def state(self) -> Weights:
        parts = {str(number): classifier.weights() for number, classifier in enumerate(self.classifiers)}
        return nested({**parts, "new": super().state()})

    def restore(self, state: Weights) -> None:
        super().restore(within("new", state))
        while weights := within(str(len(self.classifiers)), state):
            self.classifiers.append(self.untrained.with_weights(weights))
