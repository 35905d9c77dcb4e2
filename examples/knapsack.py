"""Pack a knapsack, learning from the value of each packing alone: there are no labels and no reference.

l2s train --task examples/knapsack.py --algo bandit
"""

from math import log

import l2s


class Knapsack(l2s.SimpleTask):
    """An input is a capacity and a list of [weight, value]. An action is the item to pack next."""

    needs_targets = False

    def start(self, problem):
        return problem[0], ()  # the room left, and the items packed

    def actions(self, problem, state):
        room, packed = state
        return [item for item, (weight, _) in enumerate(problem[1]) if weight <= room and item not in packed]

    def step(self, problem, state, item):
        return state[0] - problem[1][item][0], (*state[1], item)

    def action_features(self, problem, state, item):
        weight, value = problem[1][item]
        return {"weight": log(weight), "value": log(value), "fills": weight / state[0]}

    def output(self, problem, state):
        return sorted(state[1])

    def loss(self, problem, packed, target):
        return -sum(problem[1][item][1] for item in packed)

    def generate(self, split, rng):
        count = 500 if split == "train" else 200
        return [[int(rng.integers(30, 80)), rng.integers(1, 21, (15, 2)).tolist()] for _ in range(count)]
