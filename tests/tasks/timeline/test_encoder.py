import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from l2s.core.errors import UserError
from l2s.core.task import Example
from l2s.tasks.timeline import Timeline
from l2s.tasks.timeline.encoder import _estimate, _grow
from l2s.tasks.timeline.events import Event, Sentence
from l2s.tasks.timeline.features import TERMS
from l2s.tasks.timeline.words import stems


def test_sentences_with_nuggets_get_higher_estimates_in_an_unseen_event(task, unseen):
    event, judged = unseen[0]
    estimate, relevant = task.encode([event])[0].estimates[:, 0], np.diff(judged.starts) > 0
    assert estimate[relevant].mean() > 4 * estimate[~relevant].mean()


def test_a_training_event_is_encoded_without_its_own_words_or_trees(task, training):
    encoder, example = task.encoder, training[0]
    town = stems(example.input.query)[0]
    bucket = town >> 1 & len(encoder.evidence) - 1
    assert encoder.lexicon(without=example).rate[bucket] < encoder.lexicon().rate[bucket] / 2

    tree = np.searchsorted(encoder.roots, np.arange(len(encoder.leaves)), side="right") - 1
    spoiled = replace(encoder, leaves=encoder.leaves + encoder.grown_on[tree, :1].astype(np.float32))
    assert (spoiled.encode_training(example).estimates == encoder.encode_training(example).estimates).all()
    assert (
        spoiled.encode_training(training[1]).estimates != encoder.encode_training(training[1]).estimates
    ).all()


def test_the_stored_trees_recover_a_step_function():
    rng = np.random.default_rng(0)
    features = (rng.random((600, 3)) < 0.5).astype(np.float32)
    goals = features * [1, 2, 3]
    _, forest = _grow(features, goals, np.repeat([0, 1], 300), rng)
    assert _estimate(features, *forest) == pytest.approx(goals, abs=1e-4)


def test_empty_and_huge_sentences_get_finite_features(task):
    texts = ["", "?!", " ".join(f"w{number}" for number in range(13_000)), "火事"]
    (stream,) = task.encode([Event("e", "?", sentences=[Sentence(0, text) for text in texts])])
    assert all(np.isfinite(array).all() for array in stream)
    assert stream.size.tolist() == [0, 0, TERMS, 1]


def test_one_event_of_one_sentence_is_enough_to_fit(training):
    event, judged = training[0]
    tiny = [Example(replace(event, sentences=event.sentences[1:2]), judged.take(np.array([1])))]
    task = Timeline()._having(fitted=Timeline().fit(tiny))
    assert all(np.isfinite(array).all() for array in task.training_set(tiny)[0].input)


def test_scikit_learn_is_needed_only_for_fitting(monkeypatch, task, training):
    for name in ["sklearn", "scipy", *(name for name in sys.modules if name.startswith("sklearn."))]:
        monkeypatch.setitem(sys.modules, name, None)
    assert len(task.encode([training[0].input])[0].time) == 130
    with pytest.raises(UserError, match="pip install scikit-learn"):
        Timeline().fit(training)


def test_importing_the_task_does_not_import_scikit_learn():
    code = "import sys, l2s.tasks.timeline; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_going_on_with_new_events_learns_their_words_and_keeps_the_trees(task, training, unseen):
    before, after = task.encoder, task._having(fitted=task.fit([*training, *unseen])).encoder
    bucket = stems(unseen[0].input.query)[0] >> 1 & len(before.evidence) - 1
    assert after.lexicon().rate[bucket] > 2 * before.lexicon().rate[bucket]
    assert len(after.events) == len(training) + len(unseen)
    assert (after.leaves == before.leaves).all()
    # A new event is encoded without its own words, and so as the earlier run would have.
    alone = before.extended(unseen[:1]).encode_training(unseen[0])
    assert alone.static == pytest.approx(task.encode([unseen[0].input])[0].static, abs=1e-2)
