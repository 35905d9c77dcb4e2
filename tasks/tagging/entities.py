"""The BIO scheme."""

from collections.abc import Iterable, Sequence

import numpy as np

from l2s.core.arrays import Bools


def is_bio(tags: Iterable[str]) -> bool:
    others = set(tags) - {"O"}
    return bool(others) and all(tag[:2] in ("B-", "I-") or tag in ("B", "I") for tag in others)


def may_follow(before: str, tag: str) -> bool:
    return tag[0] != "I" or (before[0] in "BI" and before[1:] == tag[1:])


def repaired(tags: Sequence[str]) -> list[str]:
    """The same entities with each one's first tag a B, as it is not in IOB1."""
    pairs = zip(["O", *tags], tags, strict=False)
    return [tag if may_follow(before, tag) else "B" + tag[1:] for before, tag in pairs]


def transitions(tags: Sequence[str]) -> Bools:
    """Which tags [1 + K, K] may follow the start of a sentence, and each tag."""
    return np.array([[may_follow(before, tag) for tag in tags] for before in ["O", *tags]])


def spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """The entities as (first word, last word, type)."""
    found: list[tuple[int, int, str]] = []
    for at, tag in enumerate(repaired(tags)):
        if tag[0] == "B":
            found.append((at, at, tag[2:]))
        elif tag[0] == "I":
            found[-1] = (found[-1][0], at, tag[2:])
    return set(found)


def entity_scores(outputs: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]) -> dict[str, float]:
    found, true = [spans(tags) for tags in outputs], [spans(tags) for tags in targets]
    right = 100 * sum(len(ours & theirs) for ours, theirs in zip(found, true, strict=True))
    guesses, entities = sum(map(len, found)), sum(map(len, true))
    return {
        "f1": 2 * right / max(guesses + entities, 1),
        "precision": right / max(guesses, 1),
        "recall": right / max(entities, 1),
    }
