"""The unit in which objectives see regrets, so that a loss in seconds and one in hours train alike."""

from dataclasses import dataclass

import numpy as np

from l2s.search.batch import CostSensitiveBatch


@dataclass(frozen=True)
class CostScale:
    """The geometric mean of the largest regret of each state so far, ties aside.

    Over a run it settles, so that costly states keep their weight against others. A few huge penalties
    hardly move it, and imitation's costs of 0 and 1 stay as they are.
    """

    states: int = 0
    log_sum: float = 0.0

    def __add__(self, other: "CostScale") -> "CostScale":
        return CostScale(self.states + other.states, self.log_sum + other.log_sum)

    def scaled(self, batch: CostSensitiveBatch) -> tuple[CostSensitiveBatch, "CostScale"]:
        """The batch in the unit of the earlier states and its own, and the scale of its own alone."""
        regrets = batch._unrounded()
        largest = regrets.max(axis=1, initial=0, where=regrets < np.inf)
        own = CostScale(int(np.count_nonzero(largest)), float(np.log(largest[largest > 0]).sum()))
        if not (both := self + own).log_sum:
            return batch, own
        regrets = (regrets / np.exp(both.log_sum / both.states)).astype(np.float32)
        return CostSensitiveBatch(batch.states, batch.actions, regrets), own
