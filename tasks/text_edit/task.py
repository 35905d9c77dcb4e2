"""The text-editing task."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from l2s.core.errors import UserError
from l2s.core.reading import STDIN, Reading
from l2s.core.space import Loss, Reference, Space
from l2s.core.splits import find_splits
from l2s.core.task import Example, Task
from l2s.search.rollin import end_states
from l2s.tasks.text_edit import pairs
from l2s.tasks.text_edit.arithmetic import benchmark
from l2s.tasks.text_edit.arithmetic.equations import is_equation
from l2s.tasks.text_edit.arithmetic.games import EquationSimplification, OperatorRestoration
from l2s.tasks.text_edit.editing import Editing
from l2s.tasks.text_edit.games.editing import GameEditing, OnePassEditing
from l2s.tasks.text_edit.metrics import text_scores
from l2s.tasks.text_edit.options import Options
from l2s.tasks.text_edit.tokens import split

if TYPE_CHECKING:
    from l2s.policies.predictor import Predictor

_GAMES: dict[str, type[Editing]] = {"aor": OperatorRestoration, "aes": EquationSimplification}
_AT_ONCE = 512  # examples


class TextEdit(Task):
    """Edit a text, one small action at a time, until it is right."""

    options: Options = Options()
    prediction_options = ("threshold",)
    generator_options = ("integers", "length", "equations")
    fixed_options = ("game", "space", "unit", "target_unit", "order")

    @cached_property
    def editing(self) -> Editing:
        kind = _GAMES.get(self.options.game, GameEditing) if self.options.space == "game" else OnePassEditing
        return kind(self.options, self.fitted)

    @property
    def _is_arithmetic(self) -> bool:
        return self.options.game != "edit"

    # Search

    def make_space(self, inputs: Sequence[Any]) -> Space:
        return self.editing.make_space(inputs)

    def make_loss(self, space: Space, targets: Sequence[str]) -> Loss:
        return self.editing.make_loss(space, targets)

    def make_reference(self, name: str, space: Space, targets: Sequence[str]) -> Reference:
        return self.editing.make_reference(name, space, targets)

    def references(self) -> Sequence[str]:
        return self.editing.references()

    def policies(self) -> Mapping[str, str]:
        return self.editing.policies()

    def default_algo(self) -> str:
        return self.editing.default_algo

    def defaults(self, algo: str, policy: str, generated: bool) -> Mapping[str, Any]:
        return self.editing.defaults(algo, policy, generated)

    def option_defaults(self, generated: bool) -> Mapping[str, Any]:
        return {"game": "aes"} if generated else {}

    def unused_options(self) -> Mapping[str, str]:
        return self.options.unused()

    # Examples

    def generate(self, split: str, rng: np.random.Generator) -> Sequence[Example]:
        if not self._is_arithmetic:
            raise UserError("game=edit generates no examples. Give it pairs with --data or --train.")
        return benchmark.generate(self.options, split, rng)

    def read(self, path: Path, reading: Reading) -> Sequence[Example]:
        if not reading.labelled:
            return [Example(source) for source in self._sources(path, reading)]
        examples, game = [], self.options.game
        for line, source, target in pairs.read_pairs(path, reading):
            tokens = split(target, self.editing.target_unit)
            if self._is_arithmetic and not is_equation(tokens):
                cause = f"game={game} needs an equation, not {target!r:.60} (game=edit takes any text)"
                reading.fault(path, line, cause)
            elif reading.fits(path, line, max(len(tokens), len(split(source, self.options.unit)))):
                examples.append(Example(source, target))
        return examples

    def _sources(self, path: Path, reading: Reading) -> Iterator[str]:
        for line, source in pairs.read_sources(path, reading):
            if reading.fits(path, line, len(split(source, self.options.unit))):
                yield self.accept(source)

    def read_folder(self, folder: Path, reading: Reading) -> Mapping[str, Sequence[Example]]:
        return {
            name: self.read(path, reading) for name, path in find_splits(folder, pairs.holds_sources).items()
        }

    def accept(self, value: Any) -> str:
        if not isinstance(value, str):
            raise UserError(f"Text editing takes a string as a source or target, not {value!r:.80}.")
        return unicodedata.normalize("NFC", value)

    def accept_example(self, item: Any) -> Example:
        source, target = super().accept_example(item)
        return Example(source, None if target is None else self.accept(target))

    def fit(self, examples: Sequence[Example]) -> Mapping[str, Any]:
        if not any(target.strip() for _, target in examples):
            raise UserError("Every training target is empty. Is the column of targets missing?")
        return self.editing.fit(examples)

    def encode(self, inputs: Sequence[str]) -> Sequence[Any]:
        return self.editing.encode(inputs)

    def size(self, encoded: Any) -> int:
        return self.editing.size(encoded)

    def training_set(self, examples: Sequence[Example]) -> Sequence[Example]:
        if self.options.subsample:
            examples = [pair for pair, count in Counter(examples).items() for _ in range(round(count**0.5))]
        return super().training_set(examples)

    @property
    def augments(self) -> bool:  # type: ignore[override]
        return bool(self.options.noise or (self.options.checker and self.options.demonstrate == "any"))

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        return self.editing.augment(example, rng)

    # Scores

    def metric_directions(self) -> Mapping[str, Literal["max", "min"]]:
        if self._is_arithmetic:
            return dict.fromkeys(benchmark.METRICS, "max")
        directions: dict[str, Literal["max", "min"]] = {
            "edit_distance": "min",
            "exact_match": "max",
            "precision": "max",
            "recall": "max",
            "f05": "max",
        }
        first = self.options.metric or "edit_distance"
        return {first: directions.get(first, "max"), **directions}

    def metrics(self, examples: Sequence[Example], outputs: Sequence[str]) -> Mapping[str, float]:
        sources, targets = zip(*(self.editing.tokens(*example) for example in examples), strict=True)
        results = [split(output, self.editing.target_unit) for output in outputs]
        if self._is_arithmetic:
            return benchmark.equation_scores(results, targets)
        return text_scores(sources, results, targets)

    def _copy(self, source: str) -> str:
        unit, target_unit = self.options.unit, self.editing.target_unit
        return source if unit == target_unit else (" " * (target_unit == "word")).join(split(source, unit))

    def baselines(self, inputs: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return {"copy": [self._copy(source) for source in inputs]}

    def remarks(self, examples: Sequence[Example]) -> Sequence[str]:
        ordered = sorted(examples, key=lambda example: len(example.input))
        reached = sum(self._reached(ordered[at : at + _AT_ONCE]) for at in range(0, len(ordered), _AT_ONCE))
        return [f"The actions can reach {reached:,} of the {len(examples):,} training targets."]

    def _reached(self, examples: Sequence[Example]) -> int:
        """How many targets the optimal reference ends on."""
        sources, targets = zip(*examples, strict=True)
        space = self.make_space(self.encode(sources))
        ends = end_states(space, self.make_reference("optimal", space, targets))
        return int(np.sum(self.make_loss(space, targets).end(ends) == 0))

    def warnings(self, examples: Sequence[Example], outputs: Sequence[str]) -> Sequence[str]:
        if any(output != self._copy(source) for (source, _), output in zip(examples, outputs, strict=True)):
            return ()
        return ["The policy only ever says done: it edited no dev input. Train for longer, or on more pairs."]

    # Predictions

    def format(self, input: str, output: str) -> str:
        return output + "\n"

    def predict_file(self, predictor: "Predictor", path: Path, reading: Reading) -> Iterator[str]:
        sources = self._sources(path, reading)
        if path != STDIN:
            sources = iter(list(sources))  # a fault shows before anything is written
        while batch := list(islice(sources, 8 * _AT_ONCE)):
            yield "".join(map(self.format, batch, predictor.predict(batch)))
