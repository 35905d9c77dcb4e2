"""A small invented language with tags and trees, for tagging and parsing without data.

Many stems are both nouns and verbs, and a preposition decides whether its phrase belongs to the noun or to
the verb, so that context and words both matter.
"""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

_SIZES = {"train": 1500, "dev": 300, "test": 300}
_STEMS = ["".join(parts) for parts in product("bdfklmprst", "aeiou", ["n", "sk", "lt", "mp"])]
_WORDS = {
    "NOUN": _STEMS[:140],
    "VERB": _STEMS[60:],
    "ADJ": [f"{stem}ish" for stem in _STEMS[::2]] + _STEMS[:20],
    "ADV": [f"{stem}ly" for stem in _STEMS[::5]],
    "DET": ["the", "a", "this"],
    "PRON": ["we", "they", "this"],
}


class Word(NamedTuple):
    form: str
    tag: str
    head: int
    relation: str


@dataclass(eq=False)
class _Phrase:
    form: str
    tag: str
    relation: str
    left: list["_Phrase"] = field(default_factory=list)
    right: list["_Phrase"] = field(default_factory=list)

    def in_order(self, head: "_Phrase | None") -> list[tuple["_Phrase", "_Phrase | None"]]:
        before, after = (
            [pair for child in side for pair in child.in_order(self)] for side in (self.left, self.right)
        )
        return [*before, (self, head), *after]


def sentences(split: str, rng: np.random.Generator) -> list[list[Word]]:
    return [_words(_clause(rng)) for _ in range(_SIZES[split])]


def _words(root: _Phrase) -> list[Word]:
    pairs = root.in_order(None)
    place = {None: 0} | {phrase: number for number, (phrase, _) in enumerate(pairs, 1)}
    return [Word(phrase.form, phrase.tag, place[head], phrase.relation) for phrase, head in pairs]


def _word(rng: np.random.Generator, tag: str, relation: str) -> _Phrase:
    return _Phrase(_WORDS[tag][rng.integers(len(_WORDS[tag]))], tag, relation)


def _nominal(rng: np.random.Generator, relation: str, case: str | None = None) -> _Phrase:
    noun = _word(rng, "PRON" if case is None and rng.random() < 0.2 else "NOUN", relation)
    noun.left += [_Phrase(case, "ADP", "case")] if case else []
    if noun.tag == "NOUN":
        noun.left += [_word(rng, "DET", "det") for _ in range(rng.random() < 0.7)]
        noun.left += [_word(rng, "ADJ", "amod") for _ in range(rng.binomial(2, 0.2))]
        noun.right += [_nominal(rng, "nmod", "of") for _ in range(rng.random() < 0.25)]
    return noun


def _clause(rng: np.random.Generator) -> _Phrase:
    verb = _word(rng, "VERB", "root")
    verb.left = [_nominal(rng, "nsubj"), *(_word(rng, "ADV", "advmod") for _ in range(rng.random() < 0.2))]
    verb.right = [_nominal(rng, "obj") for _ in range(rng.random() < 0.7)]
    verb.right += [_nominal(rng, "obl", case) for case in ("with", "at") if rng.random() < 0.3]
    verb.right.append(_Phrase(".", "PUNCT", "punct"))
    return verb
