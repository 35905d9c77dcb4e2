"""Writes the best model and the checkpoint, without holding up the actors or taking over a run's time."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from l2s.core.arrays import Weights
from l2s.core.model import Model
from l2s.store.directory import Store
from l2s.store.tensors import write_tensors
from l2s.training.versions import copied

_SMALL_BYTES = 24 << 20  # of weights; so small a model is saved after every epoch
_BYTES_PER_SECOND = 4 << 20  # of weights, for each second of training between a larger model's checkpoints


class Saver(AbstractContextManager["Saver"]):
    """A model is written along with the next checkpoint, which names it as the best.

    Without actors there is nothing to overlap with, so it writes at once and spares the copies.
    """

    def __init__(self, store: Store, background: bool) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1) if background else None
        self._writing: Future[None] | None = None
        self._model: Model | None = None
        self._saved, self._bytes = time.monotonic(), 0

    def due(self, seconds: float = 0) -> bool:
        """Whether the last checkpoint is that old, and old enough for the size of the model."""
        least = self._bytes / _BYTES_PER_SECOND if self._bytes > _SMALL_BYTES else 0
        return time.monotonic() - self._saved >= max(seconds, least)

    def keep(self, model: Model) -> None:
        """The best so far."""
        self._bytes = sum(array.nbytes for weights in model.weights for array in weights.values())
        later = self._thread or not self.due()
        self._model = replace(model, weights=list(map(copied, model.weights))) if later else model

    def checkpoint(self, arrays: Weights, notes: Any) -> None:
        self.wait()
        model, self._model = self._model, None
        if self._thread:
            self._writing = self._thread.submit(self._write, model, copied(arrays), notes)
        else:
            self._write(model, arrays, notes)
        self._saved = time.monotonic()

    def _write(self, model: Model | None, arrays: Weights, notes: Any) -> None:
        if model:
            self._store.write_model(model)
        write_tensors(self._store.checkpoint_file, arrays, notes)

    def wait(self) -> None:
        """Until all is written. It raises the error of a write that failed."""
        if writing := self._writing:
            self._writing = None
            writing.result()

    def check(self) -> None:
        """Raise the error of a write that has failed, without waiting."""
        if self._writing and self._writing.done():
            self.wait()

    def __exit__(self, *_: object) -> None:
        if self._thread:
            self._thread.shutdown()
        self.wait()
