"""The contract of a task: its files, its search space, its loss, its references and its metrics."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from l2s.errors import UserError, returned
from l2s.files.jsonl import read_records
from l2s.files.splits import find_splits
from l2s.files.text import Reading
from l2s.options import NoOptions
from l2s.space import Loss, Reference, Space

if TYPE_CHECKING:
    from l2s.search.predictor import Predictor

LINEAR = "l2s.policies.linear:Linear"
NEURAL = "l2s.policies.neural:Neural"


class Example(NamedTuple):
    input: Any
    target: Any = None


class Task(ABC):
    """A task in its batched form. Only the three `make_` methods are required."""

    options: Any = NoOptions()
    """A frozen dataclass that holds the defaults. `--set` reaches its fields."""

    fitted: Mapping[str, Any] = {}
    """What `fit` returned. It is kept in the run directory."""

    prediction_options: tuple[str, ...] = ()
    """The options that may be changed for a trained run."""

    _generator_options: tuple[str, ...] = ()  # those that only shape generated examples
    _fixed_options: tuple[str, ...] = ()  # those that must be the same as in a run that is built on

    needs_targets: bool = True

    # Search

    @abstractmethod
    def make_space(self, inputs: Sequence[Any]) -> Space:
        """The space of a batch of encoded inputs."""

    @abstractmethod
    def make_loss(self, space: Any, targets: Sequence[Any]) -> Loss:
        """The training loss in a space that `make_space` made."""

    @abstractmethod
    def make_reference(self, name: str, space: Any, targets: Sequence[Any]) -> Reference:
        """One of `references`, in a space that `make_space` made."""

    def references(self) -> Collection[str]:
        """The names of its references, the default first."""
        return ("default",)

    def policies(self) -> Mapping[str, Any]:
        """The policies that fit it, the default first, each as a class or as `module:Class`."""
        return {"linear": LINEAR}

    def default_algo(self) -> str:
        return "lols"

    def option_defaults(self, generated: bool) -> Mapping[str, Any]:
        """Defaults for its own options that depend on whether the run has data of the user's."""
        return {}

    def unused_options(self) -> Mapping[str, str]:
        """Its options that its other options leave without effect, each with the reason."""
        return {}

    def defaults(self, algo: str, policy: str, generated: bool) -> Mapping[str, Any]:
        """Its own defaults for `epochs` or `minutes`, `objective`, and settings of the policy or algorithm.

        `generated` says that the run has no data of the user's.
        """
        return {}

    # Examples

    def generate(self, split: str, rng: np.random.Generator) -> Sequence[Any]:
        """Examples for "train", "dev" or "test", for a run without data."""
        raise UserError("This task generates no examples. Give it some with --data or --train.")

    def read(self, path: Path, reading: Reading) -> Sequence[Any]:
        """The examples in a file; by default JSON lines with `input` and `target`."""
        return [Example(*record) for record in read_records(path, reading)]

    def read_folder(self, folder: Path, reading: Reading) -> Mapping[str, Sequence[Any]]:
        """The examples under `--data`: "train", and "dev" and "test" if it holds them."""
        return {split: self.read(path, reading) for split, path in find_splits(folder).items()}

    def fit(self, examples: Sequence[Example]) -> Mapping[str, Any]:
        """What it learns from the training set, such as vocabularies: JSON values and arrays, by name.

        When a run builds on an earlier one, `self.fitted` holds that run's, and ids must keep their meaning.
        """
        return {}

    def encode(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The inputs as `make_space` takes them. What never changes in search is computed here, once."""
        return inputs

    def size(self, encoded: Any) -> int:
        """About how long an input's episodes are. Batches hold inputs of like size."""
        return 1

    def training_set(self, examples: Sequence[Example]) -> Sequence[Example]:
        """The examples that one pass goes through, with encoded inputs."""
        inputs = self.encode([example.input for example in examples])
        return [Example(encoded, example.target) for encoded, example in zip(inputs, examples, strict=True)]

    varies: bool = False
    """Whether to call `vary`."""

    def vary(self, example: Example, rng: np.random.Generator) -> Example:
        """A fresh variant of an example of `training_set`, drawn anew in every pass."""
        return example

    # Scores

    def goals(self) -> Mapping[str, Literal["max", "min"]]:
        """The better direction of its metrics. The first chooses the best pass on dev."""
        return {"loss": "min"}

    def metrics(self, examples: Sequence[Example], outputs: Sequence[Any]) -> Mapping[str, float]:
        """Scores of the outputs, shares as percentages. A task with none reports its mean loss."""
        return {}

    def baselines(self, inputs: Sequence[Any]) -> Mapping[str, Sequence[Any]]:
        """The outputs of trivial systems, by name, to be scored beside the policy."""
        return {}

    def remarks(self, examples: Sequence[Example]) -> Sequence[str]:
        """Sentences about the training set that the user should see."""
        return ()

    def warnings(self, examples: Sequence[Example], outputs: Sequence[Any]) -> Sequence[str]:
        """Sentences about what is wrong with the trained policy's outputs on dev."""
        return ()

    def tune(self, predictor: "Predictor", dev: Sequence[Example]) -> Mapping[str, Any]:
        """Entries for `fitted` that are chosen on dev after training, such as a threshold.

        Of the predictor, here and in `predict_file`, only `predict(inputs)` is public.
        """
        return {}

    # Predictions

    def accept(self, value: Any) -> Any:
        """An input, from the form in which a Python caller gives it."""
        return value

    def format(self, input: Any, output: Any) -> str:
        """A prediction as `l2s predict` writes it, with its line ends."""
        return json.dumps({"input": input, "output": output}, ensure_ascii=False) + "\n"

    def predict_file(self, predictor: "Predictor", path: Path, reading: Reading) -> Iterator[str]:
        """The text that `l2s predict` writes for a file. Each piece is flushed as it comes."""
        inputs = [example.input for example in self._as_examples(self.read(path, reading))]
        yield "".join(map(self.format, inputs, predictor.predict(inputs)))

    # Used by the framework

    def _as_examples(self, items: Sequence[Any]) -> list[Example]:
        """Examples from `Example`s, or else from (input, target) pairs, or bare inputs if none is needed."""
        examples = []
        for number, item in enumerate(returned("read` or `generate", items, Iterable), 1):
            if isinstance(item, Example):
                pair = item
            elif not self.needs_targets:
                pair = Example(item)
            elif isinstance(item, tuple | list) and len(item) == 2:
                pair = Example(*item)
            else:
                raise UserError(
                    f"Example {number} is not a pair of an input and a target: {item!r:.80}. "
                    "If the task has no targets, set `needs_targets = False` in it."
                )
            examples.append(Example(self.accept(pair.input), pair.target))
        return examples

    def _taught_by(self, function: Callable[..., Any]) -> Self:
        """A copy that has this function as its reference named "function"."""
        raise UserError("Only a SimpleTask takes a function as its reference.")

    def _having(self, **attributes: Any) -> Self:
        """A copy with other `options` or `fitted`, and without what it had cached."""
        task = copy.copy(self)
        for name in list(vars(task)):
            if isinstance(getattr(type(task), name, None), cached_property):
                delattr(task, name)
        vars(task).update(attributes)
        return task
