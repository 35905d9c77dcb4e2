"""Compiled scoring and AdaGrad for the hashed linear policy.

The weight of feature f for the action with code a is at (slot(f) + a) & mask, so the weights of a fixed
set of actions lie side by side. Sparse rows arrive as their three arrays: starts, ids and values.
"""

import numpy as np

from l2s.arrays import Array, Floats, Ints, kernel

OBJECTIVES = ("likelihood", "kl", "expected", "regression")
_LIKELIHOOD, _KL, _EXPECTED, _REGRESSION = range(4)

# Gradients below this are not worth the memory traffic, and leaving them out keeps the table sparse.
_NEGLIGIBLE = 2e-3
_EPSILON = np.float32(0.05)  # under AdaGrad's root: keeps a first, tiny gradient from making a full step

Sparse = tuple[Ints, Array, Floats]


@kernel
def _slot(feature: int, mask: int) -> int:
    return ((np.int64(feature) * 0x2545F4914F6CDD1D) >> 29) & mask  # type: ignore[return-value]


@kernel
def _add_fixed(weights: Floats, rows: Sparse, row: int, scores: Floats) -> None:
    starts, ids, values = rows
    mask, width = len(weights) - 1, len(scores)
    for at in range(starts[row], starts[row + 1]):
        slot = _slot(ids[at], mask)
        value = values[at] if len(values) else np.float32(1)
        if slot + width <= mask:
            first = np.uint64(slot)  # unsigned, so that indexing has no wrap-around test and vectorises
            for action in range(np.uint64(width)):
                scores[action] += value * weights[first + action]
        else:
            for action in range(width):
                scores[action] += value * weights[(slot + action) & mask]


@kernel
def _add_coded(weights: Floats, rows: Sparse, row: int, codes: Ints, scores: Floats) -> None:
    starts, ids, values = rows
    mask = len(weights) - 1
    for at in range(starts[row], starts[row + 1]):
        slot = _slot(ids[at], mask)
        value = values[at] if len(values) else np.float32(1)
        for action in range(len(codes)):
            scores[action] += value * weights[(slot + codes[action]) & mask]


@kernel
def score_fixed(weights: Floats, rows: Sparse, scores: Floats) -> None:
    """Add to `scores` [R, K] what each row gives the actions 0 to K - 1."""
    for row in range(len(scores)):
        _add_fixed(weights, rows, row, scores[row])


@kernel
def score_coded(weights: Floats, rows: Sparse, codes: Ints, scores: Floats) -> None:
    """Add to `scores` [R, C] what each row gives the actions with `codes` [R, C]."""
    for row in range(len(scores)):
        _add_coded(weights, rows, row, codes[row], scores[row])


@kernel
def gradient(
    objective: int, temperature: float, weighted: bool, scores: Floats, regrets: Floats, out: Floats
) -> float:
    """Write one state's gradient by its scores [C] into `out`, and return its objective."""
    top, top_cheapest, largest, value = -np.inf, -np.inf, 0.0, 0.0
    for c in range(len(scores)):
        out[c] = 0
        if regrets[c] < np.inf:
            top, largest = max(top, scores[c]), max(largest, regrets[c])
            if regrets[c] == 0:
                top_cheapest = max(top_cheapest, scores[c])
            if objective == _REGRESSION:
                out[c] = scores[c] + regrets[c]
                value += 0.5 * out[c] ** 2
    if objective == _REGRESSION:
        return value
    odds, goal, expected = 0.0, 0.0, 0.0
    for c in range(len(scores)):
        if regrets[c] < np.inf:
            out[c] = np.exp(scores[c] - top)
            odds += out[c]
            expected += out[c] * regrets[c]
            if objective == _KL:
                goal += np.exp(-regrets[c] / temperature)
            elif regrets[c] == 0:
                goal += np.exp(scores[c] - top_cheapest)
    if objective == _EXPECTED:
        for c in range(len(scores)):
            if regrets[c] < np.inf:
                out[c] *= (regrets[c] - expected / odds) / odds
        return expected / odds
    weight, log_odds = largest if weighted else 1.0, top + np.log(odds)
    for c in range(len(scores)):
        wanted = 0.0
        if objective == _KL:
            wanted = np.exp(-regrets[c] / temperature) / goal
            value += wanted * (np.log(wanted) - scores[c] + log_odds) if wanted > 0 else 0.0
        elif regrets[c] == 0:
            wanted = np.exp(scores[c] - top_cheapest) / goal
        out[c] = weight * (out[c] / odds - wanted)
    return weight * (value if objective == _KL else log_odds - top_cheapest - np.log(goal))


