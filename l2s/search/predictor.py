"""Greedy decoding with trained policies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from l2s.arrays import Ints
from l2s.policies.base import Policy, Scorer
from l2s.search.chance import Chance
from l2s.search.mixtures import per_step
from l2s.search.rollin import walk
from l2s.space import Driver, ListedSpace, Paths, Space
from l2s.task import Task
from l2s.trajectory import Step, Trajectory

# Of one batch. Its paths are kept whole, and a state may be as large as its input, hence the square.
_MOST_INPUTS, _MOST_SIZE, _MOST_SQUARED = 2048, 1 << 15, 1 << 24


@dataclass(frozen=True)
class Ensemble:
    """The learned policy: one set of weights, or under SEARN a stochastic mixture of several."""

    members: Sequence[Policy]
    shares: Sequence[float] = (1.0,)

    def bind(self, space: Space, chance: Chance) -> tuple[Driver, Scorer]:
        """The mixture in a space, and its newest member, which names candidates and labels."""
        scorers = [member.bind(space) for member in self.members]
        return per_step(scorers, self.shares, chance, "member"), scorers[-1]


@dataclass(frozen=True)
class Predictor:
    task: Task
    ensemble: Ensemble

    def bind(self, space: Space) -> tuple[Driver, Scorer]:
        # A mixture's draws depend on the step alone, so an input's output does not depend on its neighbours.
        return self.ensemble.bind(space, Chance(0, 0, np.zeros(len(space.start()), np.int64)))

    def driver(self, space: Space) -> Driver:
        return self.bind(space)[0]

    def decode(self, space: Space) -> Paths:
        return self._decode(space)[0]

    def predict(self, inputs: Sequence[Any]) -> list[Any]:
        """The output for each input."""
        return self.predict_encoded(self.task.encode(inputs))

    def predict_encoded(self, encoded: Sequence[Any]) -> list[Any]:
        return in_batches(self.task, encoded, lambda space, _: space.outputs(self.decode(space)))

    def trace(self, inputs: Sequence[Any]) -> list[Trajectory]:
        """The steps by which each output comes about."""
        return in_batches(self.task, self.task.encode(inputs), lambda space, _: self._trace(space))

    def _decode(self, space: Space) -> tuple[Paths, Scorer]:
        driver, scorer = self.bind(space)
        paths = walk(space, driver, space.start(), stop_on_loop=space.may_loop)
        if isinstance(space, ListedSpace) and space.has_labels:
            rows = space.takes_label(paths.actions[:, 0])
            if rows.any():
                paths.actions[rows] = scorer.label(paths.states[rows], paths.actions[rows])
        return paths, scorer

    def _trace(self, space: Space) -> list[Trajectory]:
        paths, scorer = self._decode(space)
        steps: list[Step] = []
        if len(states := paths.states):
            confidences = scorer.confidence(states, paths.actions).tolist()
            steps = list(map(Step, space.describe(states), space.name(states, paths.actions), confidences))
        spans = zip(paths.starts, paths.starts[1:], space.describe(paths.ends), strict=False)
        return [Trajectory(steps[first:last], end) for first, last, end in spans]


def in_batches(task: Task, encoded: Sequence[Any], job: Callable[[Space, Ints], Sequence[Any]]) -> list[Any]:
    """A result for each encoded input, from `job(space, rows)` on batches of like size."""
    results: list[Any] = [None] * len(encoded)
    for rows in _batches(np.fromiter(map(task.size, encoded), np.int64, len(encoded))):
        space = task.make_space([encoded[row] for row in rows.tolist()])
        for row, result in zip(rows.tolist(), job(space, rows), strict=True):
            results[row] = result
    return results


def _batches(sizes: Ints) -> Iterator[Ints]:
    order = sizes.argsort(kind="stable")
    ascending = sizes[order].clip(1)
    room = np.minimum(_MOST_SIZE // ascending, _MOST_SQUARED // ascending**2).clip(1, _MOST_INPUTS)
    while len(order):
        count = np.count_nonzero(room[:_MOST_INPUTS] > np.arange(min(len(room), _MOST_INPUTS)))
        yield order[:count]
        order, room = order[count:], room[count:]
