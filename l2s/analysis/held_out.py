"""The examples on which a trained run is studied."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from l2s.errors import UserError
from l2s.runs.config import resolve
from l2s.runs.data import load_data, load_examples
from l2s.runs.resuming import gather_flags
from l2s.runs.run import Run, load
from l2s.task import Example

Examples = str | Path | Sequence[Any] | None


def opened(run: str | Path | Run) -> Run:
    return run if isinstance(run, Run) else load(run)


def held_out(run: Run, source: Examples) -> list[Example]:
    """The examples in a file or a list; without either, the run's own test set, or else its dev set."""
    if source is not None:
        if examples := load_examples(run._predictor.task, source, run._reading(labelled=True)):
            return examples
        raise UserError("There are no examples to score.")
    recorded = run._record["data"]
    advice = "Give the examples, as a file or a list."
    if (split := next((name for name in ("test", "dev") if name in recorded), None)) is None:
        raise UserError(f"{run.path} has no test or dev set. {advice}")
    try:
        data = load_data(resolve(gather_flags(None, {"task": run._task, "out": run.path, "resume": True})))
    except UserError as error:
        raise UserError(f"The {split} set of {run.path} cannot be read again. {advice} ({error})") from None
    if data.fingerprints().get(split) != recorded[split]:
        raise UserError(f"The {split} set of {run.path} was a list, or has changed since. {advice}")
    return data.splits[split]
