"""DAgger (Ross, Gordon and Bagnell 2011), with an online learner in place of refitting on all data so far."""

from dataclasses import dataclass

from l2s.algorithms.base import Algorithm
from l2s.options import Probability
from l2s.search.lesson import Lesson
from l2s.search.search import Search
from l2s.space import Paths


@dataclass(frozen=True)
class Dagger(Algorithm):
    decay: Probability = 0.3  # in pass i, from 0, a step is the reference's with probability decay ** i

    def roll_in(self, search: Search) -> Paths:
        return search.roll_in(search.mixed("mixture", self.decay**search.chance.pass_, "roll-in"))

    def lesson(self, search: Search) -> Lesson:
        return search.imitated(self.roll_in(search).states)
