"""Trajectory generation (Shi et al. 2022): behavioural cloning of the reference's own paths."""

from dataclasses import dataclass

from l2s.algorithms.base import Algorithm
from l2s.search.lesson import Lesson
from l2s.search.search import Search
from l2s.space import Paths


@dataclass(frozen=True)
class Tg(Algorithm):
    def demonstrations(self, search: Search) -> Paths:
        return search.roll_in(search.reference)

    def lesson(self, search: Search) -> Lesson:
        paths = self.demonstrations(search)
        return search.imitated(paths.states, paths.actions)
