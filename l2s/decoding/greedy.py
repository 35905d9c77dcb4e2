"""Greedy decoding."""

from dataclasses import dataclass

from l2s.core.scorer import Scorer
from l2s.core.space import Paths, Space
from l2s.decoding.base import Decoder
from l2s.search.rollin import walk


@dataclass(frozen=True)
class Greedy(Decoder):
    """Takes the policy's best action at each step."""

    def decode(self, space: Space, scorer: Scorer, only_best: bool) -> tuple[Paths, None]:
        return walk(space, scorer, space.start(), stop_on_loop=space.may_loop), None
