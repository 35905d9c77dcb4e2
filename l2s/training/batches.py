"""The order of an epoch: batches of examples of similar size, each cut into chunks of similar total size."""

import heapq

import numpy as np

from l2s.config.setup import Training
from l2s.core.arrays import Ints

_SORTED_BATCHES = 32  # this many batches are drawn at once and sorted by size
_UNEVEN = 1.1  # chunks are evened out if the largest exceeds their mean by this factor


def epoch_batches(sizes: Ints, training: Training, rng: np.random.Generator) -> list[list[Ints]]:
    """The examples of each chunk of each batch. They are bucketed by size, so episodes end together."""
    order, batch, chunk = rng.permutation(len(sizes)), training.batch, training.chunk
    if training.tokens:
        chunks = -(-batch // chunk)
        by_tokens = _by_tokens(order, sizes.clip(1), chunks * training.tokens)
        batches = [_chunks(ids, sizes, min(chunks, len(ids)), len(ids)) for ids in by_tokens]
    else:
        order = order[np.lexsort([sizes[order], np.arange(len(order)) // (batch * _SORTED_BATCHES)])]
        by_count = (order[at : at + batch] for at in range(0, len(order), batch))
        batches = [_chunks(ids, sizes, -(-len(ids) // chunk), chunk) for ids in by_count]
    return [batches[number] for number in rng.permutation(len(batches))]


def _by_tokens(order: Ints, sizes: Ints, tokens: int) -> list[Ints]:
    """Batches of about so many tokens, give or take half an example at each end."""

    def cut(ids: Ints, wanted: int) -> list[Ints]:
        ends = sizes[ids].cumsum()
        part = (2 * ends - sizes[ids]) * max(round(ends[-1] / wanted), 1) // (2 * ends[-1])
        return np.split(ids, np.diff(part).nonzero()[0] + 1)

    spans = cut(order, tokens * _SORTED_BATCHES)
    return [ids for span in spans for ids in cut(span[sizes[span].argsort(kind="stable")], tokens)]


def _chunks(ids: Ints, sizes: Ints, count: int, most: int) -> list[Ints]:
    """The examples, which come by rising size, are dealt out in turn, unless a few large ones stand out."""
    dealt = [ids[first::count].copy() for first in range(count)]
    if count == 1 or max(sizes[chunk].sum() for chunk in dealt) <= _UNEVEN * sizes[ids].sum() / count:
        return dealt
    chunks: list[list[int]] = [[] for _ in range(count)]
    lightest = [(0, 0, number) for number in range(count)]  # a heap of the chunks with room
    for index in ids[::-1].tolist():
        total, members, number = heapq.heappop(lightest)
        chunks[number].append(index)
        if members + 1 < most:
            heapq.heappush(lightest, (total + int(sizes[index]), members + 1, number))
    return [np.array(chunk[::-1]) for chunk in chunks]
