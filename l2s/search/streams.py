"""Each random stream is seeded by (seed, epoch, example, step, purpose), however the work is divided."""

from dataclasses import dataclass

import numpy as np

from l2s.core.arrays import Floats, Ints, kernel
from l2s.core.space import States
from l2s.core.views import stable_hash


@dataclass(frozen=True)
class RandomStreams:
    seed: int
    epoch: int
    ids: Ints  # each example's index in the training set

    def uniform(self, purpose: str, states: States, draws: int = 1) -> Floats:
        """Numbers [N, draws] in [0, 1). States of the same example and step get the same ones."""
        return _uniform(
            self.seed, self.epoch, stable_hash(purpose), self.ids, states.example, states.step, draws
        )

    def generator(self, purpose: str, example: int) -> np.random.Generator:
        return stream(purpose, self.seed, self.epoch, int(self.ids[example]))


def stream(purpose: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([stable_hash(purpose), *numbers])


@kernel
def _mix(state: np.uint64, value: int) -> np.uint64:
    """One round of SplitMix64."""
    x = state + np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def _uniform(seed: int, epoch: int, purpose: int, ids: Ints, example: Ints, step: Ints, draws: int) -> Floats:
    base = _mix(_mix(_mix(np.uint64(0), seed), epoch), purpose)
    out = np.empty((len(example), draws))
    for row in range(len(example)):
        state = _mix(_mix(base, ids[example[row]]), step[row])
        for draw in range(draws):
            out[row, draw] = (_mix(state, draw) >> np.uint64(11)) / 2.0**53
    return out
