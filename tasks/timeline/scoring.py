"""The measures of the TREC Temporal Summarization track (2014 and 2015), and plain nugget counts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from l2s.core.arrays import Floats
from l2s.tasks.timeline.events import Event, Judgements

F1_SHARE = 0.75
"""`f1_h` is the geometric mean of F1 and H, with this much of the weight on F1."""

_SIX_HOURS = 21_600


class Scores(NamedTuple):
    """One summary's scores. All but the last two are the official ones."""

    updates: int
    raw_gain: float  # EG
    gain: float  # nEG
    raw_latency_gain: float  # ELG
    latency_gain: float  # nELG
    comp: float  # comprehensiveness
    latency_comp: float
    h: float  # of latency_gain and latency_comp
    verbosity: float  # the mean over updates
    gain_comp: float  # the harmonic mean of gain and comp
    f1: float  # of nuggets found per update, and the share of all nuggets that is found


def relevance(judgements: Judgements) -> Floats:
    return np.exp(judgements.importance - 3)


def latency_factor(delay: Floats) -> Floats:
    """From 2, for an update long before its nugget was known, down to 0 long after."""
    factor: Floats = 1 - 2 / np.pi * np.arctan(delay / _SIX_HOURS)
    return factor


def score(
    judgements: Judgements, updates: Iterable[tuple[float, int | None]], binary: bool = False
) -> Scores:
    """Score updates, each a decision time and a sentence's index, or None for one that was never judged."""
    worth = np.ones_like(judgements.importance) if binary else relevance(judgements)
    credited: dict[int, float] = {}
    count, verbosity = 0, 0.0
    for time, index in sorted(updates, key=lambda update: update[0]):
        words, covered = 1, set[int]()
        if index is not None:
            words = int(judgements.lengths[index])
            matches = judgements.matches[judgements.starts[index] : judgements.starts[index + 1]].tolist()
            for nugget, first, last in [match for match in matches if match[0] not in credited]:
                credited[nugget] = time
                covered.update(range(first, last))
        count += 1
        verbosity += 1 + (words - len(covered)) / judgements.nugget_words
    if not count:
        return Scores(0, *[0.0] * 10)
    found = np.array(list(credited), np.int64)
    delay = np.array(list(credited.values())) - judgements.known[found]
    gain, timely = float(worth[found].sum()), float(worth[found] @ latency_factor(delay))
    ideal, total = verbosity * float(np.sort(worth)[-count:].mean()), float(worth.sum())
    return Scores(
        updates=count,
        raw_gain=gain / verbosity,
        gain=gain / ideal,
        raw_latency_gain=timely / verbosity,
        latency_gain=timely / ideal,
        comp=gain / total,
        latency_comp=timely / total,
        # The harmonic mean of x / a and x / b is 2x / (a + b).
        h=2 * timely / (ideal + total),
        verbosity=verbosity / count,
        gain_comp=2 * gain / (ideal + total),
        f1=2 * len(found) / (count + len(worth)),
    )


def report(
    events: Sequence[Event], judgements: Sequence[Judgements], summaries: Sequence[Sequence[int]]
) -> dict[str, float]:
    """Means over events, shares as percentages, for updates that are decided as their sentences arrive."""
    scores, lengths = [], []
    for event, judged, chosen in zip(events, judgements, summaries, strict=True):
        scores.append(score(judged, [(event.sentences[index].time, index) for index in chosen]))
        lengths += [len(event.sentences[index].text.split()) for index in chosen]
    mean = dict(zip(Scores._fields, np.mean(scores, axis=0).tolist(), strict=True))
    shares = ("f1", "h", "gain", "comp", "gain_comp", "latency_gain", "latency_comp")
    return {
        "f1_h": 100 * float(np.mean([each.f1**F1_SHARE * each.h ** (1 - F1_SHARE) for each in scores])),
        **{name: 100 * mean[name] for name in shares},
        "updates": mean["updates"],
        "words_per_update": float(np.mean(lengths)) if lengths else 0.0,
        "empty": 100 * float(np.mean([not each.updates for each in scores])),
    }
