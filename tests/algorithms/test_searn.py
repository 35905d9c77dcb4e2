import numpy as np
import pytest

import l2s
from l2s.algorithms import Searn
from l2s.objectives import Likelihood
from l2s.policies.linear import Linear, LinearOptions
from l2s.training.collector import Job
from l2s.training.trainer import Trainer
from tests.samples import collector_for, tagged


def test_the_mixture_stands_still_in_a_round_and_then_gains_a_new_classifier():
    rng = np.random.default_rng(0)
    collector, searn = collector_for(*tagged(rng, 20)), Searn(alpha=0.5)
    regime = searn.schedule(
        Linear(collector.teacher.task, LinearOptions(bits=10), {}, 0, "cpu"), Likelihood()
    )
    for number in range(3):
        assert not regime.policy.table.any()
        before = [member.table.copy() for member in regime.current().members]
        report = collector.work(Job(searn, number, np.arange(20)), regime.current())
        regime.learn([report.prepared], float, rng)
        np.testing.assert_array_equal(before, [member.table for member in regime.current().members])
        assert (report.evaluations > 0) == (number > 0)  # the first round is the reference's alone
        result = regime.end_epoch()
    assert result.shares == pytest.approx([1 / 7, 2 / 7, 4 / 7])


def test_a_stored_mixture_predicts_without_labels_and_whatever_the_neighbours(tmp_path):
    train = tagged(np.random.default_rng(0), 60, longest=12)[1]
    l2s.train("tagging", algo="searn", train=train, epochs=3, settings={"bits": 12}, out=tmp_path, quiet=True)
    run, inputs = l2s.load(tmp_path), [example.input for example in train]
    assert len(run._predictor.ensemble.members) == 3
    assert run.predict(inputs) == [run.predict([words])[0] for words in inputs]


def test_a_round_that_the_clock_cuts_short_joins_no_mixture(tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "_progress", lambda self, of_pass: (self.state.passes + of_pass) / 2.1)
    train, settings = tagged(np.random.default_rng(0), 40)[1], {"bits": 10, "batch": 8}
    run = l2s.train(
        "tagging", algo="searn", train=train, minutes=1, settings=settings, out=tmp_path, quiet=True
    )
    assert len(run._predictor.ensemble.members) == run.results["passes"] == 2
