"""Tunes the temperature of sampling, for a task whose loss needs no target."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from l2s.core.arrays import Ints
from l2s.core.space import Space
from l2s.core.task import Example
from l2s.decoding.sampling import Sampling
from l2s.policies.predictor import Predictor
from l2s.search.rollin import path_losses
from l2s.search.streams import stream

_COARSE = (1.0, 0.5, 2.0, 0.25, 4.0, 0.125, 8.0)  # a tie goes to the first
_TRIALS = len(_COARSE) + 2
_FEW, _MANY = 8, 64  # samples of each input
_SHARE, _LEAST_STEPS = 0.05, 10_000  # its budget: this share of training's policy evaluations, or this many
_PROBES = 4  # the inputs that show how long an episode is, and the fewest to tune on


def tuned_temperature(predictor: Predictor, examples: Sequence[Example], evaluations: int) -> float | None:
    """The temperature at which the best of several samples loses least, or None if that costs too much."""
    task, order = predictor.task, stream("temperature").permutation(len(examples))
    probes = task.encode([examples[at].input for at in order[:_PROBES]])
    length = np.mean(
        predictor.in_batches(probes, lambda space, _: predictor.decode(space).ends.step.tolist())
    )
    episodes = int(max(_SHARE * evaluations, _LEAST_STEPS) / max(length, 1) / _TRIALS)
    if episodes < _FEW * _PROBES:
        return None
    samples = int(np.clip(episodes // len(examples), _FEW, _MANY))
    encoded = task.encode([examples[at].input for at in order[: episodes // samples]])

    @cache
    def losses(temperature: float) -> list[float]:
        sampling = replace(predictor, decoder=Sampling(samples, temperature))

        def best(space: Space, rows: Ints) -> list[float]:
            return list(path_losses(task.make_loss(space, [None] * len(rows)), sampling.decode(space)))

        return sampling.in_batches(encoded, best)

    coarse = min(_COARSE, key=lambda temperature: sum(losses(temperature)))
    return min((coarse, coarse * 0.7, coarse * 1.4), key=lambda temperature: sum(losses(temperature)))
