"""Stochastic mixtures of drivers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from l2s.arrays import Ints
from l2s.search.chance import Chance
from l2s.space import Driver, States


@dataclass(frozen=True)
class Mixture:
    """Draws one of the drivers for each (example, step)."""

    drivers: Sequence[Driver]
    shares: Sequence[float]  # they sum to 1
    chance: Chance
    use: str

    def draw(self, states: States) -> Iterator[tuple[Driver, Ints]]:
        """Each driver that was drawn, with the rows that it was drawn for."""
        coins = self.chance.uniform(self.use, states)[:, 0]
        drawn = np.cumsum(self.shares[:-1]).searchsorted(coins, side="right")
        for index, driver in enumerate(self.drivers):
            if len(rows := (drawn == index).nonzero()[0]):
                yield driver, rows


class PerRollout(Mixture):
    """One draw, where the deviation starts, drives a whole roll-out.

    A state's actions share the draw, so that a gap between two drivers is not taken for one between
    two actions.
    """


class PerStep(Mixture, Driver):
    """A new draw at every step."""

    def act(self, states: States) -> Ints:
        parts = [(rows, driver.act(states[rows])) for driver, rows in self.draw(states)]
        actions = np.empty((len(states), parts[0][1].shape[1]), np.int32)
        for rows, chosen in parts:
            actions[rows] = chosen
        return actions


def per_step(drivers: Sequence[Driver], shares: Sequence[float], chance: Chance, use: str) -> Driver:
    """A per-step mixture, or the one driver that has the whole share, which keeps its shortcuts."""
    used = [driver for driver, share in zip(drivers, shares, strict=True) if share > 0]
    return used[0] if len(used) == 1 else PerStep(drivers, shares, chance, use)
