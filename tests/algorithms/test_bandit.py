from dataclasses import replace

import numpy as np
import pytest

import l2s
from l2s.algorithms import Bandit
from l2s.search.streams import stream
from l2s.tasks.tagging import Tagging
from tests.samples import search_for, tagged


class Judged(l2s.SimpleTask):
    """Say each word's first letter. The only access to a target is the loss of a whole output."""

    def __init__(self):
        self.asked = []

    def start(self, words):
        return ""

    def actions(self, words, state):
        return ["a", "b", "c"] if len(state) < len(words) else []

    def step(self, words, state, action):
        return state + action

    def features(self, words, state):
        return [words[len(state)]]

    def reference(self, words, target, state):
        raise AssertionError("the bandit learner asked the reference")

    def loss(self, words, output, judge):
        self.asked.append(judge.number)
        return judge(output)


class Judge:
    """A target that gives away nothing but a loss."""

    __slots__ = ("_truth", "number")

    def __init__(self, number, words):
        self.number, self._truth = number, [word[0] for word in words]

    def __call__(self, output):
        return sum(a != b for a, b in zip(output, self._truth, strict=True))


def test_it_learns_from_one_loss_per_episode_and_nothing_else(tmp_path):
    rng, task = np.random.default_rng(0), Judged()
    inputs = [rng.choice(["ant", "bee", "cow", "ape", "cat"], 3).tolist() for _ in range(600)]
    train = [l2s.Example(words, Judge(number, words)) for number, words in enumerate(inputs)]
    run = l2s.train(
        task, algo="bandit", train=train, epochs=1, settings={"bits": 12}, out=tmp_path, quiet=True
    )
    assert sorted(task.asked) == list(range(600))
    assert run.predict([["cow", "ant", "bee", "cat", "ape"]]) == ["cabca"]


def test_other_targets_with_the_same_shown_losses_teach_exactly_the_same():
    task, examples = tagged(np.random.default_rng(0), 40, tags=tuple("ABCD"))
    shown = []

    def lesson(examples):
        search = replace(search_for(task, examples), reference=None)
        step = search.loss.step
        search.loss.step = lambda states, actions: (shown.append(actions[:, 0]), step(states, actions))[1]
        return Bandit(beta=0).collect(search)

    first = lesson(examples)
    said = iter("ABCD"[tag] for tag in shown[0])

    def other(true):
        guess = next(said)
        return true if guess == true else min(set("ABCD") - {guess, true})

    changed = [(words, [other(tag) for tag in tags]) for words, tags in examples]
    assert changed != [tuple(example) for example in examples]
    np.testing.assert_array_equal(lesson(changed).regrets, first.regrets)


def test_the_baseline_cuts_the_size_of_the_costs():
    search = search_for(*tagged(np.random.default_rng(0), 200, longest=30, tags=tuple("ABCD")))
    plain, centred = (Bandit(beta=0, baseline=on).collect(search).regrets.max(axis=1) for on in (False, True))
    assert np.mean(centred**2) < np.mean(plain**2) / 10


def test_epsilon_is_the_share_of_episodes_that_explore():
    search = search_for(*tagged(np.random.default_rng(0), 1000))
    assert len(Bandit(beta=0, epsilon=0.2).collect(search).states) == pytest.approx(200, abs=40)


def test_a_trained_run_teaches_in_place_of_labels(tmp_path):
    common = {"settings": {"bits": 16, "batch": 16}, "quiet": True}
    teacher = l2s.train("tagging", limit=200, epochs=1, out=tmp_path / "teacher", **common)
    unlabelled = [(words, ["NOUN"] * len(words)) for words, _ in Tagging().generate("train", stream("other"))]
    pupil = l2s.train(
        "tagging",
        algo="dagger",
        reference=teacher.path,
        train=unlabelled,
        epochs=1,
        out=tmp_path / "pupil",
        **common,
    )
    assert pupil.evaluate(Tagging().generate("dev", stream("dev")))["accuracy"] > 90


def test_beta_without_a_reference_is_an_error():
    with pytest.raises(l2s.UserError, match="has no --reference"):
        l2s.train("tagging", algo="bandit", beta=0.5)
