"""References that any task can have: one that errs at a given rate, and a trained policy."""

import copy
from dataclasses import dataclass

import numpy as np

from l2s.arrays import Ints
from l2s.policies.base import Scorer
from l2s.search.chance import Chance
from l2s.space import Driver, ListedSpace, Reference, Space, States, pick


@dataclass(frozen=True)
class NoisyReference(Reference):
    """With probability `noise`, it names a random action that the true reference does not.

    Where actions cannot be listed, it names any random legal one.
    """

    space: Space
    true: Reference
    noise: float
    chance: Chance

    def best(self, states: States) -> Ints:
        best = self.true.best(states).copy()
        coins = self.chance.uniform("reference noise", states, 1 + len(self.space.slots))
        rows = (coins[:, 0] < self.noise).nonzero()[0]
        if not len(rows):
            return best
        if isinstance(self.space, ListedSpace):
            legal = self.space.legal(states[rows])
            others = (legal >= 0) & (legal[:, :, None] != best[rows, None, :, 0]).all(axis=2)
            wrong = self.space.actions(legal[np.arange(len(rows)), pick(others, coins[rows, 1])])
            can_err = others.any(axis=1)
            rows, wrong = rows[can_err], wrong[can_err]
        else:
            wrong = self.space.sample(states[rows], coins[rows, 1:])
        best[rows] = -1
        best[rows, 0] = wrong
        return best

    def teach(self, states: States, actions: Ints) -> Ints:
        return self.true.teach(states, actions)


@dataclass(frozen=True)
class PolicyReference(Reference):
    """A trained policy as the teacher. It never sees a target."""

    driver: Driver
    labeller: Scorer

    def best(self, states: States) -> Ints:
        return self.driver.act(states)[:, None]

    def teach(self, states: States, actions: Ints) -> Ints:
        own = self.driver.act(states)[:, 0] == actions[:, 0]
        return np.where(own, self.labeller.label(states, actions)[:, 1], -1)


def narrowed(space: Space, known: tuple[int, ...] | None) -> Space:
    """The space without the actions and labels that were added after a policy was trained."""
    if known is None or known == space.slots or not isinstance(space, ListedSpace):
        return space

    def legal(states: States) -> Ints:
        first = space.legal(states)
        return np.where(first < known[0], first, -1)

    view = copy.copy(space)
    vars(view).update(legal=legal, slots=(space.slots[0], *known[1:]))
    return view
