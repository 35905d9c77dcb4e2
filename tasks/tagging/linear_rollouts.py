"""The linear tagger's roll-ins and roll-outs as kernels. They give what `l2s.search` finds step by step."""

import numpy as np

from l2s.core.arrays import Array, Floats, Ints, inlined_kernel, kernel
from l2s.policies.linear_kernels import LANES, add_weights, prefetch_weights, slot_of
from l2s.policies.templates import feature
from l2s.tasks.tagging.features import HISTORY, READS_TWO

# As constants of the kernels, the templates' loops are unrolled.
_ALL, _ONE_TAG, _TWO_TAGS = (
    (HISTORY.columns[own], HISTORY.salts[own]) for own in (slice(None), ~READS_TWO, READS_TWO)
)
_MEMO_BITS = 12
_AHEAD = 6  # how many states ahead weights are fetched


@kernel
def greedy_tags(
    starts: Ints, following: Ints, atoms: Array, shared: Floats, weights: Floats
) -> tuple[Ints, Ints, Ints]:
    """Each token's tag [T, 1], the state before it [T, 2], and each sentence's last state."""
    tags, states = np.empty((len(atoms), 1), np.int32), np.empty((len(atoms), 2), np.int32)
    ends, mask = np.zeros((len(starts) - 1, 2), np.int32), np.uint64(len(weights) - 1)
    totals, (columns, salts) = np.empty(-(-shared.shape[1] // LANES) * LANES, np.float32), _ALL
    for sentence, state in enumerate(ends):
        for token in range(starts[sentence], starts[sentence + 1]):
            own, best, top = atoms[token], -1, np.float32(0)
            own[-2] = states[token, 0] = state[0]
            own[-1] = states[token, 1] = state[1]
            totals[:] = 0
            for at in range(len(salts)):
                add_weights(totals, weights, slot_of(feature(own, columns, salts, at), mask), 1.0)
            for tag in following[state[0]]:
                if tag >= 0 and (best < 0 or shared[token, tag] + totals[tag] > top):
                    best, top = tag, shared[token, tag] + totals[tag]
            tags[token, 0], state[0], state[1] = best, best + 1, state[0]
    return tags, states, ends


@kernel
def wrong_tags(
    data: Ints,
    tokens: Ints,
    ends: Ints,
    gold: Ints,
    following: Ints,
    atoms: Array,
    shared: Floats,
    weights: Floats,
) -> tuple[Floats, int]:
    """How many wrong tags the greedy policy still gives from each state, and how many states it scored.

    The states come in the order of their `tokens`, and are done from the last, so that a path soon meets one
    whose loss is known.
    """
    count, mask = shared.shape[1], np.uint64(len(weights) - 1)
    room, kinds = -(-count // LANES) * LANES, count + 1
    wrong, scored, scores = np.zeros(len(data)), 0, np.empty(room, np.float32)
    known, losses = np.full(1 << _MEMO_BITS, -1, np.int64), np.empty(1 << _MEMO_BITS)
    # The scores without the features of two tags, for each last tag at two tokens in a row.
    summed, sums = np.full(2 * kinds, -1, np.int64), np.zeros((2 * kinds, room), np.float32)
    keys, costs = np.empty(len(gold), np.int64), np.empty(len(gold))
    barred = np.where(following < 0, np.float32(-np.inf), np.float32(0))
    (columns, salts), (pair_columns, pair_salts) = _ONE_TAG, _TWO_TAGS
    for row in range(len(data) - 1, -1, -1):
        coming = row - _AHEAD
        if coming >= 0 and tokens[coming] < ends[coming]:
            own = atoms[tokens[coming]]
            own[-2] = data[coming, 0]
            for at in range(len(salts)):
                prefetch_weights(weights, slot_of(feature(own, columns, salts, at), mask), room)
        last, before, steps, loss = np.int64(data[row, 0]), np.int64(data[row, 1]), 0, 0.0
        for token in range(tokens[row], ends[row]):
            key = (token * kinds + last) * kinds + before
            entry = _entry(key)
            if known[entry] == key:
                loss = losses[entry]
                break
            own, place = atoms[token], (token & 1) * kinds + last
            own[-2], own[-1] = last, before
            if summed[place] != token:
                summed[place] = token
                for tag in range(np.uint64(count)):
                    sums[np.uint64(place), tag] = shared[np.uint64(token), tag] + barred[np.uint64(last), tag]
                for at in range(len(salts)):
                    add_weights(sums[place], weights, slot_of(feature(own, columns, salts, at), mask), 1.0)
            for tag in range(np.uint64(room)):
                scores[tag] = sums[np.uint64(place), tag]
            for at in range(len(pair_salts)):
                add_weights(scores, weights, slot_of(feature(own, pair_columns, pair_salts, at), mask), 1.0)
            best, top = np.uint64(0), scores[0]
            for tag in range(np.uint64(1), np.uint64(count)):
                best, top = (np.uint64(tag) if scores[tag] > top else best), max(top, scores[tag])
            keys[steps], costs[steps] = key, np.int64(best) != gold[token]
            last, before, steps = np.int64(best) + 1, last, steps + 1
        for step in range(steps - 1, -1, -1):
            loss += costs[step]
            known[_entry(keys[step])], losses[_entry(keys[step])] = keys[step], loss
        wrong[row], scored = loss, scored + steps
    return wrong, scored


@inlined_kernel
def _entry(key: int) -> np.uint64:
    return (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _MEMO_BITS)
