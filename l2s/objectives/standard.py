"""The built-in objectives."""

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, ClassVar

from l2s.core.options import Positive
from l2s.objectives.base import Objective

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Likelihood(Objective):
    """The negative log of the total probability of the cheapest actions."""

    weighted: bool = False  # a state counts in proportion to its largest regret

    needs_rivals: ClassVar[bool] = False

    def values(self, scores: "Tensor", regrets: "Tensor", normalised: bool) -> "Tensor":
        log_p = scores if normalised else scores.masked_fill(regrets.isinf(), -inf).log_softmax(dim=1)
        values = -log_p.masked_fill(regrets > 0, -inf).logsumexp(dim=1)
        return values * regrets.nan_to_num(posinf=0).amax(dim=1) if self.weighted else values

    def _uses_sizes(self) -> bool:
        return self.weighted or type(self) is not Likelihood


@dataclass(frozen=True)
class Kl(Objective):
    """The KL divergence from softmax(-regret / temperature) to the policy."""

    temperature: Positive = 0.3  # the temperature of the target distribution, in units of the regrets
    weighted: bool = False  # a state counts in proportion to its largest regret

    def values(self, scores: "Tensor", regrets: "Tensor", normalised: bool) -> "Tensor":
        empty, target = regrets.isinf(), (-regrets / self.temperature).softmax(dim=1)
        log_p = scores if normalised else scores.masked_fill(empty, -inf).log_softmax(dim=1)
        values = (target.xlogy(target) - target * log_p.masked_fill(empty, 0)).sum(dim=1)
        return values * regrets.nan_to_num(posinf=0).amax(dim=1) if self.weighted else values


@dataclass(frozen=True)
class ExpectedRegret(Objective):
    """The expected regret under the policy."""

    def values(self, scores: "Tensor", regrets: "Tensor", normalised: bool) -> "Tensor":
        probabilities = scores.masked_fill(regrets.isinf(), -inf).softmax(dim=1)
        return (probabilities * regrets.nan_to_num(posinf=0)).sum(dim=1)


@dataclass(frozen=True)
class Regression(Objective):
    """The squared error between the scores and the negated regrets."""

    def values(self, scores: "Tensor", regrets: "Tensor", normalised: bool) -> "Tensor":
        return 0.5 * (scores + regrets.nan_to_num(posinf=0)).square().sum(dim=1)
