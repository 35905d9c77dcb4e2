"""An algorithm makes lessons; its regime says which policy they are made with and which learns from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from l2s.policies.base import Objective, ObjectiveName, Policy, Weights
from l2s.search.lesson import Lesson
from l2s.search.predictor import Ensemble
from l2s.search.search import Search
from l2s.space import Space


class Online:
    """One policy rolls in, rolls out and learns. Its average is the result."""

    whole_passes = False  # whether a pass that the clock cut short is of no use

    def __init__(self, policy: Policy, objective: Objective) -> None:
        self.policy, self.learner = policy, policy.learner(objective)

    def current(self) -> Ensemble:
        """The learned policy of the next batch."""
        return Ensemble([self.policy])

    def learn(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        return self.learner.update(prepared, progress, rng)

    def schedule(self, of_run: float, of_pass: float) -> float:
        """How far the learning-rate schedule is, given how far the run and the pass are."""
        return of_run

    def end_pass(self) -> Ensemble:
        """The result so far."""
        return Ensemble([self.policy.with_weights(self.learner.averaged())])

    def state(self) -> Weights:
        return self.learner.state()

    def restore(self, state: Weights) -> None:
        self.learner.restore(state)


@dataclass(frozen=True)
class Algorithm(ABC):
    """Its fields are its settings."""

    default_objective: ClassVar[ObjectiveName] = "likelihood"

    @abstractmethod
    def lesson(self, search: Search) -> Lesson:
        """What one chunk of examples teaches."""

    def regime(self, policy: Policy, objective: Objective) -> Online:
        return Online(policy, objective)

    def warm_up(self) -> "tuple[float, Algorithm] | None":
        """The share of the run that another algorithm has first, and that algorithm."""
        return None

    def unused_in(self, space: Space) -> dict[str, str]:
        """The settings that a space like this one leaves without effect, each with the reason."""
        return {}

    def unused(self) -> dict[str, str]:
        """The settings that its other settings leave without effect, each with the reason."""
        return {}
