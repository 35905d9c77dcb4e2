"""What a sentence is to the query and to the stream before it, from a memory of fixed size."""

from typing import NamedTuple

import numpy as np

from l2s.core.arrays import Array, Floats, Ints, kernel
from l2s.core.views import stable_hash
from l2s.tasks.timeline.events import Event
from l2s.tasks.timeline.words import SURFACE, Words, stems

TERMS = 64
"""A sentence is compared with others by this many of its stems, so that a set of them fits one integer."""

_BUCKETS = 1 << 18
_CONTEXT = (
    *("query_share", "query_rarity", "query_any", "category_named"),
    *("lift_mean", "lift_sum", "lift_max", "category_lift", "pair_lift"),
    *("rarity", "variety", "topicality", "topical_share", "topical_mass", "centrality", "usual_centrality"),
    *("unseen_words", "unseen_pairs", "pair_count", "fresh_mass", "rising_mass", "repeats"),
    *("sentences_before", "hours", "gap", "rate", "burst", "document_run"),
)
FEATURES = (*SURFACE, *_CONTEXT)
_ROW = np.dtype([(name, np.float32) for name in _CONTEXT])

# The running totals of a stream.
_COUNT, _STEMS, _NORM, _START, _CLOCK, _HOUR, _DAY, _DOCUMENT, _RUN, _CENTRAL = range(10)


class Lexicon(NamedTuple):
    """What other events say about the hashed `keys` of a sentence. Their length is a power of two."""

    rate: Floats  # how often a stem occurs
    lift: Floats  # how much likelier a sentence with the key is to hold a nugget


class Described(NamedTuple):
    features: Floats  # [T, len(FEATURES)]
    size: Ints  # [T] how many terms
    terms: Array  # [T, TERMS] stems in rising order
    weights: Floats  # [T, TERMS] tf-idf, of unit length
    topical: Floats  # [T, TERMS] how much commoner a term is in the stream so far than elsewhere


def keys(words: Words, category: str) -> Array:
    """For each stem [M, 4]: keys for it, for it in this category and for the pair it ends; then itself."""
    keyed: Array = _keys(words.starts, words.stems, stable_hash(category.strip().casefold()))
    return keyed


class StreamFeaturizer:
    """Describes the sentences of one event as they come, in pieces of any size."""

    def __init__(self, event: Event, lexicon: Lexicon) -> None:
        self._lexicon, self._category = lexicon, event.category
        self._query = np.unique(np.array(stems(event.query), np.uint32))
        self._named = np.unique(np.array(stems(event.category), np.uint32))
        self._counts = np.zeros((3, _BUCKETS), np.float32)  # of stems, pairs and whole sentences
        self._totals = np.zeros(10)
        self._totals[_START] = np.nan if event.start is None else event.start

    def hear(self, words: Words) -> Described:
        context, *terms = _describe(
            words.starts,
            keys(words, self._category),
            words.time,
            words.document,
            self._query,
            self._named,
            *self._lexicon,
            self._counts,
            self._totals,
        )
        columns = context.view(np.float32).reshape(-1, len(_CONTEXT))
        return Described(np.concatenate([words.surface, columns], axis=1), *terms)


@kernel
def _keys(starts: Ints, hashes: Array, category: int) -> Array:
    keyed = np.empty((len(hashes), 4), np.uint32)
    for t in range(len(starts) - 1):
        previous = 0
        for i in range(starts[t], starts[t + 1]):
            stem = int(hashes[i])
            keyed[i, 0] = stem >> 1
            keyed[i, 1] = (stem * 40_503 + category * 69_069 + 12_345) >> 5
            keyed[i, 2] = (stem * 1_000_003 + previous * 8_191) >> 7
            keyed[i, 3] = previous = stem
    return keyed


