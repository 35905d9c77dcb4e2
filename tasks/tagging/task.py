"""The tagging task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from l2s.core.arrays import Ints
from l2s.core.errors import UserError
from l2s.core.reading import Reading
from l2s.core.streaming import Batch, batches
from l2s.core.task import LINEAR, NEURAL, Example, Task
from l2s.files import conllu
from l2s.files.blocks import composed
from l2s.tasks import toy_language
from l2s.tasks.tagging import entities, features
from l2s.tasks.tagging.files import Sentence, TaggedFile
from l2s.tasks.tagging.space import Encoded, Gold, TagSpace


@dataclass(frozen=True)
class TaggingOptions:
    column: str | int | None = None  # the column of the tags: by default upos in CoNLL-U, and else the last


class Tagging(Task):
    """Tag each word: parts of speech, named entities and the like."""

    options: TaggingOptions = TaggingOptions()

    def make_space(self, inputs: Sequence[Encoded]) -> TagSpace:
        return TagSpace(inputs, self.fitted["tags"], self._following, self.fitted["bio"])

    def make_loss(self, space: TagSpace, targets: Sequence[Sequence[str]]) -> Gold:
        ids = self._ids
        true = [ids.get(tag, -1) for tags in targets for tag in self._normal(tags)]
        return Gold(space, np.array(true, np.int32), self._fallback)

    def make_reference(self, name: str, space: TagSpace, targets: Sequence[Sequence[str]]) -> Gold:
        return self.make_loss(space, targets)

    def references(self) -> Sequence[str]:
        return ("optimal",)

    def policies(self) -> Mapping[str, str]:
        return {"linear": LINEAR, "neural": NEURAL}

    def defaults(self, algo: str, policy: str, generated: bool) -> Mapping[str, Any]:
        if policy == "neural":
            network = {"width": 192, "policy.layers": 1, "embedding": 96, "dropout": 0.3, "lr": 0.006}
            return {"epochs": 12, "batch": 16, "linear": 0.5, **network}
        return {"epochs": 8, "bits": 23, "dropout": 0.2, "batch": 256, "chunk": 128}

    def data_defaults(self, examples: Sequence[Example], algo: str, policy: str) -> Mapping[str, Any]:
        """A network needs over a thousand updates, so a small set takes more epochs."""
        epochs = min(max(round(700 / len(examples) ** 0.5), 4), 20)
        return {"epochs": epochs} if policy == "neural" else {}

    def generate(self, split: str, rng: np.random.Generator) -> list[Example]:
        sentences = toy_language.sentences(split, rng)
        return [Example([word.form for word in words], [word.tag for word in words]) for words in sentences]

    def read(self, path: Path, reading: Reading) -> list[Example]:
        return list(self._file(path, reading).examples())

    def read_folder(self, folder: Path, reading: Reading) -> Mapping[str, list[Example]]:
        return {split: self.read(path, reading) for split, path in conllu.find_treebank(folder).items()}

    def accept(self, value: Sentence | str | Sequence[str]) -> Sentence:
        if isinstance(value, Sentence):
            return value
        return Sentence(composed(value.split() if isinstance(value, str) else value))

    def fit(self, examples: Sequence[Example]) -> Mapping[str, Any]:
        _require_aligned(examples)
        seen = {tag for example in examples for tag in example.target}
        earlier = self.fitted.get("tags", [])
        if bio := entities.is_bio({*seen, *earlier}):
            seen |= {"B" + tag[1:] for tag in seen if tag[0] == "I"}
        widths = {example.input.columns for example in examples} | {*self.fitted.get("columns", [])}
        return {"tags": [*earlier, *sorted(seen.difference(earlier))], "bio": bio, "columns": sorted(widths)}

    def remarks(self, examples: Sequence[Example]) -> Sequence[str]:
        words = len({word for example in examples for word in example.input.words})
        tags = len({tag for example in examples for tag in example.target})
        warning = (
            f"Warning: there are {tags:,} different tags for {words:,} different words, so the columns are "
            "probably swapped. The word should come first, and the tag last."
        )
        return [warning] if tags >= max(50, 0.4 * words) else []

    def encode(self, inputs: Sequence[Sentence]) -> list[Encoded]:
        words = [sentence.words for sentence in inputs]
        return list(map(Encoded, words, features.traits(words)))

    def size(self, encoded: Encoded) -> int:
        return len(encoded.words)

    def metric_directions(self) -> Mapping[str, Literal["max", "min"]]:
        names = ["f1", "precision", "recall", "accuracy"] if self.fitted.get("bio") else ["accuracy"]
        return dict.fromkeys(names, "max")

    def metrics(self, examples: Sequence[Example], outputs: Sequence[Sequence[str]]) -> Mapping[str, float]:
        _require_aligned(examples)
        targets = [self._normal(example.target) for example in examples]
        right = [a == b for pair in zip(outputs, targets, strict=True) for a, b in zip(*pair, strict=True)]
        scores = entities.entity_scores(outputs, targets) if self.fitted["bio"] else {}
        return scores | {"accuracy": 100 * sum(right) / max(len(right), 1)}

    def json_fields(self, input: Sentence, output: Sequence[str]) -> dict[str, Any]:
        """Entities have offsets into their input, so there it is one string."""
        if self.fitted["bio"]:
            return {"input": " ".join(input.words), "words": input.words, "output": output}
        return {"input": input.words, "output": output}

    def _input_batches(self, path: Path, reading: Reading) -> Iterator[Batch]:
        return batches(self._file(path, reading).pieces(self.fitted), path)

    def _file(self, path: Path, reading: Reading) -> TaggedFile:
        return TaggedFile(path, reading, None if self.options.column is None else str(self.options.column))

    def _normal(self, tags: Sequence[str]) -> Sequence[str]:
        return entities.repaired(tags) if self.fitted["bio"] else tags

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {tag: number for number, tag in enumerate(self.fitted["tags"])}

    @cached_property
    def _following(self) -> Ints:
        tags = self.fitted["tags"]
        allowed = (
            entities.transitions(tags) if self.fitted["bio"] else np.ones((len(tags) + 1, len(tags)), bool)
        )
        return np.where(allowed, np.arange(len(tags), dtype=np.int32), np.int32(-1))

    @cached_property
    def _fallback(self) -> Ints:
        return np.array([self._ids[self._normal([tag])[0]] for tag in self.fitted["tags"]], np.int32)


def _require_aligned(examples: Sequence[Example]) -> None:
    for number, (sentence, tags) in enumerate(examples, 1):
        if (
            isinstance(tags, str)
            or len(sentence.words) != len(tags)
            or not all(isinstance(tag, str) for tag in tags)
        ):
            raise UserError(
                f"Example {number} has {len(sentence.words)} words, and needs as many tags, as strings."
            )
