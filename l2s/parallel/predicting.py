"""Prediction on actors. Each holds the model, and takes a share of every batch that is read."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from l2s.core.prediction import Prediction
from l2s.core.task import Example
from l2s.decoding.active import ActiveSearch
from l2s.inference.scoring import Decoded, HeldOut
from l2s.parallel.actors import ActorPool, actor_pool
from l2s.parallel.remote_collector import PackedEnsemble
from l2s.policies.predictor import Predictor

_SHARES = 2  # of a batch, for each actor, so that a slow share holds up little


@dataclass(frozen=True, kw_only=True)
class SharedPredictor(Predictor):
    pool: ActorPool
    workers: int

    def predict(self, inputs: Sequence[Any]) -> list[Any]:
        if self._is_timed:
            return [best.output for best in self.predictions(inputs)]
        return [found[0] for found in self._shared(Predictor.predict, inputs)]

    def predictions(self, inputs: Sequence[Any], n_best: int | None = None) -> list[Prediction]:
        return [
            min(found, key=attrgetter("loss"))
            for found in self._shared(Predictor.predictions, inputs, n_best)
        ]

    def decoded(self, examples: Sequence[Example]) -> list[Decoded]:
        each = (min(found, key=attrgetter("losses")) for found in self._shared(_decode, examples))
        return [one._replace(rows=np.array([row])) for row, one in enumerate(each)]

    @property
    def _is_timed(self) -> bool:
        """Whether more searches of one input would do better. Under chance, the best would be hindsight."""
        return (
            isinstance(self.decoder, ActiveSearch) and bool(self.decoder.seconds) and not self.task.has_chance
        )

    def _shared(self, function: Callable[..., Any], items: Sequence[Any], *more: Any) -> list[list[Any]]:
        """The results for each item. Actors that would idle repeat a timed search with other random seeds."""
        decoder: Any = self.decoder
        count = len(items) if self._is_timed else min(_SHARES * self.workers, len(items))
        shares = [(range(first, len(items), count), decoder) for first in range(count)]
        for spare in range(-count % self.workers if self._is_timed else 0):
            shares.append((shares[spare % count][0], replace(decoder, seed=decoder.seed + 1 + spare)))
        calls = [
            (self.pool.pack((function, own, self.horizon, [items[row] for row in rows], *more)),)
            for rows, own in shares
        ]
        found: list[list[Any]] = [[] for _ in items]
        for outcome in sorted(self.pool.map(calls), key=attrgetter("call")):
            if isinstance(outcome.value, Exception):
                raise outcome.value
            for row, result in zip(shares[outcome.call][0], outcome.value, strict=True):
                found[row].append(result)
        return found


@contextmanager
def on_actors(predictor: Predictor, workers: int, threads: int, device: str) -> Iterator[SharedPredictor]:
    with actor_pool(workers, None, threads, device) as pool:
        pool.load(_RemotePredictor(predictor, threads, device))
        yield SharedPredictor(**vars(predictor), pool=pool, workers=workers)


class _RemotePredictor:
    def __init__(self, predictor: Predictor, threads: int, device: str) -> None:
        self.ensemble = PackedEnsemble.of(predictor.ensemble)
        self._task, self._threads, self._device = predictor.task._having(), threads, device

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._task, self.ensemble.build(self._task, self._threads, self._device))

    def __call__(self, call: bytes) -> Any:
        function, decoder, horizon, *arguments = pickle.loads(call)
        return function(replace(self._predictor, decoder=decoder, horizon=horizon), *arguments)


def _decode(predictor: Predictor, examples: Sequence[Example]) -> list[Decoded]:
    """One for each example."""
    rows, outputs, losses = HeldOut(predictor.task, examples).decode(predictor, np.arange(len(examples)))
    return [Decoded(rows[at : at + 1], outputs[at : at + 1], losses[at : at + 1]) for at in rows]
