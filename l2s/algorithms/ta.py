"""Trajectory augmentation (Shi et al. 2022): also imitate the expert from shifted states.

A shifted state is reached by taking only a subset of the expert's actions.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from l2s.algorithms.tg import Tg
from l2s.core.arrays import Bools
from l2s.core.errors import UserError
from l2s.core.options import Size
from l2s.core.space import NO_SKIP, Paths, Space, States
from l2s.search.batch import CostSensitiveBatch
from l2s.search.demonstrations import Recorded
from l2s.search.merging import first_alike
from l2s.search.search import Search


@dataclass(frozen=True)
class Ta(Tg):
    cap: Size = 32  # the most shifted states of one example; beyond it they are sampled in each epoch
    keep_expert: bool = False  # keep shifted states that lie on the expert's path, as the authors' code does
    labels: Literal["first", "all"] = "first"  # which of the reference's best actions count as right
    distinct: bool = False  # learn once from a state that several trajectories pass through

    def demonstrations(self, search: Search) -> Paths:
        """The expert's trajectories, then one from each shifted state."""
        expert = search.roll_in(search.reference)
        shift = self._partly_taken if search.space.splits_actions else self._shifted
        shifted, taken = shift(search, expert)
        if len(shifted) and not self.keep_expert:
            known = len(expert.states)
            new = first_alike(search.space, States.join([expert.states, shifted]))[known:] >= known
            shifted, taken = shifted[new], taken[new]
        return search.completed(shifted, taken)

    def check_space(self, space: Space) -> None:
        if not space.can_skip:
            raise UserError(NO_SKIP)

    def collect(self, search: Search) -> CostSensitiveBatch:
        paths = self.demonstrations(search)
        states, actions = paths.states, paths.actions
        if self.distinct and len(states):
            rows = np.unique(first_alike(search.space, states))
            states, actions = states[rows], actions[rows]
        first = self.labels == "first" or isinstance(search.reference, Recorded)
        return search.imitated(states, actions if first else None)

    def _partly_taken(self, search: Search, expert: Paths) -> tuple[States, Bools]:
        """`cap` states for each of the expert's actions, in which a random part of it is taken."""
        space, states, shifted = search.space, expert.states, [expert.states[:0]]
        for draw in range(self.cap if len(states) else 0):
            chance = search.streams.uniform(f"subset {draw}", states, 1 + len(space.slots))
            shifted.append(space.partly_taken(states, expert.actions, chance))
        return States.join(shifted), np.zeros((sum(map(len, shifted)), 0), bool)

    def _shifted(self, search: Search, expert: Paths) -> tuple[States, Bools]:
        """The states that subsets of a path's actions reach, and those subsets. The last is never taken."""
        space = search.space
        edits = np.maximum(np.diff(expert.starts) - 1, 0)
        subsets = [self._subsets(search, example, count, edits.max()) for example, count in enumerate(edits)]
        owner = np.repeat(np.arange(len(edits)), [len(subset) for subset in subsets])
        taken, edits, states = np.concatenate(subsets), edits[owner], space.start()[owner]
        turns = np.arange(taken.shape[1])
        plan = expert.actions[np.minimum(expert.starts[owner, None] + turns, len(expert.actions) - 1)]
        for turn in turns:
            rows, later = (~taken[:, turn, None] & (turns > turn) & (turns < edits[:, None])).nonzero()
            if len(rows):
                plan[rows, later] = space.skip(states[rows], plan[rows, turn], plan[rows, later])
            if len(rows := taken[:, turn].nonzero()[0]):
                moved = space.step(states[rows], plan[rows, turn])
                states.data[rows], states.step[rows] = moved.data, moved.step  # a copy of our own
        return states, taken

    def _subsets(self, search: Search, example: int, edits: int, width: int) -> Bools:
        """Which edits are taken [subsets, width]: some but not all, in every way or in up to `cap` ways."""
        if 2 ** int(edits) - 2 <= self.cap:
            taken = (np.arange(1, 2**edits - 1)[:, None] >> np.arange(edits)) & 1
        else:
            drawn = search.streams.generator("subsets", example).integers(2, size=(self.cap, edits))
            taken = np.array([*dict.fromkeys(tuple(row) for row in drawn.tolist() if 0 < sum(row) < edits)])
        subsets = np.zeros((len(taken), width), bool)
        subsets[:, :edits] = taken.reshape(len(taken), edits)
        return subsets


@dataclass(frozen=True)
class WarmUp(Ta):
    """TA where the space can skip an action, and TG where it cannot."""

    def demonstrations(self, search: Search) -> Paths:
        return super().demonstrations(search) if search.space.can_skip else Tg().demonstrations(search)
