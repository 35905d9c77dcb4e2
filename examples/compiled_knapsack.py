"""The knapsack of `l2s new NAME --no-labels` as compiled kernels, so that roll-outs run with no Python.

l2s train --task examples/compiled_knapsack.py
"""

import numpy as np
from numba import njit

import l2s

WEIGHT, VALUE = 0, 1  # the columns of an input's table of items
ROOM, WORTH, PACKED = 0, 1, 2  # a state: the room left, the value so far, and then a flag for each item
FEATURES = ["weight", "value", "ratio", "room left"]


@njit
def legal(items, state, actions):
    count = 0
    for item in range(len(items)):
        if items[item, WEIGHT] <= state[ROOM] and not state[PACKED + item]:
            actions[count] = item
            count += 1
    return count


@njit
def step(items, state, item):
    state[ROOM] -= items[item, WEIGHT]
    state[WORTH] += items[item, VALUE]
    state[PACKED + item] = 1


@njit
def features(items, state, actions, count, out):
    for row in range(count):
        weight, value = items[actions[row], WEIGHT], items[actions[row], VALUE]
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = (
            weight,
            value,
            value / weight,
            state[ROOM] - weight,
        )


@njit
def most_valuable(items, state, actions, count):
    best = actions[0]
    for row in range(1, count):
        if items[actions[row], VALUE] > items[best, VALUE]:
            best = actions[row]
    return best


class KnapsackSpace(l2s.CompiledSpace):
    def __init__(self, knapsacks):
        most = max(len(knapsack["items"]) for knapsack in knapsacks)
        items = np.full((len(knapsacks), most, 2), np.inf)  # padding never fits
        start = np.zeros((len(knapsacks), PACKED + most))
        for row, knapsack in enumerate(knapsacks):
            items[row, : len(knapsack["items"])], start[row, ROOM] = knapsack["items"], knapsack["capacity"]
        super().__init__(l2s.Kernels(legal, step, features), items, start, FEATURES, most_actions=most)

    def outputs(self, paths):
        return [state[PACKED:].nonzero()[0].tolist() for state in paths.ends.data]


class LostValue(l2s.Loss):
    def end(self, states):
        return -states.data[:, WORTH]


class Knapsack(l2s.Task):
    """Pack the most value. An input has a capacity and items [weight, value]."""

    needs_targets = False

    def make_space(self, inputs):
        return KnapsackSpace(inputs)

    def make_loss(self, space, targets):
        return LostValue()

    def make_reference(self, name, space, targets):
        return l2s.CompiledReference(space, most_valuable)

    def policies(self):
        return {"mlp": "mlp"}

    def defaults(self, algo, policy, generated):
        return {"objective": "soft_expected", "batch": 64}

    def generate(self, split, rng):
        shape = (600 if split == "train" else 100, 12, 2)
        return [{"capacity": 200, "items": items} for items in rng.integers(1, 100, shape).tolist()]
