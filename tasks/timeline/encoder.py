"""What is fitted before the policy: word statistics, latent vectors, and trees that estimate relevance.

The policy must learn how far to trust these on an event that they have never seen. So a training event is
encoded without its own share of the word statistics, and by the trees that were grown without it.
"""

import importlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from l2s.core.arrays import Array, Bools, Floats, Ints, kernel, starts_of
from l2s.core.errors import UserError
from l2s.core.task import Example
from l2s.tasks.timeline.events import Event, Judgements
from l2s.tasks.timeline.features import FEATURES, TERMS, Described, Lexicon, StreamFeaturizer, keys
from l2s.tasks.timeline.scoring import latency_factor, relevance
from l2s.tasks.timeline.stream import Stream
from l2s.tasks.timeline.words import Words

ESTIMATES = ("nuggets", "news", "timely_news")
STATIC = (*ESTIMATES, *FEATURES)

_TREES = 40
_ROWS_PER_TREE = 8_000
_LEAF = 15
_LATENT = 24
_LATENT_WORDS = 4_000
_LATENT_SENTENCES = 6_000


def scikit(module: str) -> Any:
    try:
        return importlib.import_module(f"sklearn.{module}")
    except ImportError:
        raise UserError("Training the timeline task needs scikit-learn: pip install scikit-learn") from None


@dataclass(frozen=True)
class Encoder:
    """Fitted on E events, with B hash buckets and R trees of D nodes in all."""

    events: Ints  # [E] their fingerprints
    evidence: Floats  # [B, 3] the sum of the events' `_evidence`
    latent_row: Ints  # [B] each stem's row of `latent`, or -1
    latent: Floats
    grown_on: Bools  # [R, E]
    roots: Ints  # [R]
    nodes: Ints  # [D, 3] feature, left child, right child; children are -1 at a leaf
    cuts: Floats  # [D]
    leaves: Floats  # [D, len(ESTIMATES)]
    mean: Floats  # [len(STATIC)]
    spread: Floats  # [len(STATIC)]

    @staticmethod
    def of(fitted: Mapping[str, Any]) -> "Encoder":
        return Encoder(*(np.ascontiguousarray(fitted[field.name]) for field in fields(Encoder)))

    def extended(self, examples: Sequence[Example]) -> "Encoder":
        """With the words of new events. Trees and axes stay, since a policy has learned their meaning."""
        new = {_fingerprint(example.input): example for example in examples}
        new = {event: example for event, example in new.items() if event not in self.events}
        return replace(
            self,
            events=np.append(self.events, np.array([*new], np.int64)),
            evidence=sum((_evidence(example, len(self.evidence)) for example in new.values()), self.evidence),
            grown_on=np.pad(self.grown_on, ((0, 0), (0, len(new)))),
        )

    def lexicon(self, without: Example | None = None) -> Lexicon:
        return _lexicon(self.evidence, len(self.events), without)

    def encode(self, featurizer: StreamFeaturizer, words: Words, trees: Bools | None = None) -> Stream:
        """The next sentences of the featurizer's stream."""
        heard = featurizer.hear(words)
        roots = self.roots if trees is None else self.roots[trees]
        estimates = _estimate(heard.features, roots, self.nodes, self.cuts, self.leaves)
        static = (_static(estimates, heard.features) - self.mean) / self.spread
        latent = _embed(heard.size, heard.terms, heard.weights, self.latent_row, self.latent)
        return Stream(static.clip(-5, 5), estimates, words.time, words.document, latent, *heard[1:])

    def encode_training(self, example: Example) -> Stream:
        event = example.input
        own = self.events == _fingerprint(event)
        if not own.any():
            return self.encode(StreamFeaturizer(event, self.lexicon()), event.words)
        trees = ~self.grown_on[:, own.argmax()]  # there are none if it was once the only event
        featurizer = StreamFeaturizer(event, self.lexicon(without=example))
        return self.encode(featurizer, event.words, trees if trees.any() else None)


