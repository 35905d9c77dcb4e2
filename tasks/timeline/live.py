"""Deciding on sentences one at a time, as they arrive."""

from typing import TYPE_CHECKING

import numpy as np

from l2s.tasks.timeline.encoder import Encoder
from l2s.tasks.timeline.events import Sentence
from l2s.tasks.timeline.features import StreamFeaturizer
from l2s.tasks.timeline.similarity import resembles
from l2s.tasks.timeline.space import SELECT, SummarySpace
from l2s.tasks.timeline.stream import Stream
from l2s.tasks.timeline.words import split

if TYPE_CHECKING:
    from l2s.policies.predictor import Predictor


class LiveSummary:
    """The summary of one event. It keeps the selected sentences, and nothing of a skipped one."""

    def __init__(
        self,
        predictor: "Predictor",
        encoder: Encoder,
        featurizer: StreamFeaturizer,
        threshold: float,
        max_similarity: float,
    ) -> None:
        self._predictor, self._encoder, self._featurizer = predictor, encoder, featurizer
        self._threshold, self._max_similarity = threshold, max_similarity
        self._heard = 0
        self._space: SummarySpace | None = None  # of the selected sentences and one more
        self._selected = encoder.encode(featurizer, split([]))
        self._shown = np.zeros(0, np.int64)  # the selected ones that passed the similarity filter

    def takes(self, sentence: Sentence) -> bool:
        encoded, given = self._encoder.encode(self._featurizer, split([sentence])), len(self._selected.time)
        if self._space is None:
            self._space = SummarySpace(
                [Stream.join([self._selected, encoded])], [self._threshold], given=given
            )
        space = self._space
        space.offer(encoded, self._heard)
        self._heard += 1
        if self._predictor.agent(space).act(space.start())[0, 0] != SELECT:
            return False
        self._selected, self._space = space.joined, None
        if resembles(self._selected, given, self._shown, self._max_similarity):
            return False
        self._shown = np.append(self._shown, given)
        return True
