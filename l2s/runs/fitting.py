"""Fits a task and a policy to the training set, from scratch or going on from earlier runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from l2s.errors import UserError, returned
from l2s.options import changed
from l2s.policies.base import Policy, Weights
from l2s.runs.config import Setup, policy_class
from l2s.runs.run import stored_task
from l2s.runs.store import Model, Store, as_stored
from l2s.runs.workshop import Teacher, Workshop
from l2s.search.predictor import Predictor
from l2s.task import Example, Task


@dataclass(frozen=True)
class Earlier:
    """The runs that a new one builds on."""

    start: Model | None  # --init-from
    teacher: Model | None  # --reference RUN

    @staticmethod
    def of(setup: Setup) -> "Earlier":
        start, teacher = setup.flags.init_from, setup.reference_run
        return Earlier(_model(setup, start) if start else None, _model(setup, teacher) if teacher else None)


def fit_workshop(setup: Setup, examples: Sequence[Example], earlier: Earlier) -> Workshop:
    if earlier.start and earlier.teacher and str(earlier.start.task) != str(earlier.teacher.task):
        raise UserError("The runs of --init-from and --reference have different vocabularies.")
    basis = earlier.start or earlier.teacher
    task = setup.task._having(fitted=basis.task if basis else {})
    task = task._having(fitted=as_stored(_fit(task, examples)))
    encoded = task.training_set(examples)
    source: Any = setup.flags.reference
    known = None
    if earlier.teacher and setup.reference_run:
        source = _teaching(task, encoded, Store(setup.reference_run), earlier.teacher, setup.flags.device)
        then = task._having(fitted=earlier.teacher.task)
        known = then.make_space(then.encode([examples[0].input])).slots
    teacher = Teacher(task, source, setup.training.reference_noise, setup.flags.seed, known)
    return Workshop(teacher, encoded, contrast=setup.objective.objective != "likelihood")


def fit_policy(setup: Setup, workshop: Workshop, earlier: Earlier) -> Policy:
    task, flags, start = workshop.teacher.task, setup.flags, earlier.start
    inputs = [example.input for example in workshop.examples]
    fitted = as_stored(setup.policy.fit(task, inputs, start.policy if start else {}))
    policy = setup.policy(task, setup.policy_options, fitted, flags.seed, flags.device)
    if start and flags.init_from:
        if (trained := Store(flags.init_from).record()["policy"]) != flags.policy:
            raise UserError(f"{flags.init_from} has the policy {trained}, not {flags.policy}.")
        # Tables may grow with the vocabulary, so sizes are compared at the earlier one.
        earlier_task = task._having(fitted=start.task)
        alike = setup.policy(earlier_task, setup.policy_options, start.policy, flags.seed, "cpu")
        if _shapes(alike.weights()) != _shapes(start.weights[0]):
            raise UserError(f"These settings give the policy other sizes than it has in {flags.init_from}.")
        policy = policy.with_weights(start.weights[int(np.argmax(start.shares))])
    return policy


def _fit(task: Task, examples: Sequence[Example]) -> Mapping[str, Any]:
    before = dict(vars(task))
    fitted = task.fit(examples)
    for name, value in vars(task._having()).items():
        if name not in before or value is not before[name]:
            raise UserError(
                f"`fit` set self.{name}, which the run would not keep. "
                "Return it in a dictionary, and read it from self.fitted."
            )
    return returned("fit", fitted, Mapping)


def _shapes(weights: Weights) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}


def _model(setup: Setup, path: Path) -> Model:
    then = stored_task(Store(path), setup.task).options
    for name in setup.task._fixed_options:
        if (old := getattr(then, name)) != getattr(setup.task.options, name):
            raise UserError(f"{path} was trained with {name} = {old!r}, which cannot change.")
    return Store(path).model()


def _teaching(task: Task, examples: Sequence[Example], store: Store, model: Model, device: str) -> Predictor:
    record = store.record()
    kind = policy_class(task, record["policy"])
    fitted = as_stored(kind.fit(task, [example.input for example in examples], model.policy))
    policy = kind(task, changed(kind.options, record["settings"]["policy"]), fitted, 0, device)
    return Predictor(task, model.ensemble(policy))
