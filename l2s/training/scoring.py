"""Scores of a policy, or of the reference, on labelled examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from l2s.core.arrays import Ints
from l2s.core.errors import UserError, returned
from l2s.core.space import Paths, Reference, Space
from l2s.core.task import Example, Task
from l2s.policies.predictor import Predictor, in_batches
from l2s.search.rollin import path_losses, walk

Scores = dict[str, float]


class HeldOut:
    """Examples that are encoded once, however often they are scored."""

    def __init__(self, task: Task, examples: Sequence[Example]) -> None:
        self.task, self.examples = task, examples
        self.inputs = [example.input for example in examples]
        self.encoded = task.encode(self.inputs)

    def score(self, predictor: Predictor) -> tuple[Scores, list[Any]]:
        """The policy's scores and outputs."""
        return self._score(predictor.task, lambda space, _: predictor.decode(space), predictor)

    def score_reference(self, make: Callable[[Space, Sequence[Any], Ints], Reference]) -> Scores:
        """The scores of the reference that `make(space, targets, rows)` gives."""

        def follow(space: Space, rows: Ints) -> Paths:
            reference = make(space, self._targets(rows), rows)
            paths = walk(space, reference, space.start())
            if space.has_labels and len(paths.states):
                labels = reference.teach(paths.states, paths.actions).clip(0)
                paths = replace(paths, actions=np.stack([paths.actions[:, 0], labels], axis=1))
            return paths

        return self._score(self.task, follow)[0]

    def oracle(self, predictor: Predictor, n_best: int) -> Scores:
        """The scores if each example gets that of its n best outputs which is best by the first metric."""
        task, outputs = predictor.task, []
        metric, direction = next(iter(task.metric_directions().items()))
        for example, prediction in zip(
            self.examples, predictor.predictions(self.inputs, n_best), strict=True
        ):
            candidates = [alternative.output for alternative in prediction.alternatives]
            scores = [task.metrics([example], [output]).get(metric) for output in candidates]
            if None in scores:
                raise UserError(f"Scoring n-best lists needs {metric!r} among the task's `metrics`.")
            outputs.append(candidates[(np.argmax if direction == "max" else np.argmin)(np.array(scores))])
        return {f"oracle_{name}": value for name, value in self._metrics(task, outputs).items()}

    def baselines(self) -> dict[str, Scores]:
        scored = {
            name: self._metrics(self.task, outputs)
            for name, outputs in self.task.baselines(self.inputs).items()
        }
        return {name: scores for name, scores in scored.items() if scores}

    def _score(
        self, task: Task, decode: Callable[[Space, Ints], Paths], predictor: Predictor | None = None
    ) -> tuple[Scores, list[Any]]:
        losses: list[float] = []

        def run(space: Space, rows: Ints) -> list[Any]:
            paths = decode(space, rows)
            if "loss" in task.metric_directions():
                losses.extend(path_losses(task.make_loss(space, self._targets(rows)), paths))
            return space.outputs(paths)

        outputs = (
            predictor.in_batches(self.encoded, run) if predictor else in_batches(task, self.encoded, run)
        )
        return ({"loss": float(np.mean(losses))} if losses else {}) | self._metrics(task, outputs), outputs

    def _metrics(self, task: Task, outputs: Sequence[Any]) -> Scores:
        scores = returned("metrics", task.metrics(self.examples, outputs), Mapping)
        return {name: float(value) for name, value in scores.items()}

    def _targets(self, rows: Ints) -> list[Any]:
        return [self.examples[row].target for row in rows]
