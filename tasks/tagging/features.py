"""What the linear tagger sees. Stored runs depend on these hashes, so a change needs a new run format."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain, groupby, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from l2s.core.arrays import Array, Ints, starts_of
from l2s.core.views import Rows, stable_hash
from l2s.policies.templates import Templates

_TRAITS = ("word", "form", "shape", "p1", "p2", "p3", "p4", "s1", "s2", "s3", "s4", "s5", "length")
_WORD = _TRAITS.index("word")
_OFFSETS = {"-2": -2, "-1": -1, "": 0, "+1": 1, "+2": 2}

_TOKEN = Templates(
    [trait + offset for offset in _OFFSETS for trait in _TRAITS],
    [
        "",
        *_TRAITS,
        *("word-2", "word-1", "word+1", "word+2", "shape-1", "shape+1", "s3-1", "s3+1", "s2+1", "s2+2"),
        *("word-1 word", "word word+1", "word-1 word+1", "word+1 word+2", "word s2+1", "word shape+1"),
        *("shape-1 shape shape+1", "shape-2 shape-1 shape", "shape shape+1 shape+2", "shape s2", "s2 word+1"),
    ],
)
HISTORY = Templates(
    [*_TRAITS, "word+1", "tag-1", "tag-2"],
    ["tag-1", "tag-2 tag-1", "tag-1 word", "tag-1 s2", "tag-1 shape", "tag-1 word+1"],
)
READS_TWO = (HISTORY.columns == len(_TRAITS) + 2).any(axis=1)  # tags


def traits(sentences: Sequence[Sequence[str]]) -> list[Array]:
    """For each sentence, the hashes [words, traits] of its words."""
    words = list(chain.from_iterable(sentences))
    kinds = {word: number for number, word in enumerate(dict.fromkeys(words))}
    hashes = map(stable_hash, chain.from_iterable(map(_traits, kinds)))
    table = np.fromiter(hashes, np.uint32).reshape(-1, len(_TRAITS))
    flat = table.take(np.fromiter(map(kinds.__getitem__, words), np.int64), axis=0)
    return [flat[start:end] for start, end in pairwise(starts_of(list(map(len, sentences))).tolist())]


def _traits(form: str) -> tuple[str, ...]:
    word, length = form.lower(), str(min(len(form), 12))
    prefixes = word[:1], word[:2], word[:3], word[:4]
    suffixes = word[-1:], word[-2:], word[-3:], word[-4:], word[-5:]
    return word, form, _shape("".join(map(_class, form))), *prefixes, *suffixes, length


@cache
def _class(character: str) -> str:
    return (
        "X"
        if character.isupper()
        else "x"
        if character.isalpha()
        else "d"
        if character.isdigit()
        else character
    )


@lru_cache(4096)
def _shape(classes: str) -> str:
    return "".join(kind for kind, _ in groupby(classes))[:6]


class BatchFeatures:
    def __init__(self, sentences: Sequence[Array]) -> None:
        lengths = np.array([len(sentence) for sentence in sentences])
        flat = np.concatenate(sentences)
        # Two rows of zeros around each sentence stand for the words beyond its ends.
        places = np.arange(len(flat)) + 2 * np.repeat(np.arange(1, len(lengths) + 1), lengths)
        padded = np.zeros((len(flat) + 2 * len(lengths) + 3, len(_TRAITS)), np.uint32)
        padded[places] = flat
        windows = sliding_window_view(padded.ravel(), len(_OFFSETS) * len(_TRAITS))[:: len(_TRAITS)]
        self.starts = starts_of(lengths)
        self.tokens = _TOKEN.rows(windows[places - 2])
        self.atoms = np.hstack([flat, padded[places + 1, _WORD, None], np.zeros((len(flat), 2), np.uint32)])

    def history(self, tokens: Ints, tags: Ints) -> Rows:
        """The features that read the last two tags [N, 2], at tokens [N] of the batch."""
        atoms = self.atoms.take(tokens, axis=0)
        atoms[:, -2:] = tags
        return HISTORY.rows(atoms)
