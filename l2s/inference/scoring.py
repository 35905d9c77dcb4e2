"""Scores of a policy, or of the reference, on labelled examples."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from l2s.core.arrays import Ints
from l2s.core.errors import UserError, returned
from l2s.core.space import Paths, Reference, Space
from l2s.core.task import Example, Task
from l2s.formats.text import trace_lines
from l2s.policies.predictor import Predictor, in_batches
from l2s.search.rollin import path_losses, reference_paths

Scores = dict[str, float]

_PARTS, _LEAST_PART, _LARGE_PART = 8, 32, 512  # actors share out dev in parts of so many examples
_SAMPLES, _SAMPLE_STEPS = 3, 12


class Decoded(NamedTuple):
    """Some of the examples."""

    rows: Ints
    outputs: list[Any]
    losses: list[float]  # empty unless `HeldOut.with_losses`


def outputs_of(parts: Sequence[Decoded]) -> list[Any]:
    """In the order of the examples, all of which the parts hold."""
    outputs = {row: out for part in parts for row, out in zip(part.rows.tolist(), part.outputs, strict=True)}
    return [outputs[row] for row in range(len(outputs))]


def losses_of(parts: Sequence[Decoded]) -> list[float]:
    return outputs_of([part._replace(outputs=part.losses) for part in parts])


def has_verdict(task: Task) -> bool:
    """Whether its reference is a rule to beat, and not an oracle that reads the targets."""
    return not task.needs_targets or task.has_chance


class HeldOut:
    """Examples that are encoded once, however often they are scored."""

    def __init__(self, task: Task, examples: Sequence[Example], with_losses: bool = False) -> None:
        self.task, self.examples = task, examples
        self.with_losses = with_losses or "loss" in task.metric_directions() or has_verdict(task)
        self.inputs = [example.input for example in examples]

    @cached_property
    def encoded(self) -> Sequence[Any]:
        return self.task.encode(self.inputs)

    def score(self, predictor: Predictor) -> tuple[Scores, list[Any]]:
        """The policy's scores and outputs."""
        decoded = self.decode(predictor, np.arange(len(self.inputs)))
        return self.scores(predictor.task, [decoded]), decoded.outputs

    @cached_property
    def parts(self) -> list[Ints]:
        """The rows in groups of similar size, the largest first. They do not depend on the workers."""
        order = np.argsort([-self.task.size(input) for input in self.encoded], kind="stable")
        return np.array_split(
            order, max(min(len(order) // _LEAST_PART, _PARTS), len(order) // _LARGE_PART, 1)
        )

    def decode(self, predictor: Predictor, rows: Ints) -> Decoded:
        return self._decoded(predictor.task, rows, lambda space, _: predictor.decode(space), predictor)

    def samples(self, predictor: Predictor) -> str:
        """A few inputs, step by step."""
        traces = predictor.trace(self.inputs[:_SAMPLES], _SAMPLE_STEPS + 1)
        return "\n".join(trace_lines(steps, _SAMPLE_STEPS) for steps in traces)

    def part(self, predictor: Predictor, number: int) -> Any:
        """That one of `parts`, decoded, or after the last the `samples`."""
        return (
            self.decode(predictor, self.parts[number])
            if number < len(self.parts)
            else self.samples(predictor)
        )

    def scores(self, task: Task, parts: Sequence[Decoded]) -> Scores:
        """Of parts that hold every example."""
        losses = [loss for part in parts for loss in part.losses]
        metrics = self._metrics(task, outputs_of(parts))
        return ({"loss": float(np.mean(losses))} if "loss" in task.metric_directions() else {}) | metrics

    def follow(self, make: Callable[[Space, Sequence[Any], Ints], Reference]) -> Decoded:
        """The outputs of the reference that `make(space, targets, rows)` gives."""

        def paths(space: Space, rows: Ints) -> Paths:
            return reference_paths(space, make(space, self._targets(rows), rows))

        return self._decoded(self.task, np.arange(len(self.inputs)), paths)

    def oracle(self, predictor: Predictor, n_best: int) -> Scores:
        """The scores if each example gets that of its n best outputs which is best by the first metric."""
        task, outputs = predictor.task, []
        metric, direction = next(iter(task.metric_directions().items()))
        if metric == "loss":

            def best(space: Space, rows: Ints) -> Paths:
                return predictor._least_loss(space, task.make_loss(space, self._targets(rows)), n_best)

            scores = self.scores(task, [self._decoded(task, np.arange(len(self.inputs)), best, predictor)])
            return {f"oracle_{name}": value for name, value in scores.items()}
        for example, prediction in zip(
            self.examples, predictor.predictions(self.inputs, n_best), strict=True
        ):
            candidates = [alternative.output for alternative in prediction.alternatives]
            own = [task.metrics([example], [output]).get(metric) for output in candidates]
            if None in own:
                raise UserError(f"Scoring n-best lists needs {metric!r} among the task's `metrics`.")
            outputs.append(candidates[(np.argmax if direction == "max" else np.argmin)(np.array(own))])
        return {f"oracle_{name}": value for name, value in self._metrics(task, outputs).items()}

    def baselines(self) -> dict[str, Scores]:
        scored = {
            name: self._metrics(self.task, outputs)
            for name, outputs in self.task.baselines(self.inputs).items()
        }
        return {name: scores for name, scores in scored.items() if scores}

    def _decoded(
        self,
        task: Task,
        rows: Ints,
        decode: Callable[[Space, Ints], Paths],
        predictor: Predictor | None = None,
    ) -> Decoded:
        losses: dict[int, float] = {}

        def run(space: Space, among: Ints) -> list[Any]:
            paths = decode(space, rows[among])
            if self.with_losses:
                own = path_losses(task.make_loss(space, self._targets(rows[among])), paths)
                losses.update(zip(among.tolist(), own.tolist(), strict=True))
            return space.outputs(paths)

        encoded = [self.encoded[row] for row in rows.tolist()]
        outputs = predictor.in_batches(encoded, run) if predictor else in_batches(task, encoded, run)
        return Decoded(rows, outputs, [losses[row] for row in sorted(losses)])

    def _metrics(self, task: Task, outputs: Sequence[Any]) -> Scores:
        scores = returned("metrics", task.metrics(self.examples, outputs), Mapping)
        return {name: float(value) for name, value in scores.items()}

    def _targets(self, rows: Ints) -> list[Any]:
        return [self.examples[row].target for row in rows]