def fit_encoder(examples: Sequence[Example]) -> Encoder:
    rng = np.random.default_rng(0)
    events = [example.input for example in examples]
    distinct = sum(len(np.unique(event.words.stems)) for event in events)
    buckets = 1 << min(max(8 * distinct, 256).bit_length(), 18)
    evidence = np.zeros((buckets, 3), np.float32)
    for example in examples:
        evidence += _evidence(example, buckets)
    heard = [
        StreamFeaturizer(event, _lexicon(evidence, len(events), without=example)).hear(event.words)
        for event, example in zip(events, examples, strict=True)
    ]
    features = np.concatenate([each.features for each in heard])
    home = np.repeat(np.arange(len(events)), [len(event.sentences) for event in events])
    goals = np.concatenate([_goals(*example) for example in examples])
    grown_on, (roots, nodes, cuts, leaves) = _grow(features, goals, home, rng)
    some = features[rng.permutation(len(features))[:5_000]]
    static = _static(_estimate(some, roots, nodes, cuts, leaves), some)
    latent_row, latent = _fit_latent(heard, buckets, rng)
    return Encoder(
        np.array([_fingerprint(event) for event in events], np.int64),
        evidence,
        latent_row,
        latent,
        grown_on,
        roots,
        nodes,
        cuts,
        leaves,
        static.mean(axis=0),
        static.std(axis=0) + np.float32(0.01),
    )


def _fingerprint(event: Event) -> int:
    return zlib.crc32(event.words.stems.tobytes() + event.words.time.tobytes())


def _evidence(example: Example, buckets: int) -> Floats:
    """One event's say [B, 3] on each key: the root of its rate, its lift, and the weight of that lift.

    Roots and saturating weights let no single event decide, so that its names do not pass for signs of news.
    """
    event, judgements = example
    words = event.words
    relevant = np.diff(judgements.starts) > 0
    surprise = relevant - relevant.mean()
    evidence: Floats = _tally(words.starts, keys(words, event.category), surprise, buckets)
    return evidence


@kernel
def _tally(starts: Ints, keyed: Array, surprise: Floats, buckets: int) -> Floats:
    sums = np.zeros((buckets, 3), np.float32)
    total = 1.0
    for t in range(len(surprise)):
        voice = min(1.0, 40 / max(starts[t + 1] - starts[t], 1))
        for i in range(starts[t], starts[t + 1]):
            total += voice
            sums[keyed[i, 0] & buckets - 1, 0] += voice
            for kind in range(3):
                sums[keyed[i, kind] & buckets - 1, 1] += voice * surprise[t]
                sums[keyed[i, kind] & buckets - 1, 2] += voice
    for key in range(buckets):
        sums[key, 0] = np.sqrt(sums[key, 0] / total)
        sums[key, 1] /= sums[key, 2] + 8
        sums[key, 2] /= sums[key, 2] + 8
    return sums


def _lexicon(evidence: Floats, events: int, without: Example | None) -> Lexicon:
    if without is not None and events > 1:
        evidence, events = evidence - _evidence(without, len(evidence)), events - 1
    root, lift, weight = evidence.T
    return Lexicon((root / events) ** 2 + np.float32(1e-5), lift / (weight + 2))


def _goals(event: Event, judgements: Judgements) -> Floats:
    """What the trees estimate [T, 3]: a sentence's nuggets, those not yet stale, and their official worth."""
    count = len(judgements.lengths)
    pairs = np.unique(np.stack([judgements.matches[:, 0], judgements.sentence], axis=1), axis=0)
    nugget, sentence = pairs.T
    told_before = np.arange(len(nugget)) - np.searchsorted(nugget, nugget)
    fresh = 1 / (1 + told_before / 2)
    worth = relevance(judgements)[nugget] / relevance(judgements).mean()
    worth = worth * latency_factor(event.words.time[sentence] - judgements.known[nugget])
    verbosity = 1 + judgements.lengths / judgements.nugget_words
    nuggets, news, timely = (np.bincount(sentence, each, count) for each in (None, fresh, fresh * worth))
    return np.stack([nuggets.clip(0, 6) / 3, news.clip(0, 4), (2 * timely / verbosity).clip(0, 2)], axis=1)


