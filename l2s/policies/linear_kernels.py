"""Compiled scoring and AdaGrad for the hashed linear policy.

The weight of feature f for the action with code a is at (slot(f) + a) & mask, so the weights of a fixed
set of actions lie side by side. Sparse rows arrive as their three arrays: starts, ids and values.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from l2s.core.arrays import Array, Floats, Ints, inlined_kernel, kernel, summing_kernel
from l2s.objectives.gradients import EXPECTED, REGRESSION, Compiled, gradient

# For an objective without a compiled gradient, `learn` is called with SCORE and then with APPLY.
SCORE, APPLY = REGRESSION + 1, REGRESSION + 2

# Gradients below this are not worth the memory traffic, and leaving them out keeps the table sparse.
_NEGLIGIBLE = 2e-3
_EPSILON = np.float32(0.05)  # under AdaGrad's root: keeps a first, tiny gradient from making a full step
_AHEAD = np.uint64(48)  # how many features ahead weights are fetched
LANES = 8  # weights in one vector

Sparse = tuple[Ints, Array, Floats]
Journal = tuple[Array, Array, Floats, Ints]
"""The weights that have changed: a bit for each, their places, their old values, and [1] their number."""


def _prefetch_code(_: Any, array: Any, index: Any) -> Any:
    """Start to load an entry. The table is far larger than the caches, so waiting for it is the main cost."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # a read, of data to keep

    return types.void(array, index), emit


def _add_lanes_code(_: Any, totals: Any, at: Any, weights: Any, first: Any, value: Any) -> Any:
    """`totals[at:][:LANES] += value * weights[first:][:LANES]` as one vector, which numba does not make."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def address(place: int) -> Any:
            data = context.make_array(signature.args[place])(context, builder, arguments[place]).data
            return builder.bitcast(builder.gep(data, [arguments[place + 1]]), vector.as_pointer())

        values = vector(ir.Undefined)
        for lane in range(LANES):
            values = builder.insert_element(values, arguments[4], cgutils.int32_t(lane))
        product = builder.fmul(values, builder.load(address(2), align=4))
        builder.store(builder.fadd(builder.load(address(0), align=4), product), address(0), align=4)

    return types.void(totals, at, weights, first, types.float32), emit


prefetch: Any = intrinsic(_prefetch_code)
_add_lanes: Any = intrinsic(_add_lanes_code)


@kernel
def slot_of(feature: int | np.uint64, mask: np.uint64) -> np.uint64:
    # Unsigned, here and below, because numba tests every signed index for being negative.
    return ((np.uint64(feature) * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(29)) & mask


@inlined_kernel
def prefetch_weights(weights: Floats, first: np.uint64, count: int) -> None:
    prefetch(weights, first + np.uint64(count - 1))
    for line in range(0, count - 1, 16):
        prefetch(weights, first + np.uint64(line))


@inlined_kernel
def add_weights(totals: Floats, weights: Floats, first: np.uint64, value: Any) -> None:
    """`totals += value * weights[first:]`, for a whole number of `LANES`."""
    room, mask = np.uint64(len(totals)), np.uint64(len(weights) - 1)
    if first + room <= mask:
        for action in range(np.uint64(0), room, np.uint64(LANES)):
            _add_lanes(totals, action, weights, first + action, np.float32(value))
    else:  # the weights wrap around the end of the table
        for action in range(room):
            totals[action] += np.float32(value) * weights[(first + action) & mask]


@kernel
def score_fixed(weights: Floats, rows: Sparse, scores: Floats) -> None:
    """Add to `scores` [R, K] what each row gives the actions 0 to K - 1."""
    if scores.shape[1] <= 3:
        _score_three(weights, rows, scores)
        return
    starts, ids, values = rows
    mask, width, last = np.uint64(len(weights) - 1), np.uint64(scores.shape[1]), np.uint64(len(ids) - 1)
    totals = np.empty(-(-scores.shape[1] // LANES) * LANES, np.float32)
    for row in range(len(scores)):
        totals[:] = 0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch_weights(weights, slot_of(ids[min(at + _AHEAD, last)], mask), len(totals))
            add_weights(totals, weights, slot_of(ids[at], mask), values[at] if len(values) else np.float32(1))
        for action in range(width):
            scores[row, action] += totals[action]


@kernel
def _score_three(weights: Floats, rows: Sparse, scores: Floats) -> None:
    """So few sums are quickest in registers."""
    starts, ids, values = rows
    mask, last, one, two = np.uint64(len(weights) - 1), np.uint64(len(ids) - 1), np.uint64(1), np.uint64(2)
    for row in range(len(scores)):
        a = b = c = np.float32(0)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            coming = slot_of(ids[min(at + _AHEAD, last)], mask)
            prefetch(weights, coming)
            prefetch(weights, coming + two)
            first, value = slot_of(ids[at], mask), values[at] if len(values) else np.float32(1)
            a += value * weights[first]
            b += value * weights[(first + one) & mask]
            c += value * weights[(first + two) & mask]
        for action, total in enumerate((a, b, c)):
            if action < scores.shape[1]:
                scores[row, action] += total


@kernel
def score_coded(weights: Floats, rows: Sparse, codes: Ints, scores: Floats) -> None:
    """Add to `scores` [R, C] what each row gives the actions with `codes` [R, C]."""
    starts, ids, values = rows
    mask, totals = np.uint64(len(weights) - 1), np.empty(codes.shape[1], np.float32)
    for row in range(len(scores)):
        totals[:] = 0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            slot, value = slot_of(ids[at], mask), values[at] if len(values) else np.float32(1)
            for action in range(len(totals)):
                totals[action] += value * weights[(slot + np.uint64(codes[row, action])) & mask]
        for action in range(len(totals)):
            scores[row, action] += totals[action]


@kernel
def _gather(
    rows: Sparse,
    row: int,
    mask: np.uint64,
    dropout: float,
    random_state: Array,
    slots: Array,
    amounts: Floats,
    count: int,
) -> int:
    """Append a row's slots and values to the first `count`, leaving each out with probability `dropout`."""
    starts, ids, values = rows
    state, bar, scale = random_state[0], np.uint64(dropout * 2.0**32), np.float32(1 / (1 - dropout))
    for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        slots[np.uint64(count)] = slot_of(ids[at], mask)
        amounts[np.uint64(count)] = values[at] * scale if len(values) else scale
        count += (state >> np.uint64(32)) >= bar
    random_state[0] = state
    return count


