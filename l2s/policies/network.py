"""What all torch policies share: weights as arrays, minibatches, and a learner."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from l2s.core.arrays import Array, Floats, Ints, Weights, nested, within
from l2s.core.errors import UserError
from l2s.encoders.base import Encoder
from l2s.objectives.base import Objective
from l2s.policies.adam import BETAS, CLIP, RAMP, AdamLearner, NetworkOptions, scheduled
from l2s.policies.base import Learner, Policy
from l2s.policies.devices import sent
from l2s.policies.minibatches import Cases

_OWN_RAMP = 0.1  # the warm-up of a module with its own rate, which is pretrained and waits for the rest


class NetworkPolicy(Policy):
    """A policy whose weights are a torch module, which is in evaluation mode outside of updates."""

    options: Any = NetworkOptions()
    multithreaded = True

    def __init__(
        self, task: Any, options: Any, fitted: Mapping[str, Any], seed: int, device: str, encoder: Any = None
    ) -> None:
        super().__init__(task, options, fitted, seed, device, encoder)
        with seeded(seed):
            self.network = self.build().to(_present(device)).eval()

    @classmethod
    def defaults(cls, examples: int, encoder: Encoder | None, device: str) -> Mapping[str, Any]:
        if not (encoder and encoder.pretrained):
            return {}
        # Fine-tuning needs several hundred updates, and few epochs of a large set.
        epochs = min(max(round((80_000 / examples) ** 0.5), 2), 20)
        tokens = min(max(examples // 6, 100), 500 if device == "cpu" else 1500) // 50 * 50
        return {"epochs": epochs, "tokens": tokens, "lr": 2e-3, "average": 0.0}

    @classmethod
    def _best_device(cls) -> str:
        return "cuda" if torch.cuda.is_available() else "cpu"

    @classmethod
    def steps_locally(cls, options: Any) -> bool:
        return True

    def load_pretrained(self) -> None:
        for module in self.network.modules():
            if callable(load := getattr(module, "load_pretrained", None)):
                load()

    @abstractmethod
    def build(self) -> Any:
        """A new `nn.Module`."""

    def minibatches(self, prepared: Sequence[Any], rng: np.random.Generator) -> Sequence[Any]:
        """A batch's prepared chunks as the parts that each make one step of the optimiser.

        `Cases` are shuffled and cut by the setting `minibatch`. Any other chunk but None is one step.
        """
        chunks = [chunk for chunk in prepared if chunk is not None]
        if not chunks or not isinstance(chunks[0], Cases):
            return chunks
        cases = Cases.join(chunks)
        groups = cases.cut(self.shuffled(cases, rng), self.options.minibatch)
        return groups if cases.buckets is None else [groups[at] for at in rng.permutation(len(groups))]

    def shuffled(self, cases: Cases, rng: np.random.Generator) -> Ints:
        """The cases that an update learns from, in their order."""
        return rng.permutation(len(cases))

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
        return sent(array, self.device, dtype)

    def weights(self) -> Weights:
        return {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}

    def with_weights(self, weights: Weights) -> Self:
        policy = copy.copy(self)
        policy.network = copy.deepcopy(self.network)
        for module in policy.network.modules():
            if isinstance(module, nn.RNNBase):  # cuDNN needs its weights in one block, and a copy's are not
                module.flatten_parameters()
        _fill(policy.network.state_dict(), weights)
        return policy

    def refilled(self, weights: Weights) -> Self:
        _fill(self.network.state_dict(), weights)
        return self

    def learner(self, objective: Objective) -> Learner:
        return NetworkLearner(self, objective)


class NetworkLearner(AdamLearner):
    def __init__(self, policy: NetworkPolicy, objective: Objective) -> None:
        self.policy, self.objective = policy, objective
        self.network: nn.Module = policy.network
        self.parameters = list(self.network.parameters())
        self.optimiser = torch.optim.AdamW(
            _groups(self.network, policy.options.lr),
            betas=BETAS,
            weight_decay=policy.options.weight_decay,
            fused=True,
        )
        averaged = self.network.state_dict() if policy.options.average else {}
        self.average = {name: value.clone() for name, value in averaged.items()}
        self._trained = [parameter for parameter in self.parameters if parameter.requires_grad]
        super().__init__(sum(map(torch.numel, self._trained)), policy.options.average)

    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        minibatches = self.policy.minibatches(prepared, rng)
        with seeded(int(rng.integers(2**62)), self.policy.device):
            self.network.train()
            values = [
                self.step(minibatch, progress((number + 0.5) / len(minibatches)))
                for number, minibatch in enumerate(minibatches)
            ]
        self.network.eval()
        return sum(map(float, values)) / max(len(values), 1)  # only now does it wait for the device

    def step(self, minibatch: Any, done: float) -> Any:
        """One step of the optimiser, when that share of the schedule is done. It returns the objective."""
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * scheduled(done, group["ramp"])
        self.policy.anneal(done)
        value = self.policy.objective(minibatch, self.objective)
        value.backward()
        nn.utils.clip_grad_norm_(self.parameters, CLIP, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.stepped(1)
        return value.detach()

    def move_average(self, share: float) -> None:
        for name, current in self.network.state_dict().items():
            if current.is_floating_point():
                self.average[name].lerp_(current, share)
            else:
                self.average[name].copy_(current)

    @torch.no_grad()
    def vector(self) -> Floats:
        return torch.cat([tensor.reshape(-1) for tensor in self._tensors]).float().cpu().numpy()

    @torch.no_grad()
    def fill(self, vector: Floats) -> None:
        parts = self.policy.tensor(vector).split([*map(torch.numel, self._tensors)])
        for tensor, part in zip(self._tensors, parts, strict=True):
            tensor.copy_(part.view_as(tensor))
        for parameter in self._trained:
            self.optimiser.state[parameter]["step"].fill_(self.steps)

    @cached_property
    def _tensors(self) -> list[Tensor]:
        """Those of `vector`. AdamW would make its moments only in its first step."""
        states, moments = self.optimiser.state, ("exp_avg", "exp_avg_sq")
        for one in self._trained:
            fresh = {name: torch.zeros_like(one) for name in moments}
            states[one] = states[one] or {"step": torch.zeros((), device=one.device), **fresh}
        saved = {id(tensor) for tensor in self.network.state_dict(keep_vars=True).values()}
        buffers = [one for one in self.network.buffers() if id(one) in saved and one.is_floating_point()]
        return [*self._trained, *(states[one][name] for name in moments for one in self._trained), *buffers]

    def averaged(self) -> Weights:
        tensors = self.average or self.network.state_dict()
        return {name: value.to("cpu", copy=True).numpy() for name, value in tensors.items()}

    def state(self) -> Weights:
        moments = {
            f"adam{index}": {name: value.cpu().numpy() for name, value in values.items()}
            for index, values in self.optimiser.state_dict()["state"].items()
        }
        parts = {
            "current": self.policy.weights(),
            "average": self.averaged() if self.average else {},
            **moments,
        }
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


def _groups(network: nn.Module, lr: float) -> list[dict[str, Any]]:
    """The optimiser's parameter groups: one for each submodule with a rate of its own, after the rest."""
    own = [
        {"params": list(module.parameters()), "peak": module.lr, "ramp": _OWN_RAMP}
        for module in network.modules()
        if hasattr(module, "load_pretrained") and hasattr(module, "lr")
    ]
    taken = {id(parameter) for group in own for parameter in group["params"]}  # type: ignore[union-attr]
    rest = [parameter for parameter in network.parameters() if id(parameter) not in taken]
    return [{"params": rest, "peak": lr, "ramp": RAMP}, *own]


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seeds torch's generators for the CPU and the device, and then puts them back as the caller had them."""
    place = torch.device(device)
    on_device = place.type != "cpu"
    with torch.random.fork_rng([place] * on_device, device_type=place.type):
        torch.default_generator.manual_seed(seed)
        if on_device:
            torch.get_device_module(place).set_rng_state(
                torch.Generator(place).manual_seed(seed).get_state(), place
            )
        yield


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
