"""The demonstrations of TG and TA, as records."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from l2s.algorithms import Tg
from l2s.errors import UserError
from l2s.files.text import left_out
from l2s.runs.config import resolve
from l2s.runs.data import load_data
from l2s.runs.fitting import Earlier, fit_workshop
from l2s.runs.resuming import gather_flags
from l2s.runs.workshop import Workshop
from l2s.text import printable
from l2s.trajectory import Demonstration

_CHUNK = 128


def demos(task: Any = None, *, config: str | Path | None = None, **options: Any) -> Iterator[dict[str, Any]]:
    """The trajectories that `algo` ("tg", the default, or "ta") makes of the training set.

    Each has `example` (its place in the set), `shifted` (whether TA added it), `steps` (pairs of `state`
    and `action`, as text) and `end` (the last state). The options are those of `train`.
    """
    flags = gather_flags(config, {"task": task, **options})
    setup = resolve(flags.updated({"algo": flags.algo or "tg"}))
    if not isinstance(setup.algorithm, Tg):
        raise UserError(f"Only tg and ta make demonstrations, not {setup.flags.algo}.")
    data = load_data(setup)
    if data.skipped:
        logging.getLogger("l2s").warning(printable(left_out(data.skipped)))
    workshop = fit_workshop(setup, data.splits["train"], Earlier.of(setup))
    return _records(workshop, setup.algorithm)


def _records(workshop: Workshop, algorithm: Tg) -> Iterator[dict[str, Any]]:
    for first in range(0, len(workshop.examples), _CHUNK):
        ids = np.arange(first, min(first + _CHUNK, len(workshop.examples)))
        search = workshop.search(0, ids, None)
        space, paths = search.space, algorithm.demonstrations(search)
        states, actions, steps = paths.states, paths.actions, []
        if len(states):
            if space.has_labels:
                actions[:, 1] = search.reference.teach(states, actions)
            pairs = zip(space.describe(states), space.name(states, actions), strict=True)
            steps = [{"state": state, "action": action} for state, action in pairs]
        ends = space.describe(paths.ends)
        for path in paths.ends.example.argsort(kind="stable").tolist():
            yield Demonstration(
                {
                    "example": int(ids[paths.ends.example[path]]),
                    "shifted": path >= len(ids),
                    "steps": steps[paths.starts[path] : paths.starts[path + 1]],
                    "end": ends[path],
                }
            )
