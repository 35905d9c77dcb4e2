"""Names for array types, and the decorator of compiled kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]

_F = TypeVar("_F", bound=Callable[..., Any])


def kernel(function: _F) -> _F:
    """Compile with numba, cached on disk.

    Keep kernels that call each other in one file: the cache does not notice a change in another file.
    """
    return cast(_F, numba.njit(cache=True, error_model="numpy")(function))


def summing_kernel(function: _F) -> _F:
    """A kernel whose sums may be reordered, which lets dot products use vector instructions."""
    return cast(_F, numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "nsz"})(function))


def starts_of(lengths: Any) -> Ints:
    """Where each of a row of segments starts, and last their total length: [len(lengths) + 1]."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:], dtype=np.int64)
    return starts
