"""Backpropagation and AdamW for the mlp policy. In torch, a step would be mostly overhead."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from l2s.core.arrays import Floats, Ints, Weights, kernel, nested, starts_of, summing_kernel
from l2s.objectives.base import Objective
from l2s.objectives.gradients import gradients
from l2s.policies.adam import BETAS, CLIP, AdamLearner, scheduled
from l2s.policies.minibatches import Cases

_NAMES = ("0.weight", "0.bias", "2.weight", "2.bias", "4.weight", "4.bias")


def random_weights(inputs: int, hidden: int, seed: int) -> Weights:
    """Uniform within 1 / sqrt(a layer's inputs), as `torch.nn.Linear` starts."""
    rng, sizes, arrays = np.random.RandomState(seed % 2**32), (inputs, hidden, -(-hidden // 2), 1), []
    for before, units in pairwise(sizes):
        for shape in ((units, before), (units,)):
            arrays.append(np.float32((rng.randint(2**24, size=shape) / 2**23 - 1) / max(before, 1) ** 0.5))
    return dict(zip(_NAMES, map(np.asarray, arrays), strict=True))


class MlpLearner(AdamLearner):
    def __init__(self, weights: Weights, options: Any, objective: Objective) -> None:
        """`self.weights` are the arrays that it changes."""
        flat = np.concatenate([weights[name].ravel() for name in _NAMES])
        super().__init__(len(flat), options.average)
        self.options, self.objective = options, objective
        self._blas = ThreadpoolController().select(user_api="blas")
        self._rows = np.stack([flat, 0 * flat, 0 * flat, flat])  # the weights, two moments, and the average
        cuts = starts_of([weights[name].size for name in _NAMES])[1:-1]
        self.weights, self._mean, self._square, self._average = (
            {name: part.reshape(weights[name].shape) for name, part in zip(_NAMES, parts, strict=True)}
            for parts in (np.split(row, cuts) for row in self._rows)
        )

    def update(
        self, prepared: Sequence[Any], progress: Callable[[float], float], rng: np.random.Generator
    ) -> float:
        if not (chunks := [chunk for chunk in prepared if chunk is not None]):
            return 0.0
        cases, total = Cases.join(chunks), 0.0
        features, regrets = cases.per_row[0], cases.table(cases.per_row[1])
        starts, count = starts_of(cases.counts), max(round(len(cases) / self.options.minibatch), 1)
        orders = (rng.permutation(len(cases)) for _ in range(self.options.reuse))
        minibatches = [states for order in orders for states in np.array_split(order, count)]
        with self._blas.limit(limits=1):  # more threads are slower here, and would change the rounding
            for number, states in enumerate(minibatches):
                value, gradient = self._gradient(
                    *_gathered(features, regrets, starts, states, self.options.scale_costs)
                )
                lr = self.options.lr * scheduled(progress((number + 0.5) / len(minibatches)))
                _adamw(self._rows, gradient, lr, self.options.weight_decay, self.steps + 1)
                self.stepped(1)
                total += value
        return total / len(minibatches)

    def _gradient(self, features: Floats, regrets: Floats) -> tuple[float, Floats]:
        """The mean objective and its gradient, from regrets [N, C] and the features of the finite ones."""
        w1, b1, w2, b2, w3, b3 = self.weights.values()
        h1 = _relu(features @ w1.T, b1)
        h2 = _relu(h1 @ w2.T, b2)
        filled, scores = regrets < np.inf, np.zeros(regrets.shape, np.float32)
        scores[filled] = h2 @ w3[0] + b3
        value, slopes = gradients(self.objective, scores, regrets)
        d3 = slopes[filled, None] / len(regrets)
        d2, of_b2 = _relu_backward(d3 * w3, h2)
        d1, of_b1 = _relu_backward(d2 @ w2, h1)
        parts = d1.T @ features, of_b1, d2.T @ h1, of_b2, d3.T @ h2, d3.sum()
        return value / len(regrets), np.concatenate(parts, axis=None)

    def move_average(self, share: float) -> None:
        self._rows[3] += share * (self._rows[0] - self._rows[3])

    def vector(self) -> Floats:
        return self._rows[:3].flatten()

    def fill(self, vector: Floats) -> None:
        self._rows[:3] = vector.reshape(3, -1)

    def averaged(self) -> Weights:
        return {name: one.copy() for name, one in (self._average if self.decay else self.weights).items()}

    def state(self) -> Weights:
        parts = {"current": self.weights, "average": self._average if self.decay else {}}
        for number, name in enumerate(_NAMES):
            parts[f"adam{number}"] = {"exp_avg": self._mean[name], "exp_avg_sq": self._square[name]}
        return {"steps": np.array([self.steps]), **nested(parts)}

    def restore(self, state: Weights) -> None:
        self.steps = int(state["steps"][0])
        for name, array in self.state().items():
            if self.steps or not name.startswith("adam"):  # moments begin with the first step
                array[:] = state[name]


@kernel
def _gathered(
    features: Floats, regrets: Floats, starts: Ints, states: Ints, scaled: bool
) -> tuple[Floats, Floats]:
    """The features of these states' candidates, and their regrets [N, C]."""
    rows, total = [row for state in states for row in range(starts[state], starts[state + 1])], 0.0
    taken, table = np.empty((len(rows), features.shape[1]), np.float32), regrets[states]
    for at, row in enumerate(rows):
        for column in range(features.shape[1]):
            taken[at, column] = features[row, column]
    for state in states:
        total += regrets[state, : starts[state + 1] - starts[state]].max()
    return taken, table / np.float32(total / len(states) if scaled else 1)


@kernel
def _relu(sums: Floats, bias: Floats) -> Floats:
    for row in range(len(sums)):
        for unit in range(len(bias)):
            sums[row, unit] = max(sums[row, unit] + bias[unit], np.float32(0))
    return sums


@kernel
def _relu_backward(slopes: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """From the gradient by its outputs, those by its sums and by its bias."""
    of_bias = np.zeros(slopes.shape[1], np.float32)
    for row in range(len(slopes)):
        for unit in range(len(of_bias)):
            slopes[row, unit] *= np.float32(outputs[row, unit] > 0)
            of_bias[unit] += slopes[row, unit]
    return slopes, of_bias


@summing_kernel
def _adamw(rows: Floats, gradient: Floats, lr: float, decay: float, step: int) -> None:
    weights, mean, square, norm = rows[0], rows[1], rows[2], 0.0
    for at in range(len(gradient)):
        norm += gradient[at] ** 2
    clip, first, second = min(CLIP / (np.sqrt(norm) + 1e-6), 1), 1 - BETAS[0] ** step, 1 - BETAS[1] ** step
    for at in range(len(gradient)):
        mean[at] += (1 - BETAS[0]) * (clip * gradient[at] - mean[at])
        square[at] += (1 - BETAS[1]) * ((clip * gradient[at]) ** 2 - square[at])
        weights[at] -= lr * (decay * weights[at] + mean[at] / first / (np.sqrt(square[at] / second) + 1e-8))
