"""The parsing task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from l2s.core.arrays import starts_of
from l2s.core.errors import UserError
from l2s.core.options import Share
from l2s.core.space import Reference
from l2s.core.task import LINEAR, NEURAL, Example, Task
from l2s.decoding.task import TaskDecoder
from l2s.formats.base import Format
from l2s.formats.blocks import composed
from l2s.tasks import raw_text, toy_language
from l2s.tasks.parsing import features, system, trees
from l2s.tasks.parsing.formats import Treebank, TreeObjects, as_columns
from l2s.tasks.parsing.gold import REFERENCES
from l2s.tasks.parsing.space import Encoded, ParseSpace, WrongHeads, true_heads
from l2s.tasks.parsing.trees import Sentence, Tree
from l2s.tasks.raw_tokens import fit_tokens


@dataclass(frozen=True)
class ParsingOptions:
    # A tagger's output has no XPOS or features, and the parser must do well on it too.
    upos_only: Share = 0.1  # the fraction of training sentences that show only their UPOS tags
    tag: bool = False  # read only the words, and predict UPOS tags too; the default with a pretrained encoder
    language: str | None = None  # whose rules tokenise --raw text, as a code of spaCy's such as de

    def unused(self) -> dict[str, str]:
        return {"upos_only": "a parser that tags reads no tags"} if self.tag else {}


class Parsing(Task):
    """Parse sentences into labelled dependency trees."""

    options: ParsingOptions = ParsingOptions()
    fixed_options = ("tag",)
    prediction_options = ("language",)
    augments = True

    def make_space(self, inputs: Sequence[Encoded]) -> ParseSpace:
        return ParseSpace(inputs, self.fitted["relations"], self.fitted["root"], self.fitted.get("tags", ()))

    def make_loss(self, space: ParseSpace, targets: Sequence[Tree]) -> WrongHeads:
        return WrongHeads(space, targets)

    def make_reference(self, name: str, space: ParseSpace, targets: Sequence[Tree]) -> Reference:
        return REFERENCES[name](space, targets, self._ids)  # type: ignore[abstract]

    def references(self) -> Sequence[str]:
        return tuple(REFERENCES)

    def policies(self) -> Mapping[str, str]:
        return {"neural": NEURAL} if self.options.tag else {"linear": LINEAR, "neural": NEURAL}

    def default_algo(self) -> str:
        return "dagger" if self.options.tag else "lols"

    def variant(self, asked: Mapping[str, Any]) -> Task:
        if not asked.get("pretrained"):
            return self
        tagging = copy(self)
        tagging.options = replace(self.options, tag=True)
        return tagging

    def defaults(self, algo: str, policy: str, generated: bool) -> Mapping[str, Any]:
        if policy == "neural":
            return {"epochs": 15}
        return {"epochs": 8, "bits": 24, "lr": 0.07, "recency": 2, "dropout": 0.2, "batch": 128, "chunk": 64}

    def generate(self, split: str, rng: np.random.Generator) -> list[Example]:
        sentences = toy_language.sentences(split, rng)
        return [Example([word[:2] for word in words], [word[2:] for word in words]) for words in sentences]

    def file_formats(self) -> Mapping[str, Format]:
        tags, text = self.options.tag, raw_text.Paragraphs(raw_text.numbered_by_line)
        return {
            "conllu": Treebank(tags, self.fitted.get("needs_upos", False)),
            "jsonl": TreeObjects(tags),
            "text": text,
        }

    def accept(self, value: Sentence | Sequence[Sequence[str]]) -> Sentence:
        if isinstance(value, Sentence):
            return value
        if self.options.tag:
            words = value.split() if isinstance(value, str) else value
            value = [(word, "_") if isinstance(word, str) else word for word in words]
        if any(isinstance(word, str) or not 2 <= len(word) <= 4 for word in value):
            raise UserError(
                "The parser takes a list of (word, UPOS), with XPOS and FEATS after them if known."
            )
        return Sentence(*(composed((*word, "_", "_")[column] for word in value) for column in range(4)))

    def accept_example(self, item: Any) -> Example:
        """For a parser that tags, the UPOS tags of an input belong to its target."""
        sentence, tree = super().accept_example(item)
        if self.options.tag and tree is not None and _has_arcs(sentence, tree, 2):
            tree = [(*arc, tag) for arc, tag in zip(tree, sentence.upos, strict=True)]
        return Example(sentence, tree)

    def fit(self, examples: Sequence[Example]) -> Mapping[str, Any]:
        self._require_trees(examples)
        arcs = [arc[:2] for example in examples for arc in example.target]
        earlier = self.fitted.get("relations", [])
        new = sorted({relation for head, relation in arcs if head}.difference(earlier))
        roots = Counter(relation for head, relation in arcs if not head)
        fitted = {
            "relations": [*earlier, *new] or ["dep"],
            "root": max(roots, key=roots.__getitem__, default="root"),
        }
        fitted["needs_upos"] = all(set(example.input.upos) != {"_"} for example in examples)
        if self.options.tag:
            tags = sorted({arc[2] for example in examples for arc in example.target} - {"_"})
            fitted["tags"] = [*dict.fromkeys([*self.fitted.get("tags", []), *tags])] or ["_"]
            fitted |= fit_tokens(example.input.words for example in examples)
        return fitted

    def remarks(self, examples: Sequence[Example], outputs: Sequence[Any] | None = None) -> Sequence[str]:
        if outputs is not None:
            return ()
        targets = [example.target for example in examples]
        bases = starts_of([len(tree) + 1 for tree in targets])
        count = int((~system.buildable(true_heads(targets), bases)).sum())
        remark = (
            f"{count:,} of {len(examples):,} training trees are non-projective or have several roots. "
            "They are used, with costs from real roll-outs."
        )
        tags = ([arc[2] for arc in tree] if self.options.tag else words.upos for words, tree in examples)
        untagged = sum(set(own) == {"_"} for own in tags)
        remarks = {remark: count, f"{untagged:,} training sentences have no UPOS tags.": untagged}
        return [remark for remark, applies in remarks.items() if applies]

    def encode(self, inputs: Sequence[Sentence]) -> list[Encoded]:
        if self.options.tag:  # no policy can read the true tags
            inputs = [Sentence(words, *[("_",) * len(words)] * 3) for words, *_ in inputs]
        return list(map(Encoded, inputs, features.traits(inputs)))

    def size(self, encoded: Encoded) -> int:
        return len(encoded.sentence.words)

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        if self.options.tag or rng.random() >= self.options.upos_only:
            return example
        sentence = example.input.sentence
        blank = ("_",) * len(sentence.words)
        return Example(self.encode([sentence._replace(xpos=blank, feats=blank)])[0], example.target)

    def metric_directions(self) -> Mapping[str, Literal["max", "min"]]:
        return dict.fromkeys(["uas", "las", *["upos"] * self.options.tag], "max")

    def metrics(self, examples: Sequence[Example], outputs: Sequence[Tree]) -> Mapping[str, float]:
        self._require_trees(examples)
        targets = [example.target for example in examples]
        scores = trees.attachment_scores(outputs, targets)
        if all(arc[1] == "_" for tree in targets for arc in tree):
            del scores["las"]
        return scores | (trees.tag_scores(outputs, targets) if self.options.tag else {})

    def task_decoder(self) -> TaskDecoder:
        refusal = (
            "This parser reads tags, and ordinary text has none. Pipe a tagger's --raw output into it, "
            "or train one with --encoder or --set tag=true."
        )
        return raw_text.RawDecoder(
            self.options.language,
            lambda found: (raw_text.as_conllu(found, as_columns), {}),
            "" if self.options.tag else refusal,
        )

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {relation: number for number, relation in enumerate(self.fitted["relations"])}

    def _require_trees(self, examples: Sequence[Example]) -> None:
        """Files are checked as they are read, but examples may also come as lists."""
        for number, (sentence, tree) in enumerate(examples, 1):
            if not _has_arcs(sentence, tree, 2 + self.options.tag):
                raise UserError(
                    f"Example {number} needs a pair of a head and a relation for each of its words."
                )
            if fault := trees.find_fault([arc[0] for arc in tree]):
                raise UserError(f"Example {number}, word {fault[0] + 1}: {fault[1]}.")


def _has_arcs(sentence: Sentence, tree: Tree, fields: int) -> bool:
    return len(tree) == len(sentence.words) and all(
        isinstance(arc, tuple | list) and len(arc) == fields for arc in tree
    )
