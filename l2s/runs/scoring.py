"""Scores of a policy, or of the reference, on labelled examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from l2s.arrays import Ints
from l2s.errors import returned
from l2s.search.predictor import Predictor, in_batches
from l2s.search.rollin import path_losses, walk
from l2s.space import Paths, Reference, Space
from l2s.task import Example, Task

Scores = dict[str, float]


class HeldOut:
    """Examples that are encoded once, however often they are scored."""

    def __init__(self, task: Task, examples: Sequence[Example]) -> None:
        self.task, self.examples = task, examples
        self.inputs = [example.input for example in examples]
        self.encoded = task.encode(self.inputs)

    def score(self, predictor: Predictor) -> tuple[Scores, list[Any]]:
        """The policy's scores and outputs."""
        return self._score(predictor.task, lambda space, _: predictor.decode(space))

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

    def baselines(self) -> dict[str, Scores]:
        scored = {
            name: self._metrics(self.task, outputs)
            for name, outputs in self.task.baselines(self.inputs).items()
        }
        return {name: scores for name, scores in scored.items() if scores}

    def _score(self, task: Task, decode: Callable[[Space, Ints], Paths]) -> tuple[Scores, list[Any]]:
        losses: list[float] = []

        def run(space: Space, rows: Ints) -> list[Any]:
            paths = decode(space, rows)
            if "loss" in task.goals():
                losses.extend(path_losses(task.make_loss(space, self._targets(rows)), paths))
            return space.outputs(paths)

        outputs = in_batches(task, self.encoded, run)
        return ({"loss": float(np.mean(losses))} if losses else {}) | self._metrics(task, outputs), outputs

    def _metrics(self, task: Task, outputs: Sequence[Any]) -> Scores:
        scores = returned("metrics", task.metrics(self.examples, outputs), Mapping)
        return {name: float(value) for name, value in scores.items()}

    def _targets(self, rows: Ints) -> list[Any]:
        return [self.examples[row].target for row in rows]
