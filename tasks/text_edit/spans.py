"""The edits between two lists of tokens as spans, the way that an annotator would mark them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

_LARGEST = 2_500  # pairs of tokens in a stretch that is still taken apart
_ALIKE = 0.5  # the share of characters that a word keeps when it is only respelled or inflected
_FARTHEST_MOVE = 2  # tokens


class Span(NamedTuple):
    """The source's tokens [start, end) become `tokens`."""

    start: int
    end: int
    tokens: tuple[str, ...]


def apply_spans(source: Sequence[str], spans: Sequence[Span]) -> list[str]:
    result = list(source)
    for start, end, tokens in reversed(spans):
        result[start:end] = tokens
    return result


def is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def differences(source: Sequence[str], target: Sequence[str]) -> list[Span]:
    """The longest stretches in which a shortest script keeps nothing."""
    ids: dict[str, int] = {}
    x, y = ([ids.setdefault(token, len(ids)) for token in row] for row in (source, target))
    spans: list[Span] = []
    for tag, start, end, first, last in Levenshtein.opcodes(x, y).as_list():
        if tag != "equal":
            span = Span(start, end, tuple(target[first:last]))
            spans.append(_joined(source, spans.pop(), span) if spans and spans[-1].end == start else span)
    return spans


def align(source: Sequence[str], target: Sequence[str]) -> list[Span]:
    """One span for each respelled word, change of punctuation, split, join, move or other rewording."""
    spans: list[Span] = []
    for stretch in differences(source, target) if source != target else ():
        for span in _parts(source, stretch):
            together = spans and _belong_together(source, spans[-1], span)
            spans.append(_joined(source, spans.pop(), span) if together else span)
    return [span for span in spans if span.tokens != tuple(source[span.start : span.end])]


def _joined(source: Sequence[str], first: Span, second: Span) -> Span:
    return Span(first.start, second.end, (*first.tokens, *source[first.end : second.start], *second.tokens))


def _parts(source: Sequence[str], stretch: Span) -> Iterator[Span]:
    """Edits of single tokens, by an alignment that pairs tokens which are spelled alike."""
    old, new = source[stretch.start : stretch.end], stretch.tokens
    if not 1 < len(old) * len(new) <= _LARGEST or _only_respaced(old, new) or sorted(old) == sorted(new):
        yield stretch
        return
    # For the tokens from (i, j) on: the least cost, and how many of each side its first step takes.
    best = {(len(old), len(new)): (0.0, 0, 0)}
    for i in range(len(old), -1, -1):
        for j in range(len(new), -1, -1):
            steps = [
                (best[i + a, j + b][0] + (_cost(old[i], new[j]) if a and b else 1), a, b)
                for a, b in ((1, 1), (1, 0), (0, 1))
                if (i + a, j + b) in best
            ]
            best[i, j] = min(steps, default=(0.0, 0, 0))
    i = j = 0
    while i < len(old) or j < len(new):
        _, a, b = best[i, j]
        if tuple(old[i : i + a]) != new[j : j + b]:
            yield Span(stretch.start + i, stretch.start + i + a, new[j : j + b])
        i, j = i + a, j + b


def _cost(old: str, new: str) -> float:
    """Of a substitution, where an insertion or a deletion costs 1."""
    if is_word(old) != is_word(new):
        return 2.5
    return 0.0 if old == new else 1.9 - 1.8 * _likeness(old, new)


def _likeness(old: str, new: str) -> float:
    return Indel.normalized_similarity(old.casefold(), new.casefold())


def _only_respaced(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether words were only split or joined, perhaps by a hyphen or an apostrophe."""
    letters = ["".join(filter(str.isalnum, "".join(side))).casefold() for side in (old, new)]
    words = [sum(map(is_word, side)) for side in (old, new)]
    inside = all(side and is_word(side[0]) and is_word(side[-1]) for side in (old, new))
    return inside and letters[0] == letters[1] and words[0] != words[1]


def _belong_together(source: Sequence[str], first: Span, second: Span) -> bool:
    whole = _joined(source, first, second)
    old = source[whole.start : whole.end]
    near = second.start - first.end <= _FARTHEST_MOVE and all(map(is_word, old))
    if near and sorted(map(str.casefold, old)) == sorted(map(str.casefold, whole.tokens)):
        return list(map(str.casefold, old)) != list(
            map(str.casefold, whole.tokens)
        )  # moved, not just recased
    if first.end != second.start:
        return False
    if first.start == second.end or not whole.tokens or _only_respaced(old, whole.tokens):
        return True
    return _rewords(source, first) and _rewords(source, second)


def _rewords(source: Sequence[str], span: Span) -> bool:
    old = source[span.start : span.end]
    return (
        all(map(is_word, (*old, *span.tokens))) and _likeness(" ".join(old), " ".join(span.tokens)) < _ALIKE
    )
