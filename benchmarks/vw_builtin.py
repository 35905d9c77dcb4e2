"""Vowpal Wabbit's own tagger or parser: python -m benchmarks.vw_builtin TASK TRAIN TEST [PASSES].

The tagger runs LOLS. VW cannot hold beta fixed, so its chance of a learned roll-out climbs from 0 to 0.8,
with a mean of 0.5. The parser runs no roll-outs. Times are CPU seconds; they cover VW's reading of its own
text format, but not making that text, nor allocating, saving or loading the table.
"""

import json
import random
import resource
import sys
import tempfile
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from vowpalwabbit import Workspace

from benchmarks.speed_treebank import Word, sentences

_MEAN_HALF = 1.5936  # the x for which 1 - exp(-t) has the mean 0.5 over 0 <= t <= x
_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", "|": "%7C", " ": "%20"})

Sentences = Sequence[Sequence[Word]]


def user_time() -> float:
    """The system's time is left out: it goes into mapping the table, which a long run would amortise."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime


def line(label: object, **namespaces: Sequence[str]) -> str:
    parts = (f"|{name} {' '.join(f.translate(_ESCAPES) for f in some)}" for name, some in namespaces.items())
    return f"{label} {' '.join(parts)}"


def tagger_line(word: Word, label: object) -> str:
    low = word.form.lower()
    kinds = ("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word.form)
    shape = "".join(kind for kind, _ in groupby(kinds))
    affixes = [f"p{k}={low[:k]}" for k in (1, 2, 3)] + [f"s{k}={low[-k:]}" for k in (1, 2, 4)]
    return line(
        label, w=[f"w={low}"], c=[f"shape={shape}", f"s3={low[-3:]}"], a=[*affixes, f"form={word.form}"]
    )


def parser_lines(words: Sequence[Word], ids: dict[str, int] | None) -> list[str]:
    """VW's parser stops a word early, so each sentence gets a last word that is not scored or counted."""
    root = next(number for number, word in enumerate(words, 1) if word.head == 0)
    return [
        *(
            line(
                f"{word.head},{ids[word.relation]}" if ids else "",
                w=[f"w={word.form.lower()}"],
                p=[f"pos={word.upos}/{word.xpos}"],
            )
            for word in words
        ),
        line(f"{root},{ids.get('punct', 1)}" if ids else "", w=["end"], p=["end"]),
    ]


def timed_workspace(flags: str, *paths: object) -> tuple[Workspace, float]:
    """A workspace that has gone through any data that it was given, and how long that took."""
    started = user_time()
    workspace = Workspace(arg_list=["--quiet", *flags.split(), *map(str, paths)])
    return workspace, user_time() - started


def spent(flags: str, *paths: object) -> float:
    workspace, seconds = timed_workspace(flags, *paths)
    workspace.finish()
    return seconds


def tag(train: Sentences, test: Sentences, folder: Path) -> dict[str, float]:
    """Through files, which is VW's fastest way."""
    ids = {tag: number for number, tag in enumerate(sorted({w.upos for s in train for w in s}), 1)}
    started = user_time()
    for name, part in (("train", train), ("test", test)):
        blocks = ("\n".join(tagger_line(w, ids[w.upos] if part is train else "") for w in s) for s in part)
        (folder / name).write_text("\n\n".join(blocks) + "\n\n", "utf-8")
    features_s = user_time() - started
    flags = (
        f"-b 24 --holdout_off --search_task sequence --search {len(ids)} --search_history_length 2 "
        "--search_neighbor_features=-2:w,-1:w,1:w,2:w,-1:c,1:c --search_rollin policy "
        f"--search_rollout mix_per_roll --search_alpha {_MEAN_HALF / sum(map(len, train)):.4g}"
    )
    start_s, model = spent(flags), folder / "model"
    train_s = spent(f"{flags} --predict_only_model", "-d", folder / "train", "-f", model) - start_s
    predict_s = spent("-t", "-i", model, "-d", folder / "test", "-p", folder / "tags") - spent(
        "-t", "-i", model
    )
    pairs = zip((folder / "tags").read_text().split(), (w for s in test for w in s), strict=True)
    right = [int(guess) == ids.get(word.upos) for guess, word in pairs]
    times = {"start_s": start_s, "features_s": features_s, "train_s": train_s, "predict_s": predict_s}
    return times | {"score": 100 * sum(right) / len(right)}


def parse(train: Sentences, test: Sentences, folder: Path) -> dict[str, float]:
    """Fed from Python, since saving this table takes longer than training it."""
    ids = {name: number for number, name in enumerate(sorted({w.relation for s in train for w in s}), 1)}
    started = user_time()
    labelled, bare = [parser_lines(s, ids) for s in train], [parser_lines(s, None) for s in test]
    features_s = user_time() - started
    flags = (
        f"-b 28 --holdout_off --search_task dep_parser --search {len(ids)} --num_label {len(ids)} "
        f"--root_label {ids['root']} --transition_system 1 --search_history_length 3 --search_no_caching "
        "--search_rollin policy --search_rollout none"
    )
    workspace, start_s = timed_workspace(flags, "-p", folder / "arcs")
    times = {"start_s": start_s, "features_s": features_s}
    for name, step, part in (("train_s", workspace.learn, labelled), ("predict_s", workspace.predict, bare)):
        started = user_time()
        for lines in part:
            step(examples := workspace.parse(lines))
            workspace.finish_example(examples)
        times[name] = user_time() - started
    workspace.finish()
    words = [word for sentence in test for word in [*sentence, None]]
    pairs = zip((folder / "arcs").read_text().split()[-len(words) :], words, strict=True)
    right = [int(arc.partition(":")[0]) == word.head for arc, word in pairs if word]
    return times | {"score": 100 * sum(right) / len(right)}


def main(task: str, train_file: str, test_file: str, passes: str = "1") -> None:
    train, test = sentences(Path(train_file)), sentences(Path(test_file))
    random.Random(0).shuffle(train)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({"tagging": tag, "parsing": parse}[task](train * int(passes), test, Path(folder))))


if __name__ == "__main__":
    main(*sys.argv[1:])
