"""An event's sentences as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from l2s.core.arrays import Array, Floats, Ints


class Stream(NamedTuple):
    """T encoded sentences. A row depends only on its sentence and those before it in the whole stream."""

    static: Floats  # [T, len(STATIC)] standardised
    estimates: Floats  # [T, len(ESTIMATES)]
    time: Floats  # [T]
    document: Ints  # [T]
    latent: Floats  # [T, L] of unit length
    size: Ints  # this and the rest as in `Described`
    terms: Array
    weights: Floats
    topical: Floats

    @staticmethod
    def join(parts: Sequence["Stream"]) -> "Stream":
        return parts[0] if len(parts) == 1 else Stream(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints) -> "Stream":
        return Stream._make(array[rows] for array in self)

    @property
    def salience(self) -> Floats:
        """How much news each sentence is expected to bring."""
        return self.estimates[:, 1] + self.estimates[:, 2]
