"""Tries a task on a few examples, and finds what its author got wrong."""

from collections import Counter
from dataclasses import replace
from difflib import get_close_matches
from inspect import getmembers, isfunction
from typing import Any

import numpy as np

from l2s.arrays import Ints
from l2s.errors import UserError, unknown
from l2s.plugins.check_shortcuts import check_closed_form, check_key, check_skip, check_step_loss
from l2s.plugins.check_worker import check_worker
from l2s.plugins.simple import SimpleTask
from l2s.plugins.trial import Stubborn, Trial, close, watched
from l2s.policies.base import Policy
from l2s.runs.config import Flags, resolve
from l2s.runs.data import load_data
from l2s.runs.fitting import Earlier, fit_policy, fit_workshop
from l2s.runs.scoring import HeldOut
from l2s.runs.workshop import Workshop
from l2s.search.rollin import path_losses
from l2s.search.search import Candidates
from l2s.space import ListedSpace, Paths, States
from l2s.task import Example

_OPTIONS = ("policy", "reference", "settings", "data", "train", "limit", "skip_bad", "seed")
_EXAMPLES = 16
_RANDOM_WALKS = 4
_STEPS = 20_000  # about how many the deviations take in all, under one driver
_DRAWS = 8  # of deviations from a state whose actions cannot be listed


def check(task: Any, **options: Any) -> dict[str, Any]:
    """Try a task on `limit` of its training examples. The first fault raises `UserError`.

    The options are these of `train`: policy, reference, settings, data, train, limit, skip_bad and seed.
    The result has the number of `examples`, the mean `random_loss` and `reference_loss`, the number of
    `deviations` tried from the reference's paths, and `beaten`, the percentage of examples on which one of
    them did better. `compared` counts, for each optional hook in use, the states in which it was tested.
    """
    for name in options:
        if name not in _OPTIONS:
            raise unknown("option of check", name, _OPTIONS)
    setup = resolve(Flags(limit=_EXAMPLES, algo="tg").updated({"task": task, **options}))
    examples, earlier = load_data(setup).splits["train"], Earlier.of(setup)
    workshop = fit_workshop(setup, examples, earlier)
    workshop = replace(workshop, examples=workshop.examples[: setup.flags.limit])
    policy = fit_policy(setup, workshop, earlier)
    teacher = workshop.teacher
    if isinstance(teacher.task, SimpleTask):
        _check_spelling(teacher.task)
        if teacher.source == "default" and not teacher.task._uses("reference"):
            workshop = replace(workshop, teacher=replace(teacher, source=None))
        trial = Trial(replace(workshop, teacher=replace(workshop.teacher, task=watched(teacher.task))))
    else:
        trial = Trial(workshop)
    report = _check_search(trial, policy)
    _check_goals(workshop, examples)
    check_worker(workshop, policy)
    return {"examples": len(workshop.examples), **report}


def _check_spelling(task: SimpleTask) -> None:
    """A misspelt optional hook would go unused, and the task would only be slow or weak."""
    absent = [
        name for name, _ in getmembers(SimpleTask, isfunction) if name[0] != "_" and not task._uses(name)
    ]
    for name, method in getmembers(type(task), isfunction):
        if name[0] != "_" and not hasattr(SimpleTask, name):
            for hook in get_close_matches(name, absent, cutoff=0.85):
                if method.__code__.co_argcount == getattr(SimpleTask, hook).__code__.co_argcount:
                    raise UserError(
                        f"l2s never calls `{name}`. Did you mean `{hook}`? A helper can be `_{name}`."
                    )


def _check_search(trial: Trial, policy: Policy) -> dict[str, Any]:
    drivers = [trial.reference or trial.wanderer(_RANDOM_WALKS), Stubborn(trial.space)]
    walks = [trial.walk(driver) for driver in [*drivers, *map(trial.wanderer, range(_RANDOM_WALKS))]]
    expert, wandering = walks[0], walks[-1]
    if not len(expert.states):
        raise trial.fault("final", "ends every episode before its first action.", expert.ends)
    for paths in walks:
        trial.remaining(paths)
        check_step_loss(trial, paths)
    trial.space.outputs(wandering)
    policy.bind(trial.space).act(wandering.states[trial.some(len(wandering.states), 256)])
    losses = np.array([path_losses(trial.loss, paths) for paths in walks])

    length = max(len(expert.states), len(wandering.states)) / len(expert.ends)
    origins, actions = _deviations(trial, expert, int(_STEPS / length))
    off_path = _deviations(trial, wandering, int(_STEPS / length / 2))
    starts = States.join([trial.space.step(origins, actions), trial.space.step(*off_path)])
    compared: Counter[str] = Counter()
    for driver in (trial.wanderer(0), drivers[0]):
        finished = trial.walk(driver, States.join([starts, trial.space.start()]))
        states, to_come = trial.remaining(finished)
        counts = {"key": check_key(trial, states, to_come, policy)}
        if driver is trial.reference:
            counts["cost_to_go"] = check_closed_form(trial, states, to_come)
            counts["skip"] = check_skip(trial, expert)
        compared.update({hook: count for hook, count in counts.items() if count is not None})

    states, to_come = trial.remaining(expert)
    own = dict(zip(zip(states.example.tolist(), states.step.tolist(), strict=True), to_come, strict=True))
    before = np.array([own[place] for place in zip(origins.example, origins.step, strict=True)])
    after = trial.loss.step(origins, actions) + path_losses(trial.loss, finished)[: len(origins)]
    if close(losses, losses[0]).all() and close(after, before).all():
        cause = f"does not depend on the actions, so nothing can be learnt. Here it is {losses[0, 0]:g}."
        raise trial.fault("Loss", cause, trial.space.start())
    report = {"random_loss": float(losses[2:].mean()), "compared": dict(compared)}
    if trial.reference:
        beaten = np.unique(origins.example[(after < before) & ~close(after, before)])
        report["reference_loss"] = float(losses[0].mean())
        report |= {"deviations": len(origins), "beaten": 100 * len(beaten) / len(expert.ends)}
    return report


def _deviations(trial: Trial, paths: Paths, most: int) -> tuple[States, Ints]:
    """About `most` states of the paths, each with an action [S]. A state comes with all its candidates."""
    states = paths.states[trial.some(len(paths.states), max(most, 1))]
    wanted = Candidates() if isinstance(trial.space, ListedSpace) else Candidates(top=0, random=_DRAWS)
    actions = trial.search.candidates(states, wanted, None)
    tried = actions[:, :, 0] >= 0
    kept = trial.some(len(states), max(1, most * len(states) // int(tried.sum())))
    rows, columns = tried[kept].nonzero()
    return states[kept[rows]], actions[kept[rows], columns]


def _check_goals(workshop: Workshop, examples: list[Example]) -> None:
    task = workshop.teacher.task
    for name, direction in task.goals().items():
        if direction not in ("max", "min"):
            raise UserError(f"`goals` gives {name!r} the direction {direction!r}. It must be 'max' or 'min'.")
    if workshop.teacher.source:
        scores = HeldOut(task, examples).score_reference(workshop.teacher.reference)
        if (goal := next(iter(task.goals()), None)) not in scores:
            raise UserError(
                f"`goals` starts with {goal!r}, which is not among the scores: {', '.join(scores)}."
            )
