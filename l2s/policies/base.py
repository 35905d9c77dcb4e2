"""The contracts of a policy and of the learner that trains it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from l2s.core.arrays import Floats, Ints, Weights
from l2s.core.options import NoOptions
from l2s.core.registry import Registry
from l2s.core.scorer import Scorer
from l2s.core.space import Space
from l2s.core.task import Task
from l2s.encoders.base import Encoder
from l2s.objectives.base import Objective
from l2s.search.batch import CostSensitiveBatch


class WeightDelta(NamedTuple):
    """The entries of one array of weights that some updates changed."""

    name: str
    at: Ints
    old: Floats
    new: Floats

    def forward(self) -> Weights:
        """What `apply` needs."""
        return {"name": np.array(self.name), "at": self.at, "new": self.new}

    @staticmethod
    def apply(forward: Weights, weights: Weights) -> None:
        weights[str(forward["name"])].put(forward["at"], forward["new"])


class Learner(ABC):
    """Changes one policy's weights in place, and keeps their average."""

    @abstractmethod
    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        """Learn from what `Policy.prepare` made of one batch's chunks; return the objective's mean.

        `progress` maps the finished fraction of this update to that of the learning-rate schedule.
        """

    @abstractmethod
    def averaged(self) -> Weights:
        """A new copy of the weights to evaluate with."""

    @abstractmethod
    def state(self) -> Weights:
        """All that it needs to go on exactly, the policy's weights included."""

    @abstractmethod
    def restore(self, state: Weights) -> None: ...

    def _changed(self) -> WeightDelta | None:
        """What changed since the last call, if the learner changes few weights at a time."""
        return None


class Policy(ABC):
    """Weights, and the way they score actions."""

    options: Any = NoOptions()
    """A frozen dataclass that holds the defaults. `--set` reaches its fields."""

    space_type: ClassVar[type] = Space
    """The kind of search space that it can act in."""

    takes_encoder: ClassVar[bool] = False
    """Whether it builds `self.encoder` into its network."""

    multithreaded: ClassVar[bool] = False
    """Whether `use_threads` has an effect."""

    encoder: Encoder

    def __init__(
        self, task: Task, options: Any, fitted: Mapping[str, Any], seed: int, device: str, encoder: Any = None
    ) -> None:
        """An untrained policy for a fitted task."""
        self.task, self.options, self.fitted, self.device = task, options, fitted, device
        self.encoder = encoder.with_fitted(fitted) if encoder else encoder

    @classmethod
    def fit(cls, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        """What it takes from the encoded training inputs, as `Task.fit` does, going on from `earlier`."""
        return {}

    @classmethod
    def defaults(cls, examples: int, encoder: Encoder | None, device: str) -> Mapping[str, Any]:
        """Settings that suit this encoder and device, for so many examples. They go before the task's."""
        return {}

    @classmethod
    def steps_locally(cls, options: Any) -> bool:
        """Whether its learner is an `AdamLearner`, which `local_steps` needs."""
        return False

    @classmethod
    def _best_device(cls) -> str:
        return "cpu"

    @classmethod
    def _device_for(cls, asked: str) -> str:
        return cls._best_device() if asked == "auto" else asked

    @classmethod
    def unused(cls, options: Any) -> dict[str, str]:
        """The settings that its other settings leave without effect, each with the reason."""
        return {}

    @classmethod
    def use_threads(cls, threads: int) -> int | None:
        """Set how many threads this process computes with. The number that it returns is set again later."""
        return None

    @classmethod
    @contextmanager
    def _using_threads(cls, threads: int) -> Iterator[None]:
        before = cls.use_threads(threads)
        try:
            yield
        finally:
            if before:
                cls.use_threads(before)

    def load_pretrained(self) -> None:
        """Called once before training from scratch, to fetch the weights that do not start at random."""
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
        """As `with_weights`, for weights of the same sizes, but it may overwrite this policy."""
        return self.with_weights(weights)

    @abstractmethod
    def bind(self, space: Any) -> Scorer:
        """The policy in one space. What does not depend on the state is computed here, once."""

    @abstractmethod
    def prepare(self, space: Any, batch: CostSensitiveBatch) -> Any:
        """A batch as `Learner.update` takes it: picklable, and usable without the space."""

    @abstractmethod
    def learner(self, objective: Objective) -> Learner:
        """A learner that changes this policy's weights."""


@dataclass(frozen=True)
class PolicySpec:
    """A policy's class and settings, without what it has learned."""

    kind: type[Policy]
    options: Any
    encoder: Encoder | None = None

    def fit(self, task: Task, inputs: Sequence[Any], earlier: Mapping[str, Any]) -> Mapping[str, Any]:
        """What the encoder and the policy need before they are built."""
        own = self.encoder.fit(earlier) if self.encoder else {}
        return {**self.kind.fit(task, inputs, earlier), **own}

    def build(self, task: Task, fitted: Mapping[str, Any], seed: int = 0, device: str = "cpu") -> Policy:
        return self.kind(task, self.options, fitted, seed, self.kind._device_for(device), self.encoder)


POLICIES: Registry[Policy] = Registry(Policy, "policy", "l2s.policies", "--policy")
