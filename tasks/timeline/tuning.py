"""Choosing the threshold on whole dev streams.

A policy that was trained on samples meets many more sentences in a whole stream, and selects too many.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from l2s.core.arrays import Floats
from l2s.search.rollin import end_states
from l2s.tasks.timeline.space import SummarySpace
from l2s.tasks.timeline.stream import Stream

if TYPE_CHECKING:
    from l2s.policies.predictor import Predictor

Summaries = Sequence[Sequence[int]]

_THRESHOLDS = np.arange(4, -4.1, -0.2).round(1) + 0.0  # with no negative zero
_GROUPS = range(18, len(_THRESHOLDS), 4)  # few sentences pass the high ones, so more are tried at once
_PAST_THE_PEAK, _LONG = 0.75, 0.04


def best_threshold(
    predictor: "Predictor",
    streams: Sequence[Stream],
    max_similarity: float,
    merit: Callable[[Summaries], Sequence[float]],
) -> float:
    """Lower the threshold until the merit is well past its peak: longer summaries are slow, and no better."""
    merits: list[Sequence[float]] = []
    sentences = sum(len(stream.time) for stream in streams)
    for thresholds in np.split(_THRESHOLDS, _GROUPS):
        space = SummarySpace(streams, thresholds.tolist(), max_similarity)
        summaries = space.summaries(end_states(space, predictor.agent(space)))
        by_threshold = [summaries[index :: len(thresholds)] for index in range(len(thresholds))]
        merits += map(merit, by_threshold)
        long = sum(map(len, by_threshold[-1])) > _LONG * sentences
        if long and sum(merits[-1]) < _PAST_THE_PEAK * max(map(sum, merits)):
            break
    return least_change(_THRESHOLDS[: len(merits)], np.array(merits))


def least_change(thresholds: Floats, merits: Floats) -> float:
    """The threshold nearest 0 that is within a standard error of the best, by merits [thresholds, events].

    A few events give a jagged curve whose peak is mostly luck, and training, on more events, chose 0.
    """
    smooth = sliding_window_view(np.pad(merits, [(2, 2), (0, 0)], "edge"), 5, axis=0) @ [1, 2, 3, 2, 1]
    behind = smooth[smooth.mean(axis=1).argmax()] - smooth
    error = behind.std(axis=1) / np.sqrt(max(merits.shape[1] - 1, 1))
    good = thresholds[behind.mean(axis=1) <= error]
    return float(good[np.abs(good).argmin()])
