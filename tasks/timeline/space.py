"""The search space: skip or select each sentence in turn. A state is the set of selected ones, as bits."""

from collections.abc import Sequence

import numpy as np

from l2s.core.arrays import Array, Bools, Floats, Ints, kernel, starts_of
from l2s.core.space import Paths, States
from l2s.core.views import Featured, Rows, stable_hash
from l2s.tasks.timeline.encoder import STATIC
from l2s.tasks.timeline.similarity import SUMMARY, dissimilar, summary_features
from l2s.tasks.timeline.stream import Stream

SKIP, SELECT = 0, 1

_ACTIONS = np.array([[SKIP, SELECT]], np.int32)
_STATIC_IDS = np.array([[stable_hash(f"sentence {name}") for name in STATIC]], np.uint32)
_SUMMARY_IDS = np.array([[stable_hash(f"summary {name}") for name in SUMMARY]], np.uint32)
# Roll-outs compare the same pairs over and over. Streams of up to this length remember the results.
_REMEMBERED = 1_000


class SummarySpace(Featured):
    """Each stream once for each threshold. Its first `given` rows are selected from the start."""

    slots = (2,)

    def __init__(
        self,
        streams: Sequence[Stream],
        thresholds: Sequence[float],
        max_similarity: float = 1,
        given: int = 0,
    ) -> None:
        self.streams, self.joined = streams, Stream.join(streams)
        self._max_similarity, self._given, self._heard = max_similarity, given, 0
        lengths = np.array([len(stream.time) for stream in streams], np.int64)
        self.length = lengths.repeat(len(thresholds))
        self.first = starts_of(lengths)[:-1].repeat(len(thresholds))  # each input's first row in `joined`
        self.step_bound = int(lengths.max()) + 1
        self._bias = np.array([[0, -threshold] for threshold in thresholds] * len(streams), np.float32)
        pairs = np.where((lengths <= _REMEMBERED) & (given == 0), lengths * (lengths - 1) // 2, 0)
        self._memo_first = np.where(pairs > 0, starts_of(pairs)[:-1], -1).repeat(len(thresholds))
        self._memo = np.zeros((pairs.sum(), 2), np.float32), np.zeros(pairs.sum(), np.uint64)
        bits = np.packbits(np.arange(64 * (self.step_bound // 64 + 1)) < given, bitorder="little")
        self._start = States.first(bits.view(np.uint64)[None].repeat(len(self.length), axis=0))

    def offer(self, sentence: Stream, heard: int) -> None:
        """In a live stream, put the sentence that follows `heard` others in the one row after the given ones.

        Making a new space for each sentence would take longer than deciding on it.
        """
        for column, value in zip(self.joined, sentence, strict=True):
            column[-1:] = value
        self._heard = heard
        self._start = States(self._start.example, np.array([heard], np.int32), self._start.data)

    def start(self) -> States:
        return self._start

    def position(self, states: States) -> Ints:
        """The row [N] of its stream that each state decides on."""
        return states.step + (self._given - self._heard)

    def final(self, states: States) -> Bools:
        return np.asarray(self.position(states) >= self.length.take(states.example))

    def legal(self, states: States) -> Ints:
        return _ACTIONS.repeat(len(states), axis=0)

    def step(self, states: States, actions: Ints) -> States:
        return states.after(_with_bit(states.data, self.position(states), actions[:, 0] == SELECT))

    def bias(self, states: States) -> Floats | None:
        return self._bias.take(states.example, axis=0)

    def shared_features(self) -> Rows:
        static = self.joined.static[self._given :]
        return Rows.table(_STATIC_IDS.repeat(len(static), axis=0), static)

    def shared_row(self, states: States) -> Ints:
        return self.first.take(states.example) + (states.step - self._heard)

    def features(self, states: States) -> Rows:
        arrays: Sequence[Array] = self.joined
        values = summary_features(
            states.example,
            self.position(states),
            states.data,
            self.first,
            self._memo_first,
            *self._memo,
            *arrays,
        )
        return Rows.table(_SUMMARY_IDS.repeat(len(values), axis=0), values)

    def selected(self, states: States) -> list[Ints]:
        bits = np.unpackbits(np.ascontiguousarray(states.data).view(np.uint8), axis=1, bitorder="little")
        return [row.nonzero()[0] for row in bits]

    def summaries(self, ends: States) -> list[list[int]]:
        """The selected sentences that pass the similarity filter, counted from 0 within their stream."""
        return [
            (dissimilar(self.joined, first + rows, self._max_similarity) - first).tolist()
            for first, rows in zip(self.first[ends.example], self.selected(ends), strict=True)
        ]

    def outputs(self, paths: Paths) -> list[list[int]]:
        return self.summaries(paths.ends)

    def describe(self, states: States) -> list[str]:
        pairs = zip(self.position(states), self.selected(states), strict=True)
        return [f"sentence {position}, selected {rows.tolist()}" for position, rows in pairs]

    def name(self, states: States, actions: Ints) -> list[str]:
        return ["select" if action == SELECT else "skip" for action in actions[:, 0]]


@kernel
def _with_bit(bits: Array, position: Ints, wanted: Bools) -> Array:
    after = bits.copy()
    for n in range(len(bits)):
        after[n, position[n] >> 6] |= np.uint64(wanted[n]) << np.uint64(position[n] & 63)
    return after
