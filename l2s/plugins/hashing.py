"""From a plugin's features and actions to numbers that are the same in every process."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np

from l2s.arrays import starts_of
from l2s.plugins.hooks import WrongResult, shown
from l2s.views import Rows, stable_hash

Row = tuple[bytes, bytes | None]
"""One state's or action's features: their uint32 hashes, and their float32 values unless all are 1."""

_ONE = array("f", [1]).tobytes()
_WIDTH = len(_ONE)


class Memo(dict[Any, Any]):
    """The results of a function, forgotten when there are too many. A hit runs no Python code."""

    def __init__(self, function: Callable[[Any], Any], most: int) -> None:
        self.function, self.most = function, most

    def __missing__(self, key: Any) -> Any:
        if len(self) >= self.most:
            self.clear()
        value = self[key] = self.function(key)
        return value


def _feature_hash(name: Any) -> bytes:
    if not isinstance(name, str):
        raise WrongResult(f"returned the feature {shown(name)}. A feature's name is a string.")
    return array("I", [stable_hash(name)]).tobytes()


_hash_of = Memo(_feature_hash, 1 << 18).__getitem__


def hashed(features: Any) -> Row:
    """What `features` or `action_features` returned, as a row."""
    if type(features) is not list:
        if isinstance(features, dict | Mapping):
            return hashed(list(features))[0], _values(features)
        features = in_order(features, "strings, or a mapping from names to numbers")
    try:
        return b"".join(map(_hash_of, features)), None
    except TypeError:  # a name cannot be looked up, so it is no string
        return b"".join(map(_feature_hash, features)), None


def _values(features: Mapping[str, Any]) -> bytes:
    try:
        values = array("f", features.values())
        if isfinite(sum(values)):
            return values.tobytes()
    except TypeError:
        pass
    name, value = next(item for item in features.items() if not is_finite(item[1], "f"))
    hint = f" For a category, write {{{f'{name}={value}'!r}: 1}}." if isinstance(value, str) else ""
    raise WrongResult(f"gave the feature {name!r} the value {shown(value)}, not a finite number.{hint}")


def is_finite(value: Any, typecode: str = "d") -> bool:
    try:
        return isfinite(array(typecode, [value])[0])
    except TypeError:
        return False


def joined(rows: Sequence[Row]) -> Rows:
    ids, values = zip(*rows, strict=True)
    starts = starts_of(np.fromiter(map(len, ids), np.int64, len(ids))) // _WIDTH
    hashes = np.frombuffer(bytearray().join(ids), np.uint32)
    if values.count(None) == len(values):
        return Rows(starts, hashes)
    parts = (_ONE * (len(row) // _WIDTH) if own is None else own for row, own in rows)
    return Rows(starts, hashes, np.frombuffer(bytearray().join(parts), np.float32))


def in_order(items: Any, wanted: str) -> tuple[Any, ...]:
    """A collection that a hook returned. A set has no order of its own, so it is sorted."""
    if isinstance(items, tuple | list):
        return tuple(items)
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise WrongResult(f"returned {shown(items)}. It must return a list of {wanted}.")
    return tuple(sorted(items, key=_spelling) if isinstance(items, Set) else items)


def action_code(action: Any) -> int:
    return stable_hash(_spelling(action))


def _spelling(action: Any) -> str:
    """The same text for values that are equal, such as 1 and `np.int64(1)`."""
    if isinstance(action, str):
        return str.__repr__(action)
    if isinstance(action, int | Integral):
        return str(int(action))
    if isinstance(action, tuple):
        return f"({','.join(map(_spelling, action))})"
    raise not_an_action(action)


def not_an_action(value: Any) -> WrongResult:
    return WrongResult(f"returned {shown(value)}, which is not a string, an integer or a tuple of them.")
