"""The contract of an algorithm: it collects cost-sensitive examples, and its schedule learns from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from l2s.core.arrays import Weights
from l2s.core.registry import Registry
from l2s.core.space import Space
from l2s.objectives.base import Objective
from l2s.policies.base import Policy
from l2s.policies.predictor import Ensemble
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import Search


class Schedule:
    """Online learning: one policy rolls in, rolls out and is updated. Its averaged weights are the result."""

    whole_epochs = False  # whether to discard an epoch that --minutes cuts short
    keeps_start = False  # whether the weights of --init-from are the result unless an epoch beats them on dev

    def __init__(self, policy: Policy, objective: Objective) -> None:
        self.policy, self.learner = policy, policy.learner(objective)

    def current(self) -> Ensemble:
        """The learned policy of the next batch."""
        return Ensemble([self.policy])

    def learn(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        return self.learner.update(prepared, progress, rng)

    def progress(self, of_run: float, of_epoch: float) -> float:
        """How far the learning-rate schedule is, given how far the run and the epoch are."""
        return of_run

    def end_epoch(self) -> Ensemble:
        """The result so far."""
        return Ensemble([self.policy.with_weights(self.learner.averaged())])

    def state(self) -> Weights:
        return self.learner.state()

    def restore(self, state: Weights) -> None:
        self.learner.restore(state)


@dataclass(frozen=True)
class Algorithm(ABC):
    """Its fields are its settings. Only `collect` is required."""

    default_objective: ClassVar[Any] = "likelihood"  # a name or a class

    learns_from_recordings: ClassVar[bool] = False
    """Whether recorded demonstrations suffice, in place of a reference that answers in any state."""

    reference_settings: ClassVar[tuple[str, ...] | None] = None
    """If it needs no reference: its settings that are 0 unless `--reference` names one."""

    @abstractmethod
    def collect(self, search: Search) -> CostSensitiveBatch:
        """The states to learn from in one chunk of training examples, with the regrets of their actions."""

    def schedule(self, policy: Policy, objective: Objective) -> Schedule:
        return Schedule(policy, objective)

    def warm_up(self) -> "tuple[float, Algorithm] | None":
        """The fraction of the run that another algorithm has first, and that algorithm."""
        return None

    def check_space(self, space: Space) -> None:
        """Raise `UserError` if it cannot work in a space like this one."""
        return

    def unused_in(self, space: Space) -> dict[str, str]:
        """The settings that a space like this one leaves without effect, each with the reason."""
        return {}

    def unused(self) -> dict[str, str]:
        """The settings that its other settings leave without effect, each with the reason."""
        return {}

    def _scales_costs(self) -> bool:
        """Whether the regrets that it collects are free of the loss's unit already."""
        return False


ALGORITHMS: Registry[Algorithm] = Registry(Algorithm, "algorithm", "l2s.algorithms", "--algo")