@kernel
def _largest(regrets: Floats) -> np.float32:
    largest = np.float32(0)
    for regret in regrets:
        if largest < regret < np.inf:
            largest = regret
    return largest


@kernel
def _are_in_a_row(codes: Ints, regrets: Floats) -> bool:
    """Whether the weights of a state's actions lie side by side."""
    others = 0
    for c in range(len(codes)):
        others += (codes[c] != c) & (regrets[c] < np.inf)
    return not others


@kernel
def _longest(starts: Ints) -> int:
    longest = 0
    for row in range(len(starts) - 1):
        longest = max(longest, starts[row + 1] - starts[row])
    return longest


@kernel
def _note(journal: Journal, weights: Floats, slots: Array, offset: np.uint64) -> None:
    """Enter the weights that are about to change, each only once."""
    bits, places, old, number = journal
    mask, count = np.uint64(len(weights) - 1), np.uint64(number[0])
    for slot in slots:
        index = (slot + offset) & mask
        byte, bit = index >> np.uint64(3), np.uint64(1) << (index & np.uint64(7))
        places[count], old[count] = index, weights[index]
        count += np.uint64(bits[byte] & bit == 0)
        bits[byte] |= bit
    number[0] = count


@kernel
def close(journal: Journal, weights: Floats) -> tuple[Array, Floats, Floats]:
    """Empty the journal. It returns its places, with their old and their new values."""
    bits, places, old, number = journal
    count, number[0] = number[0], 0
    new = np.empty(count, np.float32)
    for at in range(count):
        bits[places[at] >> np.uint32(3)], new[at] = 0, weights[places[at]]
    return places[:count].copy(), old[:count].copy(), new


