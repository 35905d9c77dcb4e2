"""Trajectory generation (Shi et al. 2022): behavioural cloning of the reference's own paths."""

from dataclasses import dataclass
from typing import ClassVar

from l2s.algorithms.base import Algorithm
from l2s.core.space import Paths
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import Search


@dataclass(frozen=True)
class Tg(Algorithm):
    learns_from_recordings: ClassVar[bool] = True

    def demonstrations(self, search: Search) -> Paths:
        return search.roll_in(search.reference)

    def collect(self, search: Search) -> CostSensitiveBatch:
        paths = self.demonstrations(search)
        return search.imitated(paths.states, paths.actions)
