"""A stored run, ready to predict."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from l2s.errors import UserError, unknown
from l2s.files.text import Limits, Reading
from l2s.options import changed, names
from l2s.registry import load_task, require_installed, stored_name
from l2s.runs.config import policy_class
from l2s.runs.data import load_examples
from l2s.runs.scoring import HeldOut, Scores
from l2s.runs.store import Store
from l2s.search.predictor import Predictor
from l2s.task import Task
from l2s.trajectory import Trajectory


class Run:
    """A trained policy with its task. `l2s.train` and `l2s.load` make one."""

    def __init__(self, path: Path, task: Any, settings: Mapping[str, Any], device: str) -> None:
        self.path = path
        self._store, self._device = Store(path), device
        self._record = self._store.record()
        self._task = stored_task(self._store, task)
        for name in settings:
            if name not in (free := [*self._task.prediction_options, *names(Limits())]):
                if any(name in group for group in self._record["settings"].values()):
                    raise UserError(f"{name} is fixed by training. These can be set now: {', '.join(free)}.")
                raise unknown("setting", name, free)
        own = {name: value for name, value in settings.items() if name in self._task.prediction_options}
        limits = {name: value for name, value in settings.items() if name not in own}
        self._task = self._task._having(options=changed(self._task.options, own))
        self._limits = changed(Limits(), self._record["settings"]["limits"] | limits)

    def __repr__(self) -> str:
        return f"<l2s.Run {str(self.path)!r}: {self._record['task']}, {self._record['algo']}>"

    @cached_property
    def results(self) -> dict[str, Any]:
        """What `l2s train --json` prints. A run that has not finished has only `run`."""
        return {"run": str(self.path), **self._store.results()}

    @property
    def dev(self) -> Scores:
        """The chosen pass's scores on dev; empty without a dev set."""
        return dict(self.results.get("dev", {}))

    @property
    def test(self) -> Scores:
        return dict(self.results.get("test", {}))

    def predict(self, inputs: Sequence[Any]) -> list[Any]:
        """The output for each input."""
        return self._predictor.predict(self._accepted(inputs))

    def trace(self, inputs: Sequence[Any]) -> list[Trajectory]:
        """For each input, its steps as (state, action, confidence)."""
        return self._predictor.trace(self._accepted(inputs))

    def evaluate(self, examples: str | Path | Sequence[Any]) -> Scores:
        """The scores on a labelled file, or on a list of examples."""
        return self._evaluate(examples, self._reading(labelled=True))

    def _evaluate(self, source: str | Path | Sequence[Any], reading: Reading) -> Scores:
        task = self._predictor.task
        if not (examples := load_examples(task, source, reading)):
            raise UserError("There are no examples to score.")
        return HeldOut(task, examples).score(self._predictor)[0]

    def _predict_file(self, path: Path) -> Iterator[str]:
        return self._predictor.task.predict_file(self._predictor, path, self._reading(labelled=False))

    def _trace_file(self, path: Path) -> list[Trajectory]:
        examples = load_examples(self._predictor.task, path, self._reading(labelled=False))
        return self._predictor.trace([example.input for example in examples])

    def _reading(self, labelled: bool, skip_bad: bool = False) -> Reading:
        return Reading(labelled and self._task.needs_targets, skip_bad, self._limits)

    def _accepted(self, inputs: Sequence[Any]) -> list[Any]:
        if isinstance(inputs, str | Path):
            raise UserError("Give a list of inputs, even if there is only one.")
        return [self._predictor.task.accept(value) for value in inputs]

    @cached_property
    def _predictor(self) -> Predictor:
        model = self._store.model()
        task = self._task._having(fitted=model.task)
        kind = policy_class(task, self._record["policy"])
        kind.use_threads(self._record["threads"])
        options = changed(kind.options, self._record["settings"]["policy"])
        return Predictor(task, model.ensemble(kind(task, options, model.policy, 0, self._device)))


def load(
    path: str | Path, *, task: Any = None, settings: Mapping[str, Any] | None = None, device: str = "cpu"
) -> Run:
    """Open a run directory. A task that is not installed must be named, as in training."""
    return Run(Path(path), task, settings or {}, device)


def stored_task(store: Store, named: Any) -> Task:
    """A run's task with the run's options. Nothing is imported but what is installed or `named`."""
    record = store.record()
    task = load_task(require_installed(record["task"], store.path) if named is None else named)
    if stored_name(task) != record["task"]:
        raise UserError(
            f"{store.path} was trained on the task {record['task']!r}, not {stored_name(task)!r}."
        )
    return task._having(options=changed(task.options, record["settings"]["task"]))
