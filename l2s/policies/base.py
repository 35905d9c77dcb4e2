"""The contracts of a policy: scoring actions, and learning from lessons."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from l2s.arrays import Array, Floats, Ints, kernel
from l2s.options import NoOptions, Positive
from l2s.search.lesson import Lesson
from l2s.space import Driver, ListedSpace, Space, States
from l2s.task import Task

Weights = Mapping[str, Array]
ObjectiveName = Literal["likelihood", "kl", "expected", "regression"]


def nested(parts: Mapping[str, Weights]) -> Weights:
    """Several sets of arrays as one, each under its name."""
    return {f"{part}/{name}": array for part, arrays in parts.items() for name, array in arrays.items()}


def within(part: str, arrays: Weights) -> Weights:
    """One of the sets that `nested` joined."""
    return {
        key.removeprefix(f"{part}/"): array for key, array in arrays.items() if key.startswith(f"{part}/")
    }


@dataclass(frozen=True)
class Objective:
    """How a state's regrets become a gradient."""

    objective: ObjectiveName = "likelihood"
    temperature: Positive = 0.3  # kl: the target is softmax(-regret / temperature)
    weighted: bool = False  # likelihood and kl: a state counts in proportion to its largest regret

    def unused(self) -> dict[str, str]:
        """The settings that this objective does not have, each with the reason."""
        idle = {"likelihood": ["temperature"], "kl": []}.get(self.objective, ["temperature", "weighted"])
        return dict.fromkeys(idle, f"the objective is {self.objective}")


class Scorer(Driver):
    """A policy bound to one space, with no dropout. `act` takes the best legal action."""

    @abstractmethod
    def top(self, states: States, k: int) -> Ints:
        """Up to k best legal actions [N, k, S], the best first."""

    @abstractmethod
    def confidence(self, states: States, actions: Ints) -> Floats:
        """The probability [N] that it gives to each action [N, S]."""

    def label(self, states: States, actions: Ints) -> Ints:
        """The actions [N, S] with their labels, in a space that has them. Search leaves labels at -1."""
        return actions


class ListScorer(Scorer):
    """A scorer that scores every legal action."""

    space: ListedSpace

    @abstractmethod
    def scores(self, states: States, legal: Ints) -> Floats:
        """Scores [N, C] of the actions `legal` [N, C], with -inf in empty places."""

    def _scored(self, states: States) -> tuple[Ints, Floats]:
        legal = self.space.legal(states)
        scores, bias = self.scores(states, legal), self.space.bias(states)
        return legal, scores if bias is None else scores + bias

    def act(self, states: States) -> Ints:
        legal, scores = self._scored(states)
        return self.space.actions(_best(legal, scores))

    def top(self, states: States, k: int) -> Ints:
        legal, scores = self._scored(states)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return self.space.actions(np.take_along_axis(legal, order, axis=1))

    def confidence(self, states: States, actions: Ints) -> Floats:
        legal, scores = self._scored(states)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        share: Floats = (odds * (legal == actions[:, :1])).sum(axis=1) / odds.sum(axis=1)
        return share


@kernel
def _best(legal: Ints, scores: Floats) -> Ints:
    """The first legal action [N] with the highest score. NumPy's argmax is slow on short rows."""
    best = np.empty(len(legal), legal.dtype)
    for row in range(len(legal)):
        action, top = legal[row, 0], scores[row, 0]
        for column in range(1, legal.shape[1]):
            if scores[row, column] > top or action < 0:
                action, top = legal[row, column], scores[row, column]
        best[row] = action
    return best


class Learner(ABC):
    """Changes one policy's weights in place, and keeps their average."""

    @abstractmethod
    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        """Learn from what `Policy.prepare` made of one batch's chunks; return the objective's mean.

        `progress` maps the share of this update that is done to the share of the schedule that is.
        """

    @abstractmethod
    def averaged(self) -> Weights:
        """A new copy of the weights to evaluate with."""

    @abstractmethod
    def state(self) -> Weights:
        """All that it needs to go on exactly, the policy's weights included."""

    @abstractmethod
    def restore(self, state: Weights) -> None: ...


class Policy(ABC):
    """Weights, and the way they score actions."""

    options: Any = NoOptions()
    """A frozen dataclass that holds the defaults. `--set` reaches its fields."""

    def __init__(self, task: Task, options: Any, fitted: Mapping[str, Any], seed: int, device: str) -> None:
        """An untrained policy for a fitted task."""
        self.task, self.options, self.fitted, self.device = task, options, fitted, device

    @classmethod
    def fit(cls, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        """What it takes from the encoded training inputs, as `Task.fit` does, going on from `earlier`."""
        return {}

    @classmethod
    def unused(cls, options: Any) -> dict[str, str]:
        """The settings that its other settings leave without effect, each with the reason."""
        return {}

    @classmethod
    def use_threads(cls, threads: int) -> None:
        """Set how many threads this process computes with."""
        return

    @abstractmethod
    def weights(self) -> Weights:
        """The current weights, not necessarily a copy."""

    @abstractmethod
    def with_weights(self, weights: Weights) -> Self:
        """A policy like this one with other weights. It may keep the arrays, and its learner changes them.

        Tables from a run with a smaller vocabulary fill the leading part of this policy's.
        """

    def refilled(self, weights: Weights) -> Self:
        """As `with_weights`, for weights of the same sizes, and it may use this policy up."""
        return self.with_weights(weights)

    @abstractmethod
    def bind(self, space: Any) -> Scorer:
        """The policy in one space. What does not depend on the state is computed here, once."""

    @abstractmethod
    def prepare(self, space: Space, lesson: Lesson) -> Any:
        """A lesson as `Learner.update` takes it: picklable, and of use without the space."""

    @abstractmethod
    def learner(self, objective: Objective) -> Learner: ...
