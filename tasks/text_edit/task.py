"""The text-editing task."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from l2s.arrays import Ints
from l2s.errors import UserError
from l2s.files.splits import find_splits
from l2s.files.text import STDIN, Reading
from l2s.space import Loss, Reference, Space, States
from l2s.task import LINEAR, NEURAL, Example, Task
from l2s.tasks.text_edit import arithmetic, fitting, noise, pairs
from l2s.tasks.text_edit.defaults import defaults
from l2s.tasks.text_edit.games import Game, InsertGame, Slot, SpanGame, VerbGame
from l2s.tasks.text_edit.metrics import equation_scores, text_scores
from l2s.tasks.text_edit.one_pass import OnePass, OnePassLoss, OnePassReference
from l2s.tasks.text_edit.options import GameName, Options
from l2s.tasks.text_edit.references import AlwaysAdds, EditLoss, Optimal, encode_goals
from l2s.tasks.text_edit.scripts import Goals, Rules
from l2s.tasks.text_edit.tokens import Text, Unit, Vocabulary, split

if TYPE_CHECKING:
    from l2s.search.predictor import Predictor

_HERE = "l2s.tasks.text_edit"
_SPLITS = {"train": (0, 0.7), "dev": (0.7, 0.85), "test": (0.85, 1)}
_SPARE_STEPS = 2  # beyond the longest script: one to repair a slip, and one to say done
_AT_ONCE = 512  # examples


class TextEdit(Task):
    """Edit a text, one small action at a time, until it is right."""

    options: Any = Options()
    prediction_options = ("threshold",)
    _generator_options = ("integers", "length", "equations")
    _fixed_options = ("game", "space", "unit", "target_unit", "order")

    @property
    def game(self) -> GameName:
        return cast(GameName, self.options.game)

    @property
    def target_unit(self) -> Unit:
        return cast(Unit, self.options.target_unit or self.options.unit)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.fitted["tokens"], self.fitted["writable"], self.options.unit, self.target_unit)

    @property
    def layout(self) -> Sequence[Slot]:
        """The slots of the game's actions."""
        if self.game == "aes":
            return cast(list[Slot], self.options.order.split("-"))
        return ("position", "token") if self.game == "aor" else ("verb", "position", "token")

    @cached_property
    def _rules(self) -> Rules:
        place, ids, writes = self.vocabulary.place, self.vocabulary.ids, bool(self.fitted["writable"])
        if self.game == "aes":
            return Rules(False, False, writes, place, ids.get("(", -1), ids.get(")", -1), brackets=True)
        changes = self.game != "aor"
        return Rules(writes, changes, changes and writes and self.options.script == "levenshtein", place)

    @cached_property
    def _oddness(self) -> Ints:
        return fitting.oddness(self.fitted.get("habits", ()), self.vocabulary)

    def step_limit(self, length: int) -> int:
        """The longest training script and a little more, scaled up for longer inputs. Empty ones get none."""
        longest: int = self.fitted["longest"]
        most: int = self.fitted["most_edits"]
        return -(-most * max(length, longest) // longest) + _SPARE_STEPS if length else 0

    # Search

    def make_space(self, inputs: Sequence[Text]) -> Space:
        limits = np.array([self.step_limit(len(text.ids)) for text in inputs], np.int32)
        if self.options.space != "game":
            return OnePass(
                inputs, self.vocabulary, limits, self.options.space == "tagging", self.options.threshold
            )
        kinds: dict[str, type[Game]] = {"aor": InsertGame, "aes": SpanGame}
        return kinds.get(self.game, VerbGame)(inputs, self.vocabulary, self._rules, self.layout, limits)

    def _goals(self, texts: Sequence[Text], targets: Sequence[str], checker: bool) -> Goals:
        acceptable = [
            list(dict.fromkeys([target, *arithmetic.solutions(text.text)])) if checker else [target]
            for text, target in zip(texts, targets, strict=True)
        ]
        return encode_goals(self.vocabulary, texts, acceptable, all_or_nothing=checker)

    def make_loss(self, space: Game | OnePass, targets: Sequence[str]) -> Loss:
        goals = self._goals(space.texts, targets, self.options.checker)
        return EditLoss(space, goals) if isinstance(space, Game) else OnePassLoss(space, goals)

    def make_reference(self, name: str, space: Game | OnePass, targets: Sequence[str]) -> Reference:
        goals = self._goals(space.texts, targets, self.options.checker and name == "optimal")
        if isinstance(space, OnePass):
            return OnePassReference(space, goals, self._oddness)
        if name == "poor":
            return AlwaysAdds(space)
        return Optimal(space, goals, name == "optimal", self._oddness if self.game == "edit" else None)

    def references(self) -> Sequence[str]:
        if self.game != "aor" or self.options.space != "game":
            return ("optimal",)
        return ("optimal", "target", "poor") if self.options.checker else ("optimal", "poor")

    def policies(self) -> Mapping[str, str]:
        if self.options.space == "game":
            paper = {"dual": "Dual", "ar": "Autoregressive", "nar": "NonAutoregressive"}
            return {
                "pointer": f"{_HERE}.pointer:Pointer",
                **{name: f"{_HERE}.paper:{kind}" for name, kind in paper.items()},
                **({"relations": f"{_HERE}.relations:Relations"} if self.game == "aor" else {}),
            }
        general = {"linear": LINEAR, "neural": NEURAL} if self.options.space == "tagging" else {}
        return general | {"ar": f"{_HERE}.seq2seq:Seq2Seq"}

    def default_algo(self) -> str:
        return "ta" if self.options.space == "game" else "tg"

    def defaults(self, algo: str, policy: str, generated: bool) -> Mapping[str, Any]:
        return defaults(self.game, algo, policy, generated)

    def option_defaults(self, generated: bool) -> Mapping[str, Any]:
        return {"game": "aes"} if generated else {}

    def unused_options(self) -> Mapping[str, str]:
        return cast(Options, self.options).unused()

    # Examples

    def generate(self, split: str, rng: np.random.Generator) -> Sequence[Example]:
        """The equations are the same for every seed, so that no split shares one with another."""
        if self.game == "edit":
            raise UserError("game=edit generates no examples. Give it pairs with --data or --train.")
        numbers = self.options.integers or (20 if self.game == "aes" else 10)
        count = self.options.equations
        equations = arithmetic.equations(count, numbers, self.options.length, np.random.default_rng(0))
        start, end = (round(count * share) for share in _SPLITS[split])
        return [
            Example(arithmetic.source_of(self.game, one, numbers, rng), one) for one in equations[start:end]
        ]

    def read(self, path: Path, reading: Reading) -> Sequence[Example]:
        if not reading.labelled:
            return [Example(source) for source in self._sources(path, reading)]
        examples = []
        for line, source, target in pairs.read_pairs(path, reading):
            tokens = split(target, self.target_unit)
            if self.game != "edit" and not arithmetic.is_equation(tokens):
                cause = f"game={self.game} needs an equation, not {target!r:.60} (game=edit takes any text)"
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

    def _as_examples(self, items: Sequence[Any]) -> list[Example]:
        return [
            Example(source, None if target is None else self.accept(target))
            for source, target in super()._as_examples(items)
        ]

    def _tokens(self, source: str, target: str) -> tuple[list[str], list[str]]:
        return split(source, self.options.unit), split(target, self.target_unit)

    def fit(self, examples: Sequence[Example]) -> Mapping[str, Any]:
        if not any(target.strip() for _, target in examples):
            raise UserError("Every training target is empty. Is the column of targets missing?")
        if self.options.noise and self.options.unit != self.target_unit:
            raise UserError(
                "`noise` makes sources out of targets, so `unit` and `target_unit` must be the same."
            )
        return fitting.fit(
            [self._tokens(*example) for example in examples], self.game, self.options, self.fitted
        )

    def encode(self, inputs: Sequence[str]) -> list[Text]:
        return [self.vocabulary.encode(text) for text in inputs]

    def size(self, encoded: Text) -> int:
        return len(encoded.ids) if self.game == "edit" else 1

    def training_set(self, examples: Sequence[Example]) -> Sequence[Example]:
        if self.options.thin:
            examples = [pair for pair, count in Counter(examples).items() for _ in range(round(count**0.5))]
        return super().training_set(examples)

    @property
    def varies(self) -> bool:  # type: ignore[override]
        return bool(self.options.noise or self.options.checker)

    def vary(self, example: Example, rng: np.random.Generator) -> Example:
        """With the checker, any true equation as the target to demonstrate; with noise, a fresh source."""
        if self.options.checker:
            true = arithmetic.solutions(example.input.text) or (example.target,)
            return Example(example.input, true[rng.integers(len(true))])
        if rng.random() >= self.options.noise:
            return example
        source, target = self._tokens(example.input.text, example.target)
        count = len(fitting.changes(source, target, self.game == "aes"))
        fresh = noise.corrupt(self.fitted["noise"], target, count, rng)
        if len(fresh) > self.fitted["longest"]:
            return example
        return Example(self.vocabulary.encode(self.vocabulary.join(fresh)), example.target)

    # Scores

    def goals(self) -> Mapping[str, Literal["max", "min"]]:
        if self.game != "edit":
            return dict.fromkeys(("eq_acc", "seq_acc", "token_acc", "prefix_acc", "loose_token_acc"), "max")
        return {
            "edit_distance": "min",
            "exact_match": "max",
            "precision": "max",
            "recall": "max",
            "f05": "max",
        }

    def metrics(self, examples: Sequence[Example], outputs: Sequence[str]) -> Mapping[str, float]:
        sources, targets = zip(*(self._tokens(*example) for example in examples), strict=True)
        results = [split(output, self.target_unit) for output in outputs]
        return (
            text_scores(sources, results, targets)
            if self.game == "edit"
            else equation_scores(results, targets)
        )

    def _copy(self, source: str) -> str:
        same = self.options.unit == self.target_unit
        return (
            source
            if same
            else (" " if self.target_unit == "word" else "").join(split(source, self.options.unit))
        )

    def baselines(self, inputs: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return {"copy": [self._copy(source) for source in inputs]}

    def remarks(self, examples: Sequence[Example]) -> Sequence[str]:
        ordered = sorted(examples, key=lambda example: len(example.input))
        reached = sum(self._reached(ordered[at : at + _AT_ONCE]) for at in range(0, len(ordered), _AT_ONCE))
        return [f"The actions can reach {reached:,} of the {len(examples):,} training targets."]

    def _reached(self, examples: Sequence[Example]) -> int:
        """How many targets the optimal reference ends on."""
        sources, targets = zip(*examples, strict=True)
        space = cast(Game | OnePass, self.make_space(self.encode(sources)))
        reference, states, ends = self.make_reference("optimal", space, targets), space.start(), []
        while len(states):
            final = space.final(states)
            ends.append(states[final])
            states = states[~final]
            states = space.step(states, reference.act(states)) if len(states) else states
        return int(np.sum(self.make_loss(space, targets).end(States.join(ends)) == 0))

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
