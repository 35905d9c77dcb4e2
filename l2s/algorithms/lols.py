"""Locally optimal learning to search (Chang et al. 2015, Algorithm 1)."""

from dataclasses import dataclass

from l2s.algorithms.base import Algorithm
from l2s.algorithms.ta import Ta, WarmUp
from l2s.options import Probability, Share, Size
from l2s.search.lesson import Lesson
from l2s.search.search import Costing, Search, Who
from l2s.space import Space


@dataclass(frozen=True)
class Lols(Algorithm, Costing):
    beta: Probability = 0.5  # the chance that a mixture uses the reference
    rollin: Who = "learned"
    rollout: Who = "mixture"
    warmup: Share = 0.0  # the share of the run that imitation has first
    cap: Size = Ta.cap  # TA's, in the warm-up

    def lesson(self, search: Search) -> Lesson:
        paths = search.roll_in(search.mixed(self.rollin, self.beta, "roll-in"))
        return search.rolled_out(paths, search.mixed_per_rollout(self.rollout, self.beta), self)

    def warm_up(self) -> tuple[float, Algorithm] | None:
        return (self.warmup, WarmUp(cap=self.cap)) if self.warmup else None

    def unused(self) -> dict[str, str]:
        unused = {} if self.warmup else {"cap": "there is no warm-up"}
        if "mixture" not in (self.rollin, self.rollout):
            unused["beta"] = "neither the roll-in nor the roll-out is a mixture"
        if not self._by_reference(self.rollout):
            unused["closed_form"] = "the reference does not roll out"
        return unused

    def unused_in(self, space: Space) -> dict[str, str]:
        unused = {} if space.can_skip else {"cap": "this task cannot skip actions, so the warm-up is TG"}
        drives = self.warmup or self._by_reference(self.rollin) or self._by_reference(self.rollout)
        if not drives and self.takes_all(space):
            unused["reference_noise"] = "the reference chooses no action when the policy rolls in and out"
        return unused

    def _by_reference(self, who: Who) -> bool:
        return who == "reference" or (who == "mixture" and self.beta > 0)
