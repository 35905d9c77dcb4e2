"""The cost-to-go of editing in one pass.

It is the least sum, over the places j in the target, of the output's distance to target[:j] and the cost of
making target[j:] out of the rest of the source.
"""

from typing import NamedTuple

import numpy as np

from l2s.core.arrays import Floats, Ints, kernel, starts_of
from l2s.tasks.text_edit.games.scripts import EDITS_PER_ERROR, Goals

KEEP, DELETE, SUBSTITUTE = range(3)  # then one tag to substitute each writable token, and one to insert it

# A cost is three numbers in one, the weightiest first: the loss in edits, edit_rarity, and insertions.
_ODD, _EDIT = 1 << 18, 1 << 40
_ERROR = _EDIT * EDITS_PER_ERROR
_NEVER = 1 << 61


class Tables(NamedTuple):
    """The tables of all examples, flat. Each has a column for every j, and `height` rows."""

    sources: Ints  # each followed by a 0
    source_starts: Ints
    targets: Ints
    target_starts: Ints
    place: Ints  # [V] among the writable tokens, or -1
    edit_rarity: Ints
    height: int
    starts: Ints
    rest: Ints  # [i, j] the cost of source[i:] against target[j:]
    # A cache: successive states of an example mostly share their output, and so the rows of its distances.
    distances: Ints  # [k, j] between cached[:k] and target[:j]
    cached: Ints  # [examples, height] ended by a 0


def tables(
    sources: Ints, source_starts: Ints, goals: Goals, place: Ints, edit_rarity: Ints, width: int
) -> Tables:
    targets, starts = goals.ids, goals.starts
    height = max(width, int(np.diff(source_starts).max())) + 1
    cells = starts_of((np.diff(starts) + 1) * height)
    empty = (np.zeros(cells[-1], np.int64), np.zeros(cells[-1], np.int32))
    cached = np.zeros((len(starts) - 1, height), np.int32)
    made = Tables(sources, source_starts, targets, starts, place, edit_rarity, height, cells, *empty, cached)
    _fill(made)
    return made


@kernel
def _parts(tables: Tables, example: int) -> tuple[Ints, Ints, Ints, Ints]:
    source = tables.sources[tables.source_starts[example] : tables.source_starts[example + 1] - 1]
    target = tables.targets[tables.target_starts[example] : tables.target_starts[example + 1]]
    start, end, shape = tables.starts[example], tables.starts[example + 1], (tables.height, len(target) + 1)
    return source, target, tables.rest[start:end].reshape(shape), tables.distances[start:end].reshape(shape)


@kernel
def _options(
    source: Ints, target: Ints, place: Ints, edit_rarity: Ints, rest: Ints, i: int, j: int
) -> tuple[int, int, int, int]:
    """The cost from (i, j) of keeping, deleting, substituting target[j] and inserting it."""
    keep = delete = substitute = insert = _NEVER
    writes = j < len(target) and target[j] < len(place) and place[target[j]] >= 0
    if writes:
        insert = rest[i, j + 1] + _EDIT + edit_rarity[0, 1 + place[target[j]]] * _ODD + 1
    if i == len(source):
        return (len(target) - j) * _ERROR, delete, substitute, insert
    keep = rest[i + 1, j] + _ERROR
    if j < len(target):
        keep = min(keep, rest[i + 1, j + 1] + (source[i] != target[j]) * _ERROR)
    if source[i] < len(place):
        delete = rest[i + 1, j] + _EDIT + edit_rarity[source[i], 0] * _ODD
        if writes:
            substitute = rest[i + 1, j + 1] + _EDIT + edit_rarity[source[i], 1 + place[target[j]]] * _ODD
    return keep, delete, substitute, insert


@kernel
def _fill(tables: Tables) -> None:
    for example in range(len(tables.cached)):
        source, target, rest, distances = _parts(tables, example)
        distances[0] = np.arange(len(target) + 1)
        for i in range(len(source), -1, -1):
            for j in range(len(target), -1, -1):
                missed = rest[i, j + 1] + _ERROR if j < len(target) else _NEVER
                rest[i, j] = min(
                    missed, min(_options(source, target, tables.place, tables.edit_rarity, rest, i, j))
                )


@kernel
def _distances(output: Ints, target: Ints, cached: Ints, distances: Ints) -> Ints:
    shared = 0
    while shared < len(output) and cached[shared] == output[shared]:
        shared += 1
    for k in range(shared, len(output)):
        cached[k], cached[k + 1] = output[k], 0
        above, row = distances[k], distances[k + 1]
        row[0] = k + 1
        for j in range(len(target)):
            row[j + 1] = min(above[j] + (output[k] != target[j]), above[j + 1] + 1, row[j] + 1)
    return distances[len(output)]  # type: ignore[no-any-return]


@kernel
def best_tags(
    tables: Tables,
    examples: Ints,
    at: Ints,
    inserts_left: Ints,
    outputs: Ints,
    lengths: Ints,
    first_insert: int,
) -> tuple[Floats, Ints]:
    """The cost-to-go [N], NaN where it would take too many insertions, and the best legal tags [N, C]."""
    losses = np.empty(len(examples))
    costs = np.empty(2 * first_insert - SUBSTITUTE, np.int64)
    best, most = np.full((len(examples), len(costs)), -1, np.int32), 1
    for row, example in enumerate(examples):
        source, target, rest, distances = _parts(tables, example)
        so_far = _distances(outputs[row, : lengths[row]], target, tables.cached[example], distances)
        costs[:] = _NEVER
        for j in range(len(target) + 1):
            keep, delete, substitute, insert = _options(
                source, target, tables.place, tables.edit_rarity, rest, at[row], j
            )
            before = so_far[j] * _ERROR
            costs[KEEP] = min(costs[KEEP], before + keep)
            costs[DELETE] = min(costs[DELETE], before + delete)
            if insert < _NEVER:
                place = tables.place[target[j]]
                costs[SUBSTITUTE + place] = min(costs[SUBSTITUTE + place], before + substitute)
                costs[first_insert + place] = min(costs[first_insert + place], before + insert)
        least = costs.min() // _EDIT
        tags = np.flatnonzero((costs // _EDIT == least) & (costs % _ODD <= inserts_left[row]))
        best[row, : len(tags)] = tags[np.argsort(costs[tags], kind="mergesort")]
        losses[row], most = least / EDITS_PER_ERROR, max(most, len(tags))
        if not len(tags):
            legal = costs if inserts_left[row] else costs[:first_insert]
            best[row, 0], losses[row] = legal.argmin(), np.nan
    return losses, best[:, :most].copy()
