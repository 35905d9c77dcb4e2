"""Hashed features of a place in a text, for the linear policy in the one-pass space."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from l2s.core.arrays import Array, Bools, Ints
from l2s.core.views import stable_hash
from l2s.tasks.text_edit.tokens import Unit

_TOKEN, _LOWER, _FIRST, _LAST, _LAST2, _LAST3, _SHAPE, _STEM = range(8)
_REACH = 5

_Template = Sequence[tuple[int, int]]  # (what, offset) pairs


def _run(what: int, first: int, last: int) -> _Template:
    return [(what, offset) for offset in range(first, last + 1)]


# The first two are also crossed with the last tags.
_TEMPLATES: dict[str, list[_Template]] = {
    "char": [
        _run(_TOKEN, 0, 0),
        _run(_TOKEN, 0, 1),
        [],
        *(
            _run(_LOWER, first, last)
            for first in range(-_REACH, 2)
            for last in range(max(first, -1), _REACH + 1)
            if last - first <= 5
        ),
        *([(_TOKEN, 0), (_LOWER, offset)] for offset in (-3, -2, 2, 3)),
        _run(_SHAPE, -1, 1),
    ],
    "word": [
        _run(_TOKEN, 0, 0),
        _run(_TOKEN, -1, 0),
        [],
        *(_run(_LOWER, first, last) for first in (-2, -1, 0, 1) for last in range(first, min(first + 3, 3))),
        *([(what, offset)] for what in (_LAST2, _LAST3, _STEM) for offset in (-1, 0, 1)),
        *(_run(what, first, first + 1) for what in (_LAST2, _SHAPE) for first in (-2, -1, 0)),
        *([(_LOWER, 0), (what, offset)] for what in (_LAST, _LAST2, _SHAPE) for offset in (-1, 1)),
        [(_LOWER, -1), (_LAST2, 0)],
        [(_LOWER, -1), (_SHAPE, 0)],
        [(_LOWER, -1), (_SHAPE, -2)],
        [(_LAST3, 0), (_SHAPE, -1)],
        [(_LOWER, 0), (_FIRST, 1)],
        [(_LAST, -1), (_LOWER, 0), (_FIRST, 1)],
        _run(_SHAPE, -1, 1),
    ],
}


@lru_cache(maxsize=1 << 17)
def _hashes(token: str) -> tuple[int, ...]:
    lower = token.lower()
    shape = token[:1] if not token[:1].isalnum() else "0" if token[0].isdigit() else "Aa"[token[0].islower()]
    return tuple(
        map(stable_hash, (token, lower, lower[:1], lower[-1:], lower[-2:], lower[-3:], shape, lower[:4]))
    )


def _mix(hashes: Array, more: Array) -> Array:
    mixed = (hashes ^ more.astype(np.uint32)) * np.uint32(0x9E3779B1)
    return np.asarray(mixed ^ (mixed >> np.uint32(15)))


def context_features(texts: Sequence[Sequence[str]], unit: Unit) -> Array:
    """A row [F] for each token of the texts, one after another. Each text ends with an empty token."""
    hashes = np.array([_hashes(token) for text in texts for token in text], np.uint32)
    lengths = [len(text) for text in texts]
    places = np.arange(len(hashes)) + _REACH * (1 + np.repeat(np.arange(len(texts)), lengths))
    padded = np.zeros((hashes.shape[1], places[-1] + _REACH + 1), np.uint32)
    padded[:, places] = hashes.T
    columns = []
    for number, template in enumerate(_TEMPLATES[unit], 1):
        column = _mix(np.full(len(hashes), number, np.uint32), np.array([1 << 20]))
        for what, offset in template:
            column = _mix(column, padded[what, places + offset])
        columns.append(column)
    if unit == "char":  # the place in this very text, since a word that recurs is mostly edited alike
        whole = np.repeat([stable_hash("".join(text)) for text in texts], lengths)
        at = np.concatenate([np.arange(length) for length in lengths])
        columns.append(_mix(_mix(columns[0], whole), at))
    return np.stack(columns, axis=1)


def with_history(context: Array, last: Ints, inserted: Bools) -> Array:
    """Features [N, F + 5] from the context's [N, F] and the last two tags [N, 2].

    Just after an insertion the context is the same but must call for something else, so its features are new.
    """
    one = _mix(np.ones(len(last), np.uint32), last[:, 0])
    two = _mix(one, last[:, 1])
    crossed = [one, two, _mix(one, context[:, 0]), _mix(one, context[:, 1]), _mix(two, context[:, 0])]
    return np.hstack(
        [np.where(inserted[:, None], _mix(context, one[:, None]), context), np.stack(crossed, axis=1)]
    )
