"""Local SGD: copies of a network each take a few steps from one start, and their changes are averaged."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from l2s.core.arrays import Floats, Weights
from l2s.policies.base import LocalSteps

_MOMENTS = ("exp_avg", "exp_avg_sq")


class _Taken(NamedTuple):
    values: Floats  # the change in the parameters, and then the moments and buffers as they ended
    steps: int
    objective: float


class AdamSteps(LocalSteps):
    """It moves an AdamW learner's tensors as one vector, since small networks have many small ones."""

    def __init__(self, learner: Any) -> None:
        self._learner = learner
        self._parameters = [parameter for parameter in learner.parameters if parameter.requires_grad]
        saved = {id(tensor) for tensor in learner.network.state_dict(keep_vars=True).values()}
        self._buffers = [b for b in learner.network.buffers() if id(b) in saved and b.is_floating_point()]
        self._size = sum(parameter.numel() for parameter in self._parameters)

    def start(self) -> Weights:
        return {"values": self._vector().cpu().numpy(), "steps": np.array(self._learner.steps)}

    def take(
        self, start: Weights, prepared: Any, progress: Callable[[float], float], rng: np.random.Generator
    ) -> _Taken:
        learner = self._learner
        self._fill(before := learner.policy.tensor(start["values"]))
        learner.steps, learner.average = int(start["steps"]), {}
        for parameter in self._parameters:
            self._adam(parameter)["step"].fill_(learner.steps)
        objective = learner.update([prepared], progress, rng)
        values = self._vector()
        values[: self._size] -= before[: self._size]
        return _Taken(values.cpu().numpy(), learner.steps - int(start["steps"]), objective)

    def merge(self, taken: Sequence[_Taken], batches: int) -> float:
        if not (taken := [one for one in taken if one.steps]):
            return 0.0
        learner, size = self._learner, self._size
        mean = taken[0].values.copy()
        for one in taken[1:]:
            mean += one.values
        mean /= len(taken)
        mean[:size] /= batches  # changes from one start correct the same errors, so their sum would overshoot
        values = torch.from_numpy(mean).to(learner.policy.device)
        values[:size] += self._vector(self._parameters)
        self._fill(values)
        learner.stepped(round(sum(one.steps for one in taken) / len(taken)))
        return sum(one.objective for one in taken) / len(taken)

    def _adam(self, parameter: Tensor) -> dict[str, Tensor]:
        state: dict[str, Tensor] = self._learner.optimiser.state[parameter]
        if not state:
            state["step"] = torch.zeros((), device=parameter.device)
            state |= {name: torch.zeros_like(parameter) for name in _MOMENTS}
        return state

    def _tensors(self) -> list[Tensor]:
        moments = [self._adam(parameter)[name] for name in _MOMENTS for parameter in self._parameters]
        return [*self._parameters, *moments, *self._buffers]

    @torch.no_grad()
    def _vector(self, tensors: Sequence[Tensor] = ()) -> Tensor:
        return torch.cat([tensor.reshape(-1) for tensor in tensors or self._tensors()]).float()

    @torch.no_grad()
    def _fill(self, values: Tensor) -> None:
        tensors = self._tensors()
        for tensor, part in zip(tensors, values.split([one.numel() for one in tensors]), strict=True):
            tensor.copy_(part.view_as(tensor))
