"""Finds the states that have met."""

import numpy as np

from l2s.core.arrays import Ints, kernel
from l2s.core.space import Space, States


def first_alike(space: Space, states: States) -> Ints:
    """For each state, the first row with its example, step and key, or its text if the space has no key."""
    key = space.key(states)
    if key is None:
        key = np.unique(np.array(space.describe(states), object), return_inverse=True)[1][:, None]
    return first_equal(states.example, states.step, key)


@kernel
def first_equal(example: Ints, step: Ints, key: Ints) -> Ints:
    """For each row, the first one with the same example [N], step [N] and key [N, K]."""
    count, width = key.shape
    size = 8
    while size < 2 * count:
        size *= 2
    table = np.full(size, -1, np.int32)
    first = np.empty(count, np.int64)
    for row in range(count):
        digest = np.int64(example[row]) * 1000003 + step[row]
        for column in range(width):
            digest = digest * 1000003 + np.int64(key[row, column])
        digest = (digest ^ (digest >> 29)) * 0x2545F4914F6CDD1D
        slot = (digest >> 32) & (size - 1)
        while True:
            other = table[slot]
            if other < 0:
                table[slot] = first[row] = row
                break
            same = example[other] == example[row] and step[other] == step[row]
            column = 0
            while same and column < width:
                same = key[other, column] == key[row, column]
                column += 1
            if same:
                first[row] = other
                break
            slot = (slot + 1) & (size - 1)
    return first