@kernel
def _describe(
    starts: Ints,
    keyed: Array,
    time: Floats,
    document: Ints,
    query: Array,
    named: Array,
    rate: Floats,
    lift: Floats,
    counts: Floats,
    totals: Floats,
) -> tuple[Array, Ints, Array, Floats, Floats]:
    n = len(time)
    out = np.zeros(n, _ROW)
    size = np.zeros(n, np.int32)
    terms = np.zeros((n, TERMS), np.uint32)
    weights, topical = np.zeros((n, TERMS), np.float32), np.zeros((n, TERMS), np.float32)
    known, bucket = len(rate) - 1, _BUCKETS - 1
    query_rarity = 1e-9
    for stem in query:
        query_rarity -= np.log(rate[stem >> 1 & known])
    for t in range(n):
        own, row = keyed[starts[t] : starts[t + 1]], out[t]
        length = max(len(own), 1)
        # A page that was never split into sentences counts for no more than a long sentence.
        voice = min(1.0, 40 / length)
        whole = 0  # a hash of the sentence
        for i in range(len(own)):
            word_lift, pairs = lift[own[i, 0] & known], counts[1, own[i, 2] & bucket]
            row["lift_mean"] += word_lift / length
            row["lift_max"] = max(row["lift_max"], word_lift)
            row["category_lift"] += lift[own[i, 1] & known] / length
            row["pair_lift"] += lift[own[i, 2] & known] / length
            row["unseen_pairs"] += (pairs == 0) / length
            row["pair_count"] += np.log(np.float32(1) + pairs) / length
            whole = (whole * 31 + own[i, 2]) & bucket
        row["lift_sum"] = row["lift_mean"] * np.sqrt(length)

        # Rarity is an idf. Excess is the log of how much commoner a stem is in this stream than elsewhere.
        distinct = np.unique(own[:, 3])
        rarity, excess = np.empty(len(distinct)), np.empty(len(distinct))
        for i, stem in enumerate(distinct):
            usual, seen = rate[stem >> 1 & known], counts[0, stem >> 1 & bucket]
            rarity[i] = max(np.log(0.02 / usual), 0.1)
            excess[i] = max(np.log((seen + 200 * usual) / (totals[_STEMS] + 200) / usual), 0.0)
            for wanted in query:
                if stem == wanted:
                    row["query_share"] += 1 / len(query)
                    row["query_rarity"] -= np.log(usual) / query_rarity
                    row["query_any"] = 1
            for wanted in named:
                if stem == wanted:
                    row["category_named"] = 1
            share = seen / (totals[_COUNT] + 5)
            row["rarity"] += rarity[i] / len(distinct)
            row["topicality"] += excess[i] / len(distinct)
            row["topical_share"] += (excess[i] > 1.5) / len(distinct)
            row["topical_mass"] += excess[i] * np.sqrt(share)
            row["centrality"] += rarity[i] ** 2 * seen
            row["unseen_words"] += rarity[i] * (seen == 0)
            row["fresh_mass"] += max(lift[stem >> 1 & known], 0) / (1 + seen)
            row["rising_mass"] += excess[i] / (1 + seen)
        norm = np.sqrt((rarity**2).sum()) + 1e-9
        row["variety"] = len(distinct) / length
        row["topical_mass"] = np.log1p(row["topical_mass"])
        row["centrality"] /= norm * np.sqrt(totals[_NORM]) + 1e-9
        row["usual_centrality"] = row["centrality"] - totals[_CENTRAL] / max(totals[_COUNT], 1)
        row["unseen_words"] /= rarity.sum() + 1e-9
        row["fresh_mass"], row["rising_mass"] = np.log1p(10 * row["fresh_mass"]), np.log1p(row["rising_mass"])
        row["repeats"] = np.log1p(counts[2, whole])
        _keep_time(time[t], document[t], totals, row)

        kept = np.arange(len(distinct))
        if len(distinct) > TERMS:
            kept = np.sort(np.argsort(-rarity * (0.5 + excess), kind="mergesort")[:TERMS])
            norm = np.sqrt((rarity[kept] ** 2).sum())
        size[t] = len(kept)
        for place, k in enumerate(kept):
            terms[t, place], weights[t, place], topical[t, place] = distinct[k], rarity[k] / norm, excess[k]

        # Only now does the sentence join the stream's memory.
        for i, stem in enumerate(distinct):
            totals[_NORM] += rarity[i] ** 2 * voice * (2 * counts[0, stem >> 1 & bucket] + voice)
            counts[0, stem >> 1 & bucket] += voice
        for i in range(len(own)):
            counts[1, own[i, 2] & bucket] += 1
        counts[2, whole] += 1
        totals[_STEMS] += voice * len(own)
        totals[_CENTRAL] += row["centrality"]
        totals[_COUNT] += 1
    return out, size, terms, weights, topical


@kernel
def _keep_time(time: float, document: int, totals: Floats, row: Array) -> None:
    """Move the stream's clock on, never back, and fill in the features of time and order."""
    if totals[_COUNT] == 0:
        totals[_CLOCK] = time
        if np.isnan(totals[_START]):
            totals[_START] = time
    hours = max(time - totals[_CLOCK], 0) / 3600
    totals[_CLOCK] = max(time, totals[_CLOCK])
    totals[_HOUR] = totals[_HOUR] * np.exp(-hours) + 1
    totals[_DAY] = totals[_DAY] * np.exp(-hours / 24) + 1
    totals[_RUN] = totals[_RUN] + 1 if document != 0 and document == totals[_DOCUMENT] else 0
    totals[_DOCUMENT] = document
    row["sentences_before"] = np.log1p(totals[_COUNT])
    row["hours"] = np.log1p(max(totals[_CLOCK] - totals[_START], 0) / 3600)
    row["gap"] = np.log1p(60 * hours)
    row["rate"] = np.log(totals[_HOUR])
    row["burst"] = np.log(totals[_HOUR] / totals[_DAY])
    row["document_run"] = np.log1p(totals[_RUN])
