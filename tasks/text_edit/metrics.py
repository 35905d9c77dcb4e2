"""Scores of outputs against one or more references, all as lists of tokens."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from l2s.tasks.text_edit.examples import Target, references_of
from l2s.tasks.text_edit.spans import Span, align

Tokens = list[str]
Counts = tuple[int, int, int]  # right, wrong and missed edits


@dataclass
class EditScore:
    """Precision, recall and F0.5 over a corpus, with each sentence's reference chosen as ERRANT does."""

    counts: Counts = (0, 0, 0)

    def add(self, by_reference: Sequence[Counts]) -> int:
        """Count the reference that gives the corpus so far the best F0.5, and return its number."""
        totals = [
            (self.counts[0] + right, self.counts[1] + wrong, self.counts[2] + missed)
            for right, wrong, missed in by_reference
        ]
        merits = [(round(_fractions(total)[2], 4), total[0], -total[1], -total[2]) for total in totals]
        chosen = merits.index(max(merits))
        self.counts = totals[chosen]
        return chosen

    def scores(self, prefix: str = "") -> dict[str, float]:
        precision, recall, _ = _fractions(self.counts)
        f05 = 125 * precision * recall / (0.25 * precision + recall) if precision + recall else 0.0
        return {f"{prefix}precision": 100 * precision, f"{prefix}recall": 100 * recall, f"{prefix}f05": f05}


def _fractions(counts: Counts) -> tuple[float, float, float]:
    right, wrong, missed = counts
    precision = right / (right + wrong) if wrong else 1.0
    recall = right / (right + missed) if missed else 1.0
    return (
        precision,
        recall,
        1.25 * precision * recall / (0.25 * precision + recall) if precision * recall else 0,
    )


def text_scores(
    sources: Sequence[Tokens],
    outputs: Sequence[Tokens],
    targets: Sequence[Tokens],
    others: Sequence[Sequence[Tokens]] | None = None,
) -> dict[str, float]:
    """Exact match, the mean edits left, and how the edits made compare with those needed.

    `others` are each target's further references.
    """
    exact, distance, edits = 0, 0, EditScore()
    for source, output, target, more in zip(
        sources, outputs, targets, others or [()] * len(targets), strict=True
    ):
        ids: dict[str, int] = {}
        x, z, *ys = (
            [ids.setdefault(token, len(ids)) for token in row] for row in (source, output, target, *more)
        )
        exact += z in ys
        distance += min(Levenshtein.distance(z, y) for y in ys)
        ours, needed = _edits(x, z), [_edits(x, y) for y in ys]
        edits.add([((ours & each).total(), (ours - each).total(), (each - ours).total()) for each in needed])
    return {
        "exact_match": 100 * exact / len(targets),
        "edit_distance": distance / len(targets),
        **edits.scores(),
    }


def _edits(source: list[int], target: list[int]) -> Counter[tuple[str, int, int]]:
    return Counter(
        (edit.tag, edit.src_pos, -1 if edit.tag == "delete" else target[edit.dest_pos])
        for edit in Levenshtein.editops(source, target)
    )


def span_scores(examples: Iterable[tuple[str, str]], outputs: Sequence[str]) -> dict[str, float]:
    """What `errant_compare` gives for the outputs as `--format m2` writes them."""
    score = EditScore()
    for (source, target), output in zip(examples, outputs, strict=True):
        made = align(source.split(), output.split())
        score.add([matches(made, needed) for needed in needed_spans(source, target)])
    return score.scores("span_")


def needed_spans(source: str, target: str) -> Sequence[Sequence[Span]]:
    """Each annotator's edits, or else those that lead to each reference."""
    if isinstance(target, Target) and target.annotations:
        return target.annotations
    return [align(source.split(), reference.split()) for reference in references_of(target)]


def matches(made: Sequence[Hashable], needed: Sequence[Hashable]) -> Counts:
    right = sum(edit in made for edit in needed)
    return right, sum(edit not in needed for edit in made), len(needed) - right
