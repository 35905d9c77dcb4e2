"""DAgger (Ross, Gordon and Bagnell 2011), with an online learner in place of refitting on all data so far."""

from dataclasses import dataclass

from l2s.algorithms.base import Algorithm
from l2s.core.options import Probability
from l2s.core.space import Paths
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import Search


@dataclass(frozen=True)
class Dagger(Algorithm):
    decay: Probability = 0.3  # in epoch i, from 0, the reference takes a step with probability decay ** i

    def roll_in(self, search: Search) -> Paths:
        return search.roll_in(search.mixed("mixture", self.decay**search.epoch, "roll-in"))

    def collect(self, search: Search) -> CostSensitiveBatch:
        return search.imitated(self.roll_in(search).states)
