"""The losses of a whole summary, and the greedy reference. None of the losses splits by step."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from l2s.core.arrays import Array, Floats, Ints, kernel, starts_of
from l2s.core.space import Loss, Reference, States
from l2s.tasks.timeline.events import Judgements
from l2s.tasks.timeline.scoring import F1_SHARE, latency_factor, relevance
from l2s.tasks.timeline.space import SummarySpace

LossName = Literal["dice", "f1", "h", "f1_h"]


class SummaryLoss(Loss):
    """One minus a measure of the selected sentences, in percent, which puts one decision's regret near 1."""

    def __init__(self, name: LossName, space: SummarySpace, targets: Sequence[Judgements]) -> None:
        self._space, self._measure = space, get_args(LossName).index(name)
        worths = [relevance(judged) for judged in targets]
        gains = [
            worth[judged.matches[:, 0]]
            * latency_factor(stream.time[judged.sentence] - judged.known[judged.matches[:, 0]])
            for judged, worth, stream in zip(targets, worths, space.streams, strict=True)
        ]
        self._tables = (
            starts_of(np.concatenate([np.diff(judged.starts) for judged in targets])),
            np.concatenate([judged.matches for judged in targets]),
            np.concatenate(gains),
            np.concatenate([judged.lengths for judged in targets]),
            np.array([judged.nugget_words for judged in targets]),
            starts_of([len(worth) for worth in worths]),
            np.concatenate([np.sort(worth)[::-1].cumsum() for worth in worths]),
            F1_SHARE,
        )

    def end(self, states: States) -> Floats:
        return self.finished_greedily(states)

    def finished_greedily(self, states: States) -> Floats:
        """The loss [N] if the reference makes the decisions that are left."""
        space = self._space
        measures = _measures(
            states.example, states.step, states.data, space.first, space.length, *self._tables
        )
        losses: Floats = 100 * (1 - measures[:, self._measure])
        return losses


class Greedy(Reference):
    """Selects a sentence exactly when it holds a nugget that the summary lacks."""

    def __init__(self, space: SummarySpace, targets: Sequence[Judgements], loss: SummaryLoss) -> None:
        self._first, self._loss = space.first, loss
        self._starts = starts_of(np.concatenate([np.diff(judged.starts) for judged in targets]))
        offsets = starts_of([len(judged.known) for judged in targets])
        self._nugget = np.concatenate(
            [judged.matches[:, 0] + at for judged, at in zip(targets, offsets, strict=False)]
        )
        sentence = np.concatenate([judged.sentence for judged in targets]).astype(np.uint64)
        # The sentences that hold each nugget, as bits like a state's.
        self._holders = np.zeros((offsets[-1], space.start().data.shape[1]), np.uint64)
        np.bitwise_or.at(self._holders, (self._nugget, sentence // 64), np.uint64(1) << sentence % 64)

    def best(self, states: States) -> Ints:
        rows = self._first.take(states.example) + states.step
        actions: Ints = _brings_news(rows, states.data, self._starts, self._nugget, self._holders)
        return actions[:, None, None]

    def cost_to_go(self, states: States) -> Floats:
        return self._loss.finished_greedily(states)


@kernel
def _brings_news(rows: Ints, bits: Array, starts: Ints, nugget: Ints, holders: Array) -> Ints:
    select = np.zeros(len(rows), np.int32)
    for n, row in enumerate(rows):
        for match in range(starts[row], starts[row + 1]):
            told = np.uint64(0)
            for word in range(bits.shape[1]):
                told |= bits[n, word] & holders[nugget[match], word]
            select[n] |= told == 0
    return select


@kernel
def _measures(
    example: Ints,
    decided: Ints,
    bits: Array,
    first: Ints,
    length: Ints,
    starts: Ints,
    matches: Ints,
    gains: Floats,
    words: Ints,
    nugget_words: Floats,
    nugget_starts: Ints,
    best_worth: Floats,
    f1_share: float,
) -> Floats:
    """The measures [N, 4] of `LossName`. `best_worth` has running sums of relevance, the highest first."""
    out = np.zeros((len(example), 4))
    credited_at = np.empty(np.diff(nugget_starts).max(), np.int64)
    for n, e in enumerate(example):
        nuggets = nugget_starts[e + 1] - nugget_starts[e]
        credited_at[:nuggets] = length[e]
        updates = wanted = agreed = found = idle_words = 0
        gain = 0.0
        for t in range(length[e]):
            row = first[e] + t
            news = False
            for match in range(starts[row], starts[row + 1]):
                news |= credited_at[matches[match, 0]] > t
            wanted += news
            if not (news if t >= decided[n] else bits[n, t >> 6] >> np.uint64(t & 63) & np.uint64(1) != 0):
                continue
            updates += 1
            agreed += news
            idle_words += words[row]
            reach = 0
            for match in range(starts[row], starts[row + 1]):
                nugget, start, end = matches[match, 0], matches[match, 1], matches[match, 2]
                if credited_at[nugget] > t:
                    credited_at[nugget] = t
                    found += 1
                    gain += gains[match]
                if credited_at[nugget] == t:
                    idle_words -= max(end - max(start, reach), 0)
                    reach = max(reach, end)
        out[n, 0] = 2 * agreed / (updates + wanted) if updates + wanted else 1
        if updates:
            top = min(updates, nuggets)
            ideal = (updates + idle_words / nugget_words[e]) * best_worth[nugget_starts[e] + top - 1] / top
            out[n, 1] = 2 * found / (updates + nuggets)
            out[n, 2] = 2 * gain / (ideal + best_worth[nugget_starts[e + 1] - 1])
            out[n, 3] = out[n, 1] ** f1_share * out[n, 2] ** (1 - f1_share)
    return out
