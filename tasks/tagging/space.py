"""The tagger's search space, loss and reference. A state is the last two tags; its step is its word."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from l2s.core.arrays import Array, Bools, Floats, Ints, kernel, ranges, starts_of
from l2s.core.space import Agent, EpisodeRequest, Episodes, Loss, Paths, Reference, States
from l2s.core.views import Featured, Positioned, Rows
from l2s.formats.blocks import as_given
from l2s.policies.linear import LinearScorer
from l2s.tasks.tagging.entities import spans
from l2s.tasks.tagging.features import BatchFeatures
from l2s.tasks.tagging.linear_rollouts import greedy_tags, wrong_tags
from l2s.tasks.tagging.schemes import Scheme


class Encoded(NamedTuple):
    words: tuple[str, ...]
    traits: Array


class TagSpace(Featured, Positioned):
    """A state's data is 1 + the last tag and 1 + the one before, with 0 before the first word."""

    merges_soon = runs_paths = True

    def __init__(
        self, inputs: Sequence[Encoded], tags: Sequence[str], following: Ints, scheme: Scheme | None
    ) -> None:
        """`following` [1 + K, K] lists the legal tags at the start and after each tag."""
        self.inputs, self.tags, self.following, self.scheme = inputs, tags, following, scheme
        self.slots, self.marks = (len(tags),), (len(tags) + 1,)
        self.lengths = np.array([len(sentence.words) for sentence in inputs], np.int32)
        self.starts = starts_of(self.lengths)
        self.step_bound = int(self.lengths.max())

    def start(self) -> States:
        return States.first(np.zeros((len(self.inputs), 2), np.int32))

    def final(self, states: States) -> Bools:
        return np.asarray(states.step == self.lengths.take(states.example))

    def legal(self, states: States) -> Ints:
        return self.following.take(states.data[:, 0], axis=0)

    def step(self, states: States, actions: Ints) -> States:
        return states.after(_tagged(states.data, actions))

    def key(self, states: States) -> Ints:
        return states.data

    def outputs(self, paths: Paths) -> list[list[str]]:
        return list(map(self.scheme.write, self._tags(paths))) if self.scheme else self._tags(paths)

    def _tags(self, paths: Paths) -> list[list[str]]:
        tags = np.array(self.tags, object).take(paths.actions[:, 0]).tolist()
        return [tags[start:end] for start, end in pairwise(paths.starts.tolist())]

    def annotations(self, paths: Paths, probabilities: Floats) -> list[dict[str, Any]]:
        """The entities. The confidence of one is the probability of all its tags."""
        if not self.scheme:
            return super().annotations(paths, probabilities)
        found = []
        for example, at, tags in zip(paths.ends.example, paths.starts, self._tags(paths), strict=False):
            offsets = starts_of([len(word) + 1 for word in as_given(self.inputs[example].words)]).tolist()
            entities = [
                {
                    "start": offsets[first],
                    "end": offsets[last + 1] - 1,
                    "label": label,
                    "confidence": float(probabilities[at + first : at + last + 1].prod()),
                }
                for first, last, label in sorted(spans(tags))
            ]
            found.append({"entities": entities})
        return found

    def describe(self, states: States) -> list[str]:
        lines = []
        for example, at, last in zip(states.example, states.step, states.data[:, 0], strict=True):
            words = self.inputs[example].words
            before = [f"{words[at - 1]}/{self.tags[last - 1]}"] if at else []
            lines.append(" ".join([*before, f"[{''.join(words[at : at + 1])}]", *words[at + 1 : at + 3]]))
        return lines

    def name(self, states: States, actions: Ints) -> list[str]:
        return [self.tags[tag] for tag in actions[:, 0]]

    def shared_row(self, states: States) -> Ints:
        return self.starts.take(states.example) + states.step

    def shared_features(self) -> Rows:
        return self._features.tokens

    def features(self, states: States) -> Rows:
        return self._features.history(self.shared_row(states), states.data)

    def run_episodes(self, scorer: Agent, states: States, request: EpisodeRequest) -> Episodes | None:
        if type(self) is not TagSpace or type(scorer) is not LinearScorer or request.seeds is not None:
            return None
        if (
            request.loss is None
            and np.array_equal(states.example, self.start().example)
            and not states.step.any()
        ):
            return self._walked(scorer)
        if type(loss := request.loss) is not Gold or not request.merge:
            return None
        order = (tokens := self.shared_row(states)).argsort(kind="stable")
        ordered = states.data.take(order, axis=0), tokens[order], self.starts[1:].take(states.example[order])
        model: Any = self._features.atoms, scorer.shared, scorer.table
        losses = np.empty(len(states))
        losses[order], scored = wrong_tags(*ordered, loss.tags, self.following, *model)
        return Episodes(scored, losses)

    def _walked(self, scorer: LinearScorer) -> Episodes:
        model: Any = self._features.atoms, scorer.shared, scorer.table
        tags, data, last = greedy_tags(self.starts, self.following, *model)
        examples = self.start().example
        states = States(
            examples.repeat(self.lengths), ranges(0 * self.lengths, self.lengths).astype(np.int32), data
        )
        return Episodes(
            len(tags), paths=Paths(states, tags, self.starts, States(examples, self.lengths, last))
        )

    def tokens(self) -> list[list[tuple[str, ...]]]:
        return [[sentence.words] for sentence in self.inputs]

    def positions(self, states: States) -> Ints:
        return states.step[:, None]

    def marked(self, states: States) -> Ints:
        return states.data[:, :1]

    @cached_property
    def _features(self) -> BatchFeatures:
        return BatchFeatures([sentence.traits for sentence in self.inputs])


class Gold(Loss, Reference):
    """The loss counts wrong tags. The reference names the true tag, or where BIO forbids it, its B."""

    def __init__(self, space: TagSpace, tags: Ints, fallback: Ints) -> None:
        """`tags` are the batch's true ones in a row, -1 if unknown; `fallback` [K] is the B of each I."""
        self.space, self.tags, self.fallback = space, tags, fallback

    def step(self, states: States, actions: Ints) -> Floats:
        return _wrong(states.example, states.step, actions, self.space.starts, self.tags)

    def best(self, states: States) -> Ints:
        true = self.tags.take(self.space.shared_row(states)).clip(0)
        legal = self.space.following[states.data[:, 0], true] >= 0
        return np.where(legal, true, self.fallback[true])[:, None, None]

    def cost_to_go(self, states: States) -> Floats | None:
        """Only the next tag can be out of reach: after it, the true tags are legal again."""
        if (self.tags < 0).any():
            return None
        space = self.space
        return _blocked(states.example, states.step, states.data, space.starts, self.tags, space.following)


@kernel
def _tagged(data: Ints, actions: Ints) -> Ints:
    after = np.empty_like(data)
    for row in range(len(data)):
        after[row, 0], after[row, 1] = actions[row, 0] + 1, data[row, 0]
    return after


@kernel
def _wrong(example: Ints, step: Ints, actions: Ints, starts: Ints, tags: Ints) -> Floats:
    wrong = np.empty(len(example))
    for row in range(len(example)):
        wrong[row] = actions[row, 0] != tags[starts[example[row]] + step[row]]
    return wrong


@kernel
def _blocked(example: Ints, step: Ints, data: Ints, starts: Ints, tags: Ints, following: Ints) -> Floats:
    """1 where the next true tag may not follow the last one."""
    blocked = np.zeros(len(example))
    for row in range(len(example)):
        token = starts[example[row]] + step[row]
        if token < starts[example[row] + 1]:
            blocked[row] = following[data[row, 0], tags[token]] < 0
    return blocked
