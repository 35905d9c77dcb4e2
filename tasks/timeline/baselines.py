"""Summarizers that learn no policy. Each gives the indices of the sentences that it chooses."""

import warnings

import numpy as np

from l2s.core.arrays import Ints
from l2s.tasks.timeline.encoder import scikit
from l2s.tasks.timeline.events import Event
from l2s.tasks.timeline.stream import Stream

_WINDOW = 8 * 3600
_CLUSTERED = 40


def leads(event: Event) -> Ints:
    """The candidates of Cos: of each document, the first sentence in the stream with ten stems or more."""
    rows = np.flatnonzero(np.diff(event.words.starts) >= 10)
    documents = event.words.document[rows]
    first = np.zeros(len(rows), bool)
    first[np.unique(documents, return_index=True)[1]] = True
    return rows.compress(first | (documents == 0))


def exemplars(stream: Stream) -> tuple[Ints, Ints]:
    """The candidates of APSal, and the time at which each is known: the end of its eight hours.

    Affinity propagation clusters each window's most salient sentences, and prefers salient exemplars.
    """
    cluster = scikit("cluster").affinity_propagation
    window = (stream.time - stream.time[0]) // _WINDOW
    found = []
    for rows in np.split(np.arange(len(window)), np.flatnonzero(np.diff(window)) + 1):
        rows = rows[np.argsort(-stream.salience[rows], kind="stable")[:_CLUSTERED]]
        vectors = stream.latent[rows].astype(np.float64)
        preference = stream.salience[rows].clip(0, 1) - 1.0
        with warnings.catch_warnings():
            # Repeated sentences make it warn of ties. It returns exemplars all the same.
            warnings.simplefilter("ignore")
            centres, _ = cluster(vectors @ vectors.T - 1, preference=preference, damping=0.7, random_state=0)
        found.append(rows[np.array(centres, np.int64)])
    chosen = np.concatenate(found)
    return chosen, (stream.time[0] + (window[chosen] + 1) * _WINDOW).astype(np.int64)
