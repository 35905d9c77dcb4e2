"""Scores of outputs against targets, all as lists of tokens."""

from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

Tokens = list[str]


def text_scores(
    sources: Sequence[Tokens], outputs: Sequence[Tokens], targets: Sequence[Tokens]
) -> dict[str, float]:
    """Exact match, the mean edits left, and how the edits made compare with those needed."""
    exact = distance = made = needed = right = 0
    for source, output, target in zip(sources, outputs, targets, strict=True):
        ids: dict[str, int] = {}
        x, z, y = ([ids.setdefault(token, len(ids)) for token in row] for row in (source, output, target))
        exact += z == y
        distance += Levenshtein.distance(z, y)
        ours, theirs = _edits(x, z), _edits(x, y)
        made, needed, right = made + ours.total(), needed + theirs.total(), right + (ours & theirs).total()
    precision, recall = right / made if made else 1.0, right / needed if needed else 1.0
    return {
        "exact_match": 100 * exact / len(targets),
        "edit_distance": distance / len(targets),
        "precision": 100 * precision,
        "recall": 100 * recall,
        "f05": 125 * precision * recall / (0.25 * precision + recall) if precision + recall else 0.0,
    }


def _edits(source: list[int], target: list[int]) -> Counter[tuple[str, int, int]]:
    return Counter(
        (edit.tag, edit.src_pos, -1 if edit.tag == "delete" else target[edit.dest_pos])
        for edit in Levenshtein.editops(source, target)
    )
