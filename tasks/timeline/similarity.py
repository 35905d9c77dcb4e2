"""How a sentence compares with the summary so far."""

import numpy as np

from l2s.core.arrays import Array, Floats, Ints, kernel
from l2s.tasks.timeline.stream import Stream

SUMMARY = (
    *(
        "constant",
        "empty",
        "size",
        "cosine",
        "cosine_squared",
        "cosine_sum",
        "latent",
        "same_document",
        "hours",
    ),
    *("new_share", "new_topical_share", "new_topical_mass", "new_numbers"),
    *("cosine*news", "new_share*news", "size*news"),
)
_WIDTH = len(SUMMARY)
_ONE = np.uint64(1)
# Multiplying a power of two by this de Bruijn number leaves a different value in the top six bits for each.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_BIT = np.argsort([(int(_DE_BRUIJN) << bit) % 2**64 >> 58 for bit in range(64)])


def dissimilar(stream: Stream, rows: Ints, limit: float) -> Ints:
    """The rows whose tf-idf cosine to each row kept before them is below the limit. 1 keeps all."""
    if limit >= 1:
        return rows
    kept: Ints = _dissimilar(rows, limit, stream.size, stream.terms, stream.weights)
    return kept


def resembles(stream: Stream, row: int, others: Ints, limit: float) -> bool:
    """Whether `dissimilar` would drop the row after keeping the others."""
    return limit < 1 and bool(_resembles(row, others, limit, stream.size, stream.terms, stream.weights))


@kernel
def _overlap(a: int, b: int, size: Ints, terms: Array, weights: Floats) -> tuple[float, np.uint64]:
    """The cosine of two sentences, and the set of a's terms that b has."""
    cosine, shared = 0.0, np.uint64(0)
    i = j = 0
    while i < size[a] and j < size[b]:
        x, y = terms[a, i], terms[b, j]
        if x == y:
            cosine += weights[a, i] * weights[b, j]
            shared |= _ONE << np.uint64(i)
        i += x <= y
        j += y <= x
    return cosine, shared


@kernel
def _resembles(row: int, others: Ints, limit: float, size: Ints, terms: Array, weights: Floats) -> bool:
    for other in others[::-1]:  # noqa: SIM110 (numba has no generator expressions)
        if _overlap(row, other, size, terms, weights)[0] >= limit:
            return True
    return False


@kernel
def _dissimilar(rows: Ints, limit: float, size: Ints, terms: Array, weights: Floats) -> Ints:
    kept, count = np.empty_like(rows), 0
    for row in rows:
        if not _resembles(row, kept[:count], limit, size, terms, weights):
            kept[count] = row
            count += 1
    return kept[:count]


@kernel
def summary_features(
    example: Ints,
    position: Ints,
    bits: Array,
    first: Ints,
    memo_first: Ints,
    memo_cosines: Floats,
    memo_shared: Array,
    static: Floats,
    estimates: Floats,
    time: Floats,
    document: Ints,
    latent: Floats,
    size: Ints,
    terms: Array,
    weights: Floats,
    topical: Floats,
) -> Floats:
    """The features [N, len(SUMMARY)] of N states, each near 0 on average and of a spread near 1."""
    out = np.empty((len(example), _WIDTH), np.float32)
    for n in range(len(example)):
        t, base, memo = np.int64(position[n]), first[example[n]], memo_first[example[n]]
        a, last = base + t, base + t
        count = kin = 0
        nearest = nearest_latent = total = np.float32(0)
        covered = np.uint64(0)
        for word in range((t >> 6) + 1):
            left = bits[n, word]
            while left:
                lowest = left & ~(left - _ONE)
                left ^= lowest
                j = 64 * word + _BIT[lowest * _DE_BRUIJN >> np.uint64(58)]
                last, slot = base + j, memo + t * (t - 1) // 2 + j
                if memo >= 0 and memo_cosines[slot, 0] != 0:
                    cosine, closeness, shared = (
                        memo_cosines[slot, 0],
                        memo_cosines[slot, 1],
                        memo_shared[slot],
                    )
                else:
                    exact, shared = _overlap(a, last, size, terms, weights)
                    # Never 0, which marks a pair that the memo does not hold yet.
                    cosine, closeness = np.float32(exact + 1e-9), np.float32(0)
                    for axis in range(latent.shape[1]):
                        closeness += latent[a, axis] * latent[last, axis]
                    if memo >= 0:
                        memo_cosines[slot, 0], memo_cosines[slot, 1], memo_shared[slot] = (
                            cosine,
                            closeness,
                            shared,
                        )
                count += 1
                kin += document[a] == document[last]
                nearest, nearest_latent = max(nearest, cosine), max(nearest_latent, closeness)
                total += cosine * cosine
                covered |= shared
        new = new_mass = mass = numbers = np.float32(0)
        for i in range(size[a]):
            fresh = np.float32(~covered >> np.uint64(i) & _ONE)
            new += fresh * weights[a, i] * weights[a, i]
            new_mass += fresh * topical[a, i]
            mass += topical[a, i]
            numbers += fresh * np.float32(terms[a, i] & 1)
        news = static[a, 1]
        out[n, 0] = 1
        out[n, 1] = count == 0
        out[n, 2] = np.log(np.float32(1 + count)) - 2
        out[n, 3] = 4 * nearest - 1
        out[n, 4] = 4 * nearest * nearest - 0.5
        out[n, 5] = 2 * np.sqrt(total) - 1
        out[n, 6] = 4 * nearest_latent - 2.5
        out[n, 7] = kin > 0 and document[a] != 0
        out[n, 8] = np.log(np.float32(1 + max(time[a] - time[last], 0) / 3600)) - 1
        out[n, 9] = 4 * new - 2
        out[n, 10] = 4 * new_mass / (mass + 1) - 1.2
        out[n, 11] = np.log(np.float32(1) + new_mass) - 1.5
        out[n, 12] = np.minimum(numbers, 3) - 0.5
        out[n, 13] = out[n, 3] * news / 2
        out[n, 14] = out[n, 9] * news / 2
        out[n, 15] = out[n, 2] * news / 2
    return out
