"""AggreVaTe (Ross and Bagnell 2014): DAgger's roll-in, with the reference's cost-to-go as the costs."""

from dataclasses import dataclass

from l2s.algorithms.dagger import Dagger
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import RollOuts, Search


@dataclass(frozen=True)
class Aggrevate(Dagger, RollOuts):
    def collect(self, search: Search) -> CostSensitiveBatch:
        return search.rolled_out(self.roll_in(search), search.reference, self)

    def unused(self) -> dict[str, str]:
        return super().unused() | self.unused_in_rollouts(by_policy=False)
