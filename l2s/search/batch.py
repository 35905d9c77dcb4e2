"""Cost-sensitive examples: what every algorithm hands to every policy."""

from dataclasses import dataclass

import numpy as np

from l2s.core.arrays import Bools, Floats, Ints
from l2s.core.space import States

# Merged roll-outs add their losses up in another order, so costs this close count as equal.
_TIE = 1e-9


@dataclass(frozen=True)
class CostSensitiveBatch:
    states: States  # [N]
    actions: Ints  # [N, C, S] candidates; in a space with labels, each has the label to learn, or -1
    regrets: Floats  # [N, C] float32; exactly 0 for the cheapest, inf in empty places

    @staticmethod
    def from_costs(states: States, actions: Ints, costs: Floats) -> "CostSensitiveBatch":
        costs = np.where(actions[:, :, 0] >= 0, costs, np.inf)
        least = costs.min(axis=1, keepdims=True, initial=np.inf)
        regrets = costs - least
        regrets[regrets <= _TIE * (1 + np.abs(least))] = 0
        return CostSensitiveBatch(states, actions, regrets.astype(np.float32))

    @property
    def ties(self) -> Bools:
        """The states whose candidates all cost the same, and so teach nothing."""
        return np.asarray(~((self.regrets > 0) & (self.regrets < np.inf)).any(axis=1))

    def without_ties(self) -> "CostSensitiveBatch":
        keep = ~self.ties
        return CostSensitiveBatch(self.states[keep], self.actions[keep], self.regrets[keep])

    def labelled(self) -> tuple[States, Ints]:
        """In a space with labels, the states [M] and actions [M, 2] that have a label to learn."""
        rows, columns = np.nonzero(self.actions[:, :, 1] >= 0)
        return self.states[rows], self.actions[rows, columns]
