"""Vowpal Wabbit's contextual bandit as a tagger: each word is a decision, and sentences are shown in turn.

It starts from 100 labelled sentences, told the costs of its own tag and of the true one. Then it makes
five passes with epsilon-greedy exploration and doubly robust costs.
Its learning rate is chosen on dev after the first.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from vowpalwabbit import Workspace

from benchmarks.speed_treebank import Word, sentences
from benchmarks.vw_builtin import line, tagger_line

EPSILON, PASSES, LABELLED, RATES = 0.05, 5, 100, (0.02, 0.2)
Sentence = list[tuple[str, int]]  # each word's features and its tag


def encoded(words: Sequence[Word], ids: dict[str, int]) -> Sentence:
    forms = ["<s>", *(word.form.lower() for word in words), "</s>"]
    near = (
        line("", n=[f"l={left}", f"r={right}", f"l3={left[-3:]}", f"r3={right[-3:]}"])
        for left, right in zip(forms, forms[2:], strict=False)
    )
    return [
        (tagger_line(word, "") + more, ids.get(word.upos, 0)) for word, more in zip(words, near, strict=True)
    ]


def accuracy(model: Workspace, part: Sequence[Sentence]) -> float:
    right = [model.predict(features) == tag for sentence in part for features, tag in sentence]
    return 100 * sum(right) / len(right)


def learn(model: Workspace, train: Sequence[Sentence], tags: int, by_word: bool, passes: int) -> None:
    """Each word is charged its own error, or else its sentence's errors less those expected of the others."""
    rng, errors, words = random.Random(passes), 1.0, 5.0
    for _ in range(passes):
        for sentence in rng.sample(train, len(train)):
            best = [model.predict(features) for features, _ in sentence]
            shown = [rng.randint(1, tags) if rng.random() < EPSILON else tag for tag in best]
            wrong = [float(tag != true) for tag, (_, true) in zip(shown, sentence, strict=True)]
            for (features, _), tag, greedy, error in zip(sentence, shown, best, wrong, strict=True):
                probability = EPSILON / tags + (1 - EPSILON) * (tag == greedy)
                cost = error if by_word else sum(wrong) - (len(wrong) - 1) * errors / words
                model.learn(f"{tag}:{cost - 1}:{probability}{features}")
            errors, words = 0.999 * errors + sum(wrong), 0.999 * words + len(wrong)


def bandit_tagger(data: Path) -> Iterator[tuple[str, float, float]]:
    """The kind of feedback, and the test accuracy before and after."""
    splits = [sentences(next(data.glob(f"*{split}.conllu"))) for split in ("train", "dev", "test")]
    ids = {tag: number for number, tag in enumerate(sorted({w.upos for s in splits[0] for w in s}), 1)}
    train, dev, test = ([encoded(words, ids) for words in split] for split in splits)
    labelled = [train[number * len(train) // LABELLED] for number in range(LABELLED)]
    for name, by_word in (("VW, a loss for each sentence", False), ("VW, a loss for each word", True)):
        tried = []
        for rate in RATES:
            model = Workspace(f"--quiet -b 22 --cb {len(ids)} --cb_type dr --cb_force_legacy -l {rate}")
            for features, true in [word for sentence in labelled * 8 for word in sentence]:
                for tag in (model.predict(features), true):
                    model.learn(f"{tag}:{-float(tag == true)}:1{features}")
            before = accuracy(model, test)
            learn(model, train, len(ids), by_word, 1)
            tried.append((accuracy(model, dev), before, model))
        _, before, model = max(tried, key=lambda trial: trial[0])
        learn(model, train, len(ids), by_word, PASSES - 1)
        yield name, before, accuracy(model, test)
