"""A linear policy over hashed features, for any `Featured` space."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Le

from l2s.core.arrays import Floats, Ints, Weights
from l2s.core.errors import UserError
from l2s.core.options import NonNegative, Positive, Share
from l2s.core.scorer import ListScorer
from l2s.core.space import States
from l2s.core.task import Task
from l2s.core.views import Featured, Rows
from l2s.objectives.base import Objective
from l2s.objectives.gradients import Compiled, compiled, gradients
from l2s.objectives.standard import Likelihood
from l2s.policies import linear_kernels as kernels
from l2s.policies.base import Learner, Policy, WeightDelta
from l2s.search.batch import CostSensitiveBatch
from l2s.search.merging import first_equal

_NO_ROWS = Rows(np.zeros(0, np.int64), np.zeros(0, np.uint32))
_NOT_SHARED = np.zeros(0, np.int64)
_LABEL_SALT = np.uint32(0x5BD1E995)  # keeps a feature's weights for labels apart from those for actions
_AUTOGRAD_STATES = 32  # in one gradient of any other objective


@dataclass(frozen=True)
class LinearOptions:
    bits: Annotated[int, Ge(8), Le(28)] = 20  # the table holds 2 ** bits weights
    lr: Positive = 0.2  # the learning rate of AdaGrad
    l2: NonNegative = 0.0  # the L2 penalty on the weights that a step touches
    dropout: Share = 0.0  # the fraction of a state's features that a step leaves out
    recency: Annotated[float, Ge(0), Le(3)] = 0.0  # batch t counts about t ** recency in the averaged weights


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
    """A linear model over hashed features."""

    options: Any = LinearOptions()
    space_type = Featured

    def __init__(
        self, task: Task, options: Any, fitted: Mapping[str, Any], seed: int, device: str, encoder: Any = None
    ) -> None:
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

    def prepare(self, space: Featured, batch: CostSensitiveBatch) -> _Prepared:
        labels = _label_problem(space, *batch.labelled()) if space.has_labels else None
        return _Prepared(_action_problem(space, batch.without_ties()), labels)

    def learner(self, objective: Objective) -> Learner:
        return LinearLearner(self, objective)


class LinearScorer(ListScorer):
    """`table` holds the hashed weights, and `shared` the scores [R, C] of the space's shared features."""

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
        if (view := self.space.feature_key(states)) is None:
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
        return np.stack([actions[:, 0], self.label_scores(states, actions).argmax(axis=1)], 1, dtype=np.int32)

    def label_scores(self, states: States, actions: Ints) -> Floats:
        return self._fixed(_label_rows(self.space, states, actions), self.space.slots[1])


class LinearLearner(Learner):
    """AdaGrad, state by state. The average is over the weights after every batch."""

    def __init__(self, policy: Linear, objective: Objective) -> None:
        self.table, self.options, self.objective = policy.table, policy.options, objective
        self.history = np.zeros((len(self.table), 2), np.float32)
        self.batches = 0
        self._journal = _journal(0)

    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        total, count = 0.0, 0
        for actions, labels in prepared:
            if actions:
                total += self._learn(actions, self.objective, rng)
                count += len(actions.codes)
            if labels:
                self._learn(labels, Likelihood(), rng)
        self.batches += 1
        return total / max(count, 1)

    def _learn(self, problem: _Problem, objective: Objective, rng: np.random.Generator) -> float:
        options, order = self.options, rng.permutation(len(problem.codes))
        rates = np.array([options.lr, options.l2, self._counted()], np.float32)
        arrays: Any = tuple(tuple(part) if isinstance(part, Rows) else part for part in problem)
        exchanged = np.empty(problem.regrets.shape, np.float32)
        tables = self.table, self.history, self._journal

        def steps(rows: Ints, settings: Compiled, seed: int) -> float:
            return kernels.learn(*tables, arrays, rows, settings, rates, options.dropout, seed, exchanged)

        if settings := compiled(objective):
            return steps(order, settings, int(rng.integers(2**62)))
        total = 0.0
        for rows in np.split(order, range(_AUTOGRAD_STATES, len(order), _AUTOGRAD_STATES)):
            seed = int(rng.integers(2**62))  # so that both calls drop the same features
            steps(rows, (kernels.SCORE, False, 0.0, 0.0, 0.0), seed)
            value, exchanged[rows] = gradients(objective, exchanged[rows], problem.regrets[rows])
            steps(rows, (kernels.APPLY, False, 0.0, 0.0, 0.0), seed)
            total += value
        return total

    def _counted(self) -> float:
        """The total weight of the batches so far (polynomial-decay averaging, Shamir and Zhang 2013)."""
        return float(self.batches ** (1 + self.options.recency))

    def _changed(self) -> WeightDelta:
        if not len(self._journal[0]):
            self._journal = _journal(len(self.table))
        return WeightDelta("table", *kernels.close(self._journal, self.table))

    def averaged(self) -> Weights:
        average = self.history[:, 1] / np.float32(-max(self._counted(), 1))
        average += self.table
        return {"table": average}

    def state(self) -> Weights:
        return {"table": self.table, "history": self.history, "batches": np.array([self.batches])}

    def restore(self, state: Weights) -> None:
        self.table[:], self.history[:] = state["table"], state["history"]
        self.batches = int(state["batches"][0])


def _journal(weights: int) -> kernels.Journal:
    """Only as much of its lists takes memory as is written."""
    listed = np.empty(weights + 1, np.uint32), np.empty(weights + 1, np.float32)
    return np.zeros(weights // 8, np.uint8), *listed, np.zeros(1, np.int64)


def _action_problem(space: Featured, batch: CostSensitiveBatch) -> _Problem | None:
    if not len(states := batch.states):
        return None
    first, shared = batch.actions[:, :, 0], space.shared_features()
    codes = space.action_codes(first)
    return _Problem(
        space.features(states),
        shared or _NO_ROWS,
        space.shared_row(states).astype(np.int64) if shared else _NOT_SHARED,
        space.action_features(states, first) or _NO_ROWS,
        (first if codes is None else codes).astype(np.int64, order="C"),
        batch.regrets,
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
