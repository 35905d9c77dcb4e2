"""A run's examples: from a folder, from files, from lists, or generated."""

import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from l2s.config.setup import Setup
from l2s.core.errors import UserError, warn
from l2s.core.task import Example
from l2s.formats.demonstrations import read_demonstrations
from l2s.formats.examples import find_format, load_examples, load_folder
from l2s.formats.reading import Reading, left_out
from l2s.plain.episodes import apart
from l2s.plain.simple import SimpleTask
from l2s.search.demonstrations import Recording
from l2s.search.streams import stream

SPLITS = ("train", "dev", "test")

_NEARLY_ALL = 0.95
_BEYOND_CHANCE = 20  # different examples that two sets share


@dataclasses.dataclass(frozen=True)
class Data:
    splits: dict[str, list[Example]]  # train, and those of dev and test that there are
    generated: bool
    skipped: list[str]  # a message for each broken record that was left out
    fingerprints: dict[str, str]  # of each split, and of the demonstrations
    recordings: list[Recording] | None = None  # the demonstration of each training example

    def remarks(self) -> list[str]:
        counts = ", ".join(f"{len(examples):,} {split}" for split, examples in self.splits.items())
        origin = "No data given, so the examples are generated" if self.generated else "Examples"
        return [f"{origin}: {counts}", *([left_out(self.skipped)] if self.skipped else [])]


def load_data(setup: Setup) -> Data:
    flags, task = setup.flags, setup.task
    reading = Reading(task.needs_targets, flags.skip_bad, setup.limits, setup.layout)
    reading.format = None if flags.input_format is None else find_format(task, flags.input_format)
    named = {split: source for split in SPLITS if (source := getattr(flags, split)) is not None}
    if flags.data and "train" in named:
        raise UserError("Give either --data or --train, not both.")
    splits = dict(load_folder(task, flags.data, reading)) if flags.data else {}
    recordings = []
    if setup.from_recordings:
        # A plain task is asked for its loss only when an output is scored, so it can do without targets.
        lenient = dataclasses.replace(reading, labelled=reading.labelled and not isinstance(task, SimpleTask))
        rows = list(read_demonstrations(named.pop("train"), lenient))
        splits["train"] = task._as_examples([Example(*row[:2]) for row in rows])
        recordings = [Recording(*row[2:]) for row in rows]
    splits |= {split: load_examples(task, source, reading) for split, source in named.items()}
    splits = apart(splits) if task.has_chance else splits
    read = [example for examples in splits.values() for example in examples]
    texts = {id(example): _text(example) for example in read}  # which the fingerprints use again
    for split in [split for split in ("dev", "test") if {split, "train"} <= splits.keys()]:
        held_out, seen = ([texts[id(example)] for example in splits[name]] for name in (split, "train"))
        if task.has_chance and any(episode.seed for episode, _ in splits[split]):  # it has events of its own
            continue
        if _is_copy(held_out, seen) and _fingerprint(held_out) != flags._stored_data.get(split):
            warn(
                f"The {split} set has the training set's own examples, so it is not used. Give held-out ones."
            )
            del splits[split]
    splits = splits if recordings else dict(task.completed_splits(splits))
    if generated := "train" not in splits:
        if named:
            raise UserError(f"--{next(iter(named))} needs --train.")
        # The seed is left out, so that runs with different seeds are scored on the same examples.
        found = {split: task.generate(split, stream(f"generate {split}")) for split in SPLITS}
        splits = {split: task._as_examples(items) for split, items in found.items()}
        splits = apart(splits) if task.has_chance else splits
    for split, examples in splits.items():
        if not examples:
            source = getattr(flags, split) or flags.data
            where = f" in {source}" if isinstance(source, str | Path) else ""
            why = f" {left_out(reading.skipped)}" if reading.skipped else ""
            raise UserError(f"The {split} set{where} has no examples.{why}")
    reading.require_applied()
    train = splits["train"]
    if flags.limit and flags.limit < len(train):  # spread over the set, since files are often sorted
        kept = [number * len(train) // flags.limit for number in range(flags.limit)]
        splits["train"], recordings = (
            [train[at] for at in kept],
            [recordings[at] for at in kept if recordings],
        )
    fingerprints = {
        split: _fingerprint([texts.get(id(example)) or _text(example) for example in examples])
        for split, examples in splits.items()
    }
    if recordings:
        fingerprints["demonstrations"] = _fingerprint([_text(actions) for actions, _ in recordings])
    return Data(splits, generated, reading.skipped, fingerprints, recordings or None)


def _is_copy(held_out: Sequence[str], train: Sequence[str]) -> bool:
    """Whether the sets are all but equal, or one is a part of the other.

    Where examples recur, as the words of a text do, a true held-out set may hold nothing new either.
    """
    shared = Counter(held_out) & Counter(train)
    is_part = len(shared) >= max(_NEARLY_ALL * min(len(held_out), len(train)), _BEYOND_CHANCE)
    return is_part or shared.total() > _NEARLY_ALL * max(len(held_out), len(train))


def _fingerprint(texts: Sequence[str]) -> str:
    return f"{len(texts)} examples, {hashlib.sha256(''.join(texts).encode()).hexdigest()[:16]}"


def _text(example: Any) -> str:
    parts = list(map(_whole, example)) if isinstance(example, Example) else example
    return _ENCODER.encode(parts)


def _whole(value: Any) -> Any:
    """JSON takes a subclass of str for its text alone, so one that holds more has `__fingerprint__`."""
    return value.__fingerprint__() if hasattr(type(value), "__fingerprint__") else value


def _content(value: Any) -> Any:
    """What JSON cannot hold, in a form that is the same in every process."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(item, default=_content) for item in value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return getattr(value, "__dict__", None) or repr(value)


_ENCODER = json.JSONEncoder(default=_content, skipkeys=True)
