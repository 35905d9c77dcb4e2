"""examples/plain_tagger.py as a Python task in Vowpal Wabbit: python -m benchmarks.vw_python_task TRAIN TEST.

It has the same features and table size, and learned roll-ins and roll-outs. VW is given what makes it
fastest: its cache of predictions, its own Hamming loss, and examples that are built once for each sentence.
With a third argument, `afresh`, an example is built for each prediction, as a plugin's features are.
"""

import json
import random
import sys
from functools import partial
from pathlib import Path
from typing import Any

from vowpalwabbit import pyvw

from benchmarks.speed_treebank import sentences
from benchmarks.vw_builtin import line, timed_workspace, user_time
from examples.plain_tagger import PlainTagger, word_features

Sentence = list[tuple[str, int | None]]  # each word's features, and its tag


class Tagger(pyvw.SearchTask):  # type: ignore[misc]
    def __init__(self, vw: Any, sch: Any, num_actions: int) -> None:
        super().__init__(vw, sch, num_actions)
        sch.set_options(sch.AUTO_HAMMING_LOSS | sch.AUTO_CONDITION_FEATURES)

    def _setup(self, sentence: Sentence) -> None:
        self.words: list[Any] = [(self.vw.example(features), tag) for features, tag in sentence]

    def _run(self, sentence: Sentence) -> list[int]:
        return [
            self.sch.predict(examples=word, my_tag=at + 1, oracle=tag, condition=(at, "p"))
            for at, (word, tag) in enumerate(self.words)
        ]


class Afresh(Tagger):
    def _setup(self, sentence: Sentence) -> None:
        self.words = [(partial(self.vw.example, features), tag) for features, tag in sentence]


def main(train_file: str, test_file: str, way: str = "once") -> None:
    train, test = sentences(Path(train_file)), sentences(Path(test_file))
    random.Random(0).shuffle(train)
    ids = {tag: number for number, tag in enumerate(sorted({w.upos for s in train for w in s}), 1)}
    started = user_time()
    labelled, bare = (
        [
            [
                (
                    line("", w=word_features([w.form for w in words], at)),
                    ids[word.upos] if part is train else None,
                )
                for at, word in enumerate(words)
            ]
            for words in part
        ]
        for part in (train, test)
    )
    times = {"features_s": user_time() - started}
    bits = PlainTagger().defaults("lols", "linear", False)["bits"]
    workspace, times["start_s"] = timed_workspace(
        f"-b {bits} --search {len(ids)} --search_task hook --search_rollin policy --search_rollout policy"
    )
    task = workspace.init_search_task({"once": Tagger, "afresh": Afresh}[way])
    started = user_time()
    task.learn(labelled)
    trained = user_time()
    guesses = [tag for sentence in bare for tag in task.predict(sentence)]
    times |= {"train_s": trained - started, "predict_s": user_time() - trained}
    right = [guess == ids.get(w.upos) for guess, w in zip(guesses, (w for s in test for w in s), strict=True)]
    print(json.dumps(times | {"score": 100 * sum(right) / len(right)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
