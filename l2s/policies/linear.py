"""A linear policy over hashed features, for any `Featured` space."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Le

from l2s.arrays import Floats, Ints
from l2s.errors import UserError
from l2s.options import NonNegative, Positive, Share
from l2s.policies import linear_kernels as kernels
from l2s.policies.base import Learner, ListScorer, Objective, Policy, Weights
from l2s.search.lesson import Lesson
from l2s.search.merging import first_equal
from l2s.space import Space, States
from l2s.task import Task
from l2s.views import Featured, Rows

_NO_ROWS = Rows(np.zeros(0, np.int64), np.zeros(0, np.uint32))
_NOT_SHARED = np.zeros(0, np.int64)
_LABEL_SALT = np.uint32(0x5BD1E995)  # keeps a feature's weights for labels apart from those for actions


@dataclass(frozen=True)
class LinearOptions:
    bits: Annotated[int, Ge(8), Le(28)] = 20  # the table holds 2 ** bits weights
    lr: Positive = 0.2
    l2: NonNegative = 0.0  # on the weights that a step touches
    dropout: Share = 0.0  # the share of a state's features that a step leaves out


class _Problem(NamedTuple):
    """N cost-sensitive examples, as `kernels.learn` takes them."""

    own: Rows
    shared: Rows
    shared_row: Ints
    per_action: Rows
    codes: Ints  # [N, C]
    regrets: Floats  # [N, C]


class _Prepared(NamedTuple):
    actions: _Problem | None
    labels: _Problem | None


class Linear(Policy):
    options: Any = LinearOptions()

    def __init__(self, task: Task, options: Any, fitted: Mapping[str, Any], seed: int, device: str) -> None:
        if device != "cpu":
            raise UserError(f"The linear policy runs on the CPU only, so --device {device} does not apply.")
        super().__init__(task, options, fitted, seed, device)
        self.table: Floats = np.zeros(1 << options.bits, np.float32)

    def weights(self) -> Weights:
        return {"table": self.table}

    def with_weights(self, weights: Weights) -> Self:
        policy = copy.copy(self)
        policy.table = weights["table"]
        return policy

    def bind(self, space: Featured) -> ListScorer:
        return LinearScorer(space, self.table)

    def prepare(self, space: Space, lesson: Lesson) -> _Prepared:
        assert isinstance(space, Featured)
        labels = _label_problem(space, *lesson.labelled()) if space.has_labels else None
        return _Prepared(_action_problem(space, lesson.without_ties()), labels)

    def learner(self, objective: Objective) -> Learner:
        return LinearLearner(self, objective)


class LinearScorer(ListScorer):
    space: Featured

    def __init__(self, space: Featured, table: Floats) -> None:
        self.space, self.table = space, table
        shared = space.shared_features()
        self.shared = None if shared is None else self._fixed(shared, space.slots[0])

    def _fixed(self, rows: Rows, width: int) -> Floats:
        scores = np.zeros((len(rows.starts) - 1, width), np.float32)
        kernels.score_fixed(self.table, tuple(rows), scores)  # type: ignore[arg-type]
        return scores

    def act(self, states: States) -> Ints:
        if (view := self.space._view(states)) is None:
            return super().act(states)
        first = first_equal(states.example, states.step, view)
        distinct = first == np.arange(len(first))
        actions: Ints = super().act(states[distinct]).take((distinct.cumsum() - 1).take(first), axis=0)
        return actions

    def scores(self, states: States, legal: Ints) -> Floats:
        space = self.space
        own: Any = tuple(space.features(states))
        if self.shared is None:
            scores = np.zeros(legal.shape, np.float32)
        else:
            scores = self.shared.take(space.shared_row(states), axis=0)
        if (codes := space.action_codes(legal)) is None:
            kernels.score_fixed(self.table, own, scores)
        else:
            kernels.score_coded(self.table, own, codes.astype(np.int64), scores)
        if (per_action := space.action_features(states, legal)) is not None:
            scores += self._fixed(per_action, 1).reshape(legal.shape)
        scores[legal < 0] = -np.inf
        return scores

    def label(self, states: States, actions: Ints) -> Ints:
        scores = self._fixed(_label_rows(self.space, states, actions), self.space.slots[1])
        return np.stack([actions[:, 0], scores.argmax(axis=1)], axis=1, dtype=np.int32)


class LinearLearner(Learner):
    """AdaGrad, state by state. The average is over the weights after every batch."""

    def __init__(self, policy: Linear, objective: Objective) -> None:
        self.table, self.options = policy.table, policy.options
        self.objective = (
            kernels.OBJECTIVES.index(objective.objective),
            objective.temperature,
            objective.weighted,
        )
        self.history = np.zeros((len(self.table), 2), np.float32)
        self.batches = 0

    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        total, count = 0.0, 0
        for actions, labels in prepared:
            if actions:
                total += self._learn(actions, self.objective, rng)
                count += len(actions.codes)
            if labels:
                self._learn(labels, (kernels.OBJECTIVES.index("likelihood"), 1.0, False), rng)
        self.batches += 1
        return total / max(count, 1)

    def _learn(
        self, problem: _Problem, objective: tuple[int, float, bool], rng: np.random.Generator
    ) -> float:
        options, order = self.options, rng.permutation(len(problem.codes))
        rates = np.array([options.lr, options.l2, self.batches], np.float32)
        arrays: Any = tuple(tuple(part) if isinstance(part, Rows) else part for part in problem)
        seed = int(rng.integers(2**62))
        return kernels.learn(self.table, self.history, arrays, order, objective, rates, options.dropout, seed)

    def averaged(self) -> Weights:
        average = self.history[:, 1] / np.float32(-max(self.batches, 1))
        average += self.table
        return {"table": average}

    def state(self) -> Weights:
        return {"table": self.table, "history": self.history, "batches": np.array([self.batches])}

    def restore(self, state: Weights) -> None:
        self.table[:], self.history[:] = state["table"], state["history"]
        self.batches = int(state["batches"][0])


def _action_problem(space: Featured, lesson: Lesson) -> _Problem | None:
    if not len(states := lesson.states):
        return None
    first, shared = lesson.actions[:, :, 0], space.shared_features()
    codes = space.action_codes(first)
    return _Problem(
        space.features(states),
        shared or _NO_ROWS,
        space.shared_row(states).astype(np.int64) if shared else _NOT_SHARED,
        space.action_features(states, first) or _NO_ROWS,
        (first if codes is None else codes).astype(np.int64, order="C"),
        lesson.regrets,
    )


def _label_problem(space: Featured, states: States, actions: Ints) -> _Problem | None:
    if not len(states):
        return None
    codes = np.tile(np.arange(space.slots[1]), (len(states), 1))
    regrets = (codes != actions[:, 1:]).astype(np.float32)
    return _Problem(_label_rows(space, states, actions), _NO_ROWS, _NOT_SHARED, _NO_ROWS, codes, regrets)


def _label_rows(space: Featured, states: States, actions: Ints) -> Rows:
    rows = space.label_features(states, actions[:, 0])
    return rows._replace(ids=rows.ids ^ _LABEL_SALT)