@kernel
def _descend(
    weights: Floats, history: Floats, rows: Sparse, row: int, codes: Ints, slopes: Floats, rates: Floats
) -> None:
    """One AdaGrad step. `history` [size, 2] sums squared gradients, and steps times their moment."""
    starts, ids, values = rows
    mask, (lr, l2, moment) = len(weights) - 1, rates
    for at in range(starts[row], starts[row + 1]):
        slot = _slot(ids[at], mask)
        value = values[at] if len(values) else np.float32(1)
        for action in range(len(codes)):
            index = np.uint64((slot + codes[action]) & mask)
            slope = slopes[action] * value + l2 * weights[index]
            history[index, 0] += slope * slope
            change = -lr * slope / np.sqrt(history[index, 0] + _EPSILON)
            weights[index] += change
            history[index, 1] += moment * change


@kernel
def _gather(source: Sparse, row: int, dropout: float, state: Array, into: Sparse) -> None:
    """Append a row to the only row of `into`, leaving each feature out with probability `dropout`."""
    starts, ids, values = source
    count, bar = into[0][1], np.uint64(dropout * 2.0**32)
    for at in range(starts[row], starts[row + 1]):
        state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        into[1][count] = ids[at]
        into[2][count] = (values[at] if len(values) else 1.0) / (1 - dropout)
        count += (state[0] >> np.uint64(32)) >= bar
    into[0][1] = count


@kernel
def learn(
    weights: Floats,
    history: Floats,
    own: Sparse,
    shared: Sparse,
    shared_row: Ints,
    per_action: Sparse,
    codes: Ints,
    regrets: Floats,
    order: Ints,
    objective: tuple[int, float, bool],
    rates: Floats,
    dropout: float,
    seed: int,
) -> float:
    """A step for each state in `order`; returns the sum of their objectives. `rates` is (lr, l2, moment)."""
    width, total = codes.shape[1], 0.0
    longest = np.diff(own[0]).max() + (np.diff(shared[0]).max() if len(shared_row) else 0)
    kept = (np.zeros(2, np.int64), np.empty(longest + 1, np.uint32), np.empty(longest + 1, np.float32))
    state, no_code = np.full(1, seed, np.uint64), np.zeros(1, np.int64)
    scores, slopes = np.empty(width, np.float32), np.empty(width, np.float32)
    moving = np.empty(width, np.int64)
    for row in order:
        kept[0][1] = 0
        _gather(own, row, dropout, state, kept)
        if len(shared_row):
            _gather(shared, shared_row[row], dropout, state, kept)
        scores[:] = 0
        _add_coded(weights, kept, 0, codes[row], scores)
        for c in range(width if len(per_action[0]) else 0):
            _add_fixed(weights, per_action, row * width + c, scores[c : c + 1])
        total += gradient(objective[0], objective[1], objective[2], scores, regrets[row], slopes)
        count = 0
        for c in range(width):
            if abs(slopes[c]) > _NEGLIGIBLE:
                if len(per_action[0]):
                    _descend(weights, history, per_action, row * width + c, no_code, slopes[c : c + 1], rates)
                moving[count], slopes[count] = codes[row, c], slopes[c]
                count += 1
        if count:
            _descend(weights, history, kept, 0, moving[:count], slopes[:count], rates)
    return total
