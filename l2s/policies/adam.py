"""What the learners of networks share: AdamW's schedule, a moving average of the weights, and local SGD."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from l2s.core.arrays import Floats, Weights
from l2s.core.options import NonNegative, Positive, Share
from l2s.policies.base import Learner

BETAS = 0.9, 0.98
CLIP = 5.0  # the largest norm of a gradient
RAMP = 0.03  # the learning rate's warm-up, as a fraction of the schedule


@dataclass(frozen=True)
class NetworkOptions:
    lr: Positive = 3e-3  # the peak learning rate of AdamW
    weight_decay: NonNegative = 0.01  # the weight decay of AdamW
    average: Share = 0.99  # the decay of the moving average of the weights


def scheduled(done: float, ramp: float = RAMP) -> float:
    """The share of the peak learning rate: it rises and then falls linearly."""
    return max(0, min(done / ramp, (1 - done) / (1 - ramp)))


class LocalSteps(NamedTuple):
    values: Floats  # the change in the parameters, and then the moments and buffers as they ended
    steps: int
    objective: float


class AdamLearner(Learner):
    """Under `local_steps`, copies each take a few steps from one start, and their changes are averaged."""

    def __init__(self, size: int, decay: float) -> None:
        """For so many parameters, and a moving average with that decay, or none for 0."""
        self.size, self.decay, self.steps = size, decay, 0

    @abstractmethod
    def vector(self) -> Floats:
        """A copy of the parameters, followed by AdamW's moments and the network's buffers."""

    @abstractmethod
    def fill(self, vector: Floats) -> None:
        """Take over what `vector` gave after `self.steps` steps."""

    @abstractmethod
    def move_average(self, share: float) -> None:
        """Move the average this share of the way to the present weights."""

    def stepped(self, steps: int) -> None:
        """Count steps that led to the present weights."""
        numbers, self.steps = range(self.steps + 1, self.steps + steps + 1), self.steps + steps
        if self.decay:  # the random start is forgotten quickly
            self.move_average(1 - math.prod(min(self.decay, number / (number + 9)) for number in numbers))

    def start(self) -> Weights:
        return {"values": self.vector(), "steps": np.array(self.steps)}

    def take(
        self, start: Weights, prepared: Any, progress: Callable[[float], float], rng: np.random.Generator
    ) -> LocalSteps:
        """As `update` on one chunk, from `start`. The learner must be a copy."""
        self.steps, self.decay = int(start["steps"]), 0
        self.fill(start["values"])
        objective, values = self.update([prepared], progress, rng), self.vector()
        values[: self.size] -= start["values"][: self.size]
        return LocalSteps(values, self.steps - int(start["steps"]), objective)

    def merge(self, taken: Sequence[LocalSteps], batches: int) -> float:
        """Apply a batch's changes, when so many batches are under way. It returns the objective's mean."""
        if not (taken := [one for one in taken if one.steps]):
            return 0.0
        mean = sum((one.values for one in taken[1:]), taken[0].values) / len(taken)
        # Batches from one start correct the same errors, so the sum of their changes would overshoot.
        mean[: self.size] = mean[: self.size] / batches + self.vector()[: self.size]
        self.fill(mean)
        self.stepped(round(sum(one.steps for one in taken) / len(taken)))
        return sum(one.objective for one in taken) / len(taken)