def _grow(
    features: Floats, goals: Floats, home: Ints, rng: np.random.Generator
) -> tuple[Bools, tuple[Ints, Ints, Floats, Floats]]:
    """Randomised trees in pairs, each on one half of the events."""
    events = int(home[-1]) + 1
    halves = [rng.permutation(events) % 2 == 0 for _ in range(_TREES // 2)]
    grown_on = np.array([half if events == 1 else half ^ other for half in halves for other in (False, True)])
    trees = []
    for seed, half in enumerate(grown_on):
        rows = rng.permutation(np.flatnonzero(half[home]))[:_ROWS_PER_TREE]
        tree = scikit("tree").ExtraTreeRegressor(min_samples_leaf=_LEAF, max_features=0.5, random_state=seed)
        trees.append(tree.fit(features[rows], goals[rows]).tree_)
    roots = starts_of([tree.node_count for tree in trees])[:-1]
    nodes = [
        np.stack([tree.feature, tree.children_left + root, tree.children_right + root], axis=1)
        for tree, root in zip(trees, roots, strict=True)
    ]
    return grown_on, (
        roots,
        np.concatenate(nodes).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float32),
    )


@kernel
def _estimate(features: Floats, roots: Ints, nodes: Ints, cuts: Floats, leaves: Floats) -> Floats:
    sums = np.zeros((len(features), leaves.shape[1]), np.float32)
    for root in roots:
        for t in range(len(features)):
            node = root
            while nodes[node, 0] >= 0:
                node = nodes[node, 1 + (features[t, nodes[node, 0]] > cuts[node])]
            for goal in range(leaves.shape[1]):
                sums[t, goal] += leaves[node, goal] / len(roots)
    return sums


@kernel
def _static(estimates: Floats, features: Floats) -> Floats:
    return np.concatenate((np.log(estimates + np.float32(0.01)), features), axis=1)


def _fit_latent(heard: Sequence[Described], buckets: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Latent semantic analysis of some of the sentences."""
    from scipy.sparse import csr_array

    picks = [rng.permutation(len(each.size))[: _LATENT_SENTENCES // len(heard) + 1] for each in heard]
    terms = np.concatenate([each.terms[rows] for each, rows in zip(heard, picks, strict=True)])
    weights = np.concatenate([each.weights[rows] for each, rows in zip(heard, picks, strict=True)])
    columns = (terms.ravel() >> 1 & buckets - 1).astype(np.int64)
    matrix = csr_array((weights.ravel(), columns, np.arange(len(terms) + 1) * TERMS), (len(terms), buckets))
    matrix.eliminate_zeros()
    counts = np.bincount(matrix.indices, minlength=buckets)
    common = np.argsort(-counts, kind="stable")[: np.clip((counts > 1).sum(), 1, _LATENT_WORDS)]
    *_, axes = scikit("utils.extmath").randomized_svd(matrix[:, common], _LATENT, n_iter=2, random_state=0)
    row = np.full(buckets, -1, np.int16)
    row[common] = np.arange(len(common))
    return row, np.ascontiguousarray(axes.T, np.float32)


@kernel
def _embed(size: Ints, terms: Array, weights: Floats, latent_row: Ints, latent: Floats) -> Floats:
    vectors = np.zeros((len(size), latent.shape[1]), np.float32)
    for t in range(len(size)):
        for i in range(size[t]):
            row = latent_row[terms[t, i] >> 1 & len(latent_row) - 1]
            if row >= 0:
                for axis in range(latent.shape[1]):
                    vectors[t, axis] += weights[t, i] * latent[row, axis]
        vectors[t] /= np.sqrt((vectors[t] ** 2).sum()) + 1e-9
    return vectors