@summing_kernel
def learn(
    weights: Floats,
    history: Floats,
    journal: Journal,
    problem: tuple[Sparse, Sparse, Ints, Sparse, Ints, Floats],
    order: Ints,
    objective: Compiled,
    rates: Floats,
    dropout: float,
    seed: int,
    exchanged: Floats,
) -> float:
    """An AdaGrad step for each state in `order`; returns the sum of their objectives.

    `rates` is (lr, l2, earlier). `history` [size, 2] sums each weight's squared gradients, and its changes
    times `earlier`, the weight of the earlier batches in the average. SCORE only writes the scores
    into `exchanged` [N, C], and APPLY reads their gradients from it. A `journal` without bits is not kept.
    """
    own, shared, shared_row, per_action, codes, regrets = problem
    mask, width, (lr, l2, earlier) = np.uint64(len(weights) - 1), codes.shape[1], rates
    room = _longest(own[0]) + _longest(shared[0]) + width * _longest(per_action[0])
    slots, amounts = np.empty(room + 1, np.uint64), np.empty(room + 1, np.float32)
    ends = np.empty(width + 1, np.int64)  # in `slots`: of the state's features, then of each action's own
    scores, slopes = np.empty(width, np.float32), np.empty(width, np.float32)
    totals = np.empty(-(-width // LANES) * LANES, np.float32)
    read = len(totals) if width > 3 else width  # how many of a feature's weights are loaded
    random_state, total = np.full(1, seed, np.uint64), 0.0
    for number, row in enumerate(order):
        coming = order[min(number + 1, len(order) - 1)]  # whose weights load during this step
        for at in range(own[0][coming], own[0][coming + 1]):
            prefetch_weights(weights, slot_of(own[1][at], mask), read)
        if len(shared_row):
            for at in range(shared[0][shared_row[coming]], shared[0][shared_row[coming] + 1]):
                prefetch_weights(weights, slot_of(shared[1][at], mask), read)
        count = _gather(own, row, mask, dropout, random_state, slots, amounts, 0)
        if len(shared_row):
            count = _gather(shared, shared_row[row], mask, dropout, random_state, slots, amounts, count)
        ends[:] = count
        for c in range(width if len(per_action[0]) else 0):
            ends[c + 1] = _gather(
                per_action, row * width + c, mask, 0.0, random_state, slots, amounts, ends[c]
            )
        for c in range(width if codes[row, 0] > width else 0):  # hashed codes lie anywhere
            for at in range(count):
                prefetch(weights, (slots[at] + np.uint64(codes[row, c])) & mask)
        in_a_row = width > 3 and _are_in_a_row(codes[row], regrets[row])
        totals[:] = 0
        for at in range(count if in_a_row else 0):
            add_weights(totals, weights, slots[at], amounts[at])
        for c in range(width):
            code, score = np.uint64(codes[row, c]), totals[c]
            for at in range(count if regrets[row, c] < np.inf and not in_a_row else 0):
                score += amounts[at] * weights[(slots[at] + code) & mask]
            for at in range(ends[c], ends[c + 1]):
                score += amounts[at] * weights[slots[at]]
            scores[c] = score
        if objective[0] == SCORE:
            exchanged[row] = scores
            continue
        if objective[0] == APPLY:
            slopes[:] = exchanged[row]
        else:
            total += gradient(objective, scores, regrets[row], slopes)
        unit = np.float32(1)
        if objective[1] or objective[0] >= EXPECTED:  # the gradient is in units of loss, which may be tiny
            unit = min(unit, _largest(regrets[row]))
        negligible, epsilon = _NEGLIGIBLE * unit, _EPSILON * unit * unit
        for c in range(width):
            for at in range(count if abs(slopes[c]) > negligible else 0):
                prefetch(history, np.uint64(2) * ((slots[at] + np.uint64(codes[row, c])) & mask))
        for c in range(width):
            if abs(slopes[c]) <= negligible:
                continue
            for first, end, offset in ((0, count, codes[row, c]), (ends[c], ends[c + 1], 0)):
                if len(journal[0]):
                    _note(journal, weights, slots[first:end], np.uint64(offset))
                for at in range(first, end):
                    index = (slots[at] + np.uint64(offset)) & mask
                    slope = slopes[c] * amounts[at] + l2 * weights[index]
                    history[index, 0] += slope * slope
                    change = -lr * slope / np.sqrt(history[index, 0] + epsilon)
                    weights[index] += change
                    history[index, 1] += earlier * change
    return total
