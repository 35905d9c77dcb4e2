"""What all torch policies share: weights as arrays, AdamW with its schedule, and a moving average."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from l2s.core.arrays import Array, Weights, nested, within
from l2s.core.errors import UserError
from l2s.core.options import NonNegative, Positive, Share
from l2s.objectives.base import Objective
from l2s.policies.base import Learner, Policy

_RAMP = 0.03  # the learning rate's warm-up, as a fraction of the schedule
_CLIP = 5.0


@dataclass(frozen=True)
class NetworkOptions:
    lr: Positive = 3e-3  # the peak learning rate of AdamW
    weight_decay: NonNegative = 0.01  # the weight decay of AdamW
    average: Share = 0.99  # the decay of the moving average of the weights


class NetworkPolicy(Policy):
    """A policy whose weights are a torch module, which is in evaluation mode outside of updates."""

    options: Any = NetworkOptions()
    multithreaded = True

    def __init__(
        self, task: Any, options: Any, fitted: Mapping[str, Any], seed: int, device: str, encoder: Any = None
    ) -> None:
        super().__init__(task, options, fitted, seed, device, encoder)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.network = self.build().to(_present(device)).eval()

    @abstractmethod
    def build(self) -> Any:
        """A new `nn.Module`."""

    @abstractmethod
    def minibatches(self, prepared: Sequence[Any], rng: np.random.Generator) -> Sequence[Any]:
        """A batch's prepared chunks, cut into the parts that each make one step of the optimiser."""

    @abstractmethod
    def objective(self, minibatch: Any, objective: Objective) -> Tensor:
        """The number to minimise."""

    def anneal(self, done: float) -> None:
        """Called before each step of the optimiser, with the share of the schedule that is done."""
        return

    @classmethod
    def use_threads(cls, threads: int) -> int | None:
        if (before := torch.get_num_threads()) != threads:  # setting it empties oneDNN's caches
            torch.set_num_threads(threads)
        return before

    def tensor(self, array: Array, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(array, dtype=dtype, device=self.device)

    def weights(self) -> Weights:
        return {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}

    def with_weights(self, weights: Weights) -> Self:
        policy = copy.copy(self)
        policy.network = copy.deepcopy(self.network)
        _fill(policy.network.state_dict(), weights)
        return policy

    def refilled(self, weights: Weights) -> Self:
        _fill(self.network.state_dict(), weights)
        return self

    def learner(self, objective: Objective) -> Learner:
        return NetworkLearner(self, objective)


class NetworkLearner(Learner):
    def __init__(self, policy: NetworkPolicy, objective: Objective) -> None:
        self.policy, self.objective = policy, objective
        self.network: nn.Module = policy.network
        self.parameters = list(self.network.parameters())
        self.optimiser = torch.optim.AdamW(
            self.parameters, betas=(0.9, 0.98), weight_decay=policy.options.weight_decay, fused=True
        )
        self.average = {name: value.clone() for name, value in self.network.state_dict().items()}
        self.steps = 0

    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        minibatches = self.policy.minibatches(prepared, rng)
        torch.manual_seed(int(rng.integers(2**62)))
        self.network.train()
        total = 0.0
        for number, minibatch in enumerate(minibatches):
            total += self._step(minibatch, progress((number + 0.5) / len(minibatches)))
        self.network.eval()
        return total / max(len(minibatches), 1)

    def _step(self, minibatch: Any, done: float) -> float:
        options = self.policy.options
        self.optimiser.param_groups[0]["lr"] = options.lr * max(
            0, min(done / _RAMP, (1 - done) / (1 - _RAMP))
        )
        self.policy.anneal(done)
        value = self.policy.objective(minibatch, self.objective)
        value.backward()
        nn.utils.clip_grad_norm_(self.parameters, _CLIP, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.steps += 1
        keep = min(options.average, self.steps / (self.steps + 9))  # forget the random start quickly
        for name, current in self.network.state_dict().items():
            if current.is_floating_point():
                self.average[name].lerp_(current, 1 - keep)
            else:
                self.average[name].copy_(current)
        return float(value.detach())

    def averaged(self) -> Weights:
        return {name: value.cpu().numpy().copy() for name, value in self.average.items()}

    def state(self) -> Weights:
        moments = {
            f"adam{index}": {name: value.cpu().numpy() for name, value in values.items()}
            for index, values in self.optimiser.state_dict()["state"].items()
        }
        parts = {"current": self.policy.weights(), "average": self.averaged(), **moments}
        return {"steps": np.array([self.steps]), **nested(parts)}

    def restore(self, state: Weights) -> None:
        self.steps = int(state["steps"][0])
        _fill(self.network.state_dict(), within("current", state))
        _fill(self.average, within("average", state))
        moments = {
            index: {name: torch.tensor(value) for name, value in values.items()}
            for index in range(len(self.parameters))
            if (values := within(f"adam{index}", state))
        }
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})


def _fill(tensors: Mapping[str, Tensor], weights: Weights) -> None:
    for name, tensor in tensors.items():
        array = weights[name]
        tensor[tuple(slice(size) for size in array.shape)] = torch.tensor(array)


def _present(device: str) -> torch.device:
    try:
        return torch.empty(1, device=device).add(1).cpu().to(device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise UserError(f"The device {device!r} is not available here: {cause}.") from None
