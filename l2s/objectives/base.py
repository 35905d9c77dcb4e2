"""The contract of an objective."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from l2s.core.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Objective(ABC):
    """Its fields are its settings."""

    needs_rivals: ClassVar[bool] = True
    """Whether it reads the scores of other actions than the cheapest. If so, then where actions cannot be
    listed, imitation adds the policy's own best actions to the candidates."""

    @abstractmethod
    def values(self, scores: "Tensor", regrets: "Tensor", normalised: bool) -> "Tensor":
        """The objective [N] of each state, from its candidates' scores and regrets [N, C].

        The regrets are scaled so that a state's largest is about 1, unless `scale_costs` is off.
        An empty place has the regret inf and the score 0. `normalised` says that the scores are
        log-probabilities over all legal actions, of which the candidates are only some.
        """

    def _uses_sizes(self) -> bool:
        """Whether it reads how large the regrets are, and not only which are 0."""
        return True

    def __call__(self, scores: "Tensor", regrets: "Tensor", normalised: bool = False) -> "Tensor":
        """`values`, whatever the scores of empty places are."""
        return self.values(scores.masked_fill(regrets.isinf(), 0), regrets, normalised)


OBJECTIVES: Registry[Objective] = Registry(Objective, "objective", "l2s.objectives", "--objective")
