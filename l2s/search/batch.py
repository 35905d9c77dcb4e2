"""Cost-sensitive examples: what every algorithm hands to every policy."""

from dataclasses import dataclass

import numpy as np

from l2s.core.arrays import Bools, Floats, Ints, kernel
from l2s.core.space import States

# Merged roll-outs add their losses up in another order, so costs this close count as equal: a fraction of
# the cost itself, and a floor for sums that cancel, which shrinks with the costs if all are small.
_TIE, _FLOOR = 1e-12, 1e-9


@dataclass(frozen=True)
class CostSensitiveBatch:
    states: States  # [N]
    actions: Ints  # [N, C, S] candidates; in a space with labels, each has the label to learn, or -1
    regrets: Floats  # [N, C] float32; exactly 0 for the cheapest, inf in empty places

    @staticmethod
    def from_costs(states: States, actions: Ints, costs: Floats) -> "CostSensitiveBatch":
        regrets = _regrets(np.where(actions[:, :, 0] >= 0, np.asarray(costs, np.float64), np.inf))
        batch = CostSensitiveBatch(states, actions, regrets.astype(np.float32))
        vars(batch)["_exact"] = regrets  # no field, so that `dataclasses.replace` drops it
        return batch

    def _unrounded(self) -> Floats:
        """The regrets in float64. Scaled first and rounded after, they are the same in any unit of loss."""
        exact = vars(self).get("_exact", self.regrets)
        intact = np.array_equal(exact.astype(np.float32), self.regrets)  # an algorithm may write into them
        return np.asarray(exact if intact else self.regrets, np.float64)

    @property
    def ties(self) -> Bools:
        """The states whose candidates all cost the same, and so teach nothing."""
        return _ties(self.regrets)

    def without_ties(self) -> "CostSensitiveBatch":
        if (keep := ~self.ties).all():
            return self
        return CostSensitiveBatch(self.states[keep], self.actions[keep], self.regrets[keep])

    def labelled(self) -> tuple[States, Ints]:
        """In a space with labels, the states [M] and actions [M, 2] that have a label to learn."""
        rows, columns = np.nonzero(self.actions[:, :, 1] >= 0)
        return self.states[rows], self.actions[rows, columns]


@kernel
def _regrets(costs: Floats) -> Floats:
    size, regrets = 0.0, np.empty(costs.shape)
    for cost in costs.flat:
        size = max(size, abs(float(cost)) if cost < np.inf else 0.0)
    for row in range(len(costs)):
        least = np.inf
        for cost in costs[row]:
            least = min(least, cost)
        for column in range(costs.shape[1]):
            regret = costs[row, column] - least
            regrets[row, column] = 0 if regret <= _TIE * abs(least) + _FLOOR * min(size, 1) else regret
    return regrets


@kernel
def _ties(regrets: Floats) -> Bools:
    ties = np.ones(len(regrets), np.bool_)
    for row in range(len(regrets)):
        for regret in regrets[row]:
            if 0 < regret < np.inf:
                ties[row] = False
                break
    return ties
