"""Expected regret with an entropy bonus."""

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

from l2s.core.options import NonNegative
from l2s.objectives.base import Objective

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class SoftExpectedRegret(Objective):
    """The expected regret less an entropy bonus, which keeps close actions likely enough to be sampled."""

    entropy: NonNegative = 0.05  # the weight of the bonus, in units of the regrets

    def values(self, scores: "Tensor", regrets: "Tensor", normalised: bool) -> "Tensor":
        empty = regrets.isinf()
        log_p = scores.masked_fill(empty, -inf).log_softmax(dim=1)
        return (log_p.exp() * (regrets + self.entropy * log_p).masked_fill(empty, 0)).sum(dim=1)
