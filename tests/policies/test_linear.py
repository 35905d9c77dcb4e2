import numpy as np
import pytest
from hypothesis import given, strategies as st

from l2s import Rows, States, stable_hash
from l2s.algorithms import Lols
from l2s.objectives import Likelihood, Regression
from l2s.policies import linear, linear_kernels as kernels
from l2s.policies.linear import Linear, LinearOptions, LinearScorer
from l2s.policies.predictor import Ensemble
from l2s.search.merging import first_equal
from l2s.training.collector import Job
from tests.samples import collector_for, parsed, search_for, tagged
from tests.twins import RandomAgent

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(1, 20), st.booleans())
def test_scores_are_sums_of_hashed_weights(seed, width, valued):
    rng = np.random.default_rng(seed)
    table, ids = rng.normal(size=64).astype(np.float32), rng.integers(2**32, size=(3, 5), dtype=np.uint32)
    values = rng.normal(size=ids.shape) if valued else np.ones(ids.shape)
    rows, codes = tuple(Rows.table(ids, values if valued else None)), np.tile(np.arange(width), (3, 1))
    slots = np.array([[(int(feature) * 0x2545F4914F6CDD1D >> 29) % 64 for feature in row] for row in ids])
    plain = (table[(slots[:, :, None] + np.arange(width)) % 64] * values[:, :, None]).sum(axis=1)
    fixed, coded = np.zeros((2, 3, width), np.float32)
    kernels.score_fixed(table, rows, fixed)
    kernels.score_coded(table, rows, codes, coded)
    np.testing.assert_allclose([fixed, coded], [plain, plain], atol=1e-4)


def learning(objective, recency=0):
    rng = np.random.default_rng(0)
    collector = collector_for(*tagged(rng, 40))
    policy = Linear(collector.teacher.task, LinearOptions(bits=12, recency=recency), {}, 0, "cpu")
    reports = (collector.work(Job(Lols(), 0, ids), Ensemble([policy])) for ids in np.arange(40).reshape(8, 5))
    return policy, policy.learner(objective), (report.prepared for report in reports), rng


@pytest.mark.parametrize(("recency", "counts"), [(0, [1] * 8), (1, range(1, 16, 2))])
def test_the_averaged_policy_is_the_mean_of_the_policies_after_each_batch(recency, counts):
    policy, learner, batches, rng = learning(Likelihood(), recency)
    seen = []
    for prepared in batches:
        learner.update([prepared], float, rng)
        seen.append(policy.table.copy())
    mean = np.average(seen, axis=0, weights=counts)
    assert not np.allclose(seen[-1], mean, atol=0.01)
    np.testing.assert_allclose(learner.averaged()["table"], mean, atol=1e-5)


def test_any_other_objective_takes_the_same_steps_through_autograd(monkeypatch):
    monkeypatch.setattr(linear, "_AUTOGRAD_STATES", 1)
    tables = []
    for kind in (Regression, type("Own", (Regression,), {})):
        policy, learner, batches, rng = learning(kind())
        learner.update([next(batches)], float, rng)
        tables.append(policy.table)
    assert tables[0].any()
    np.testing.assert_allclose(*tables, atol=1e-5)


def test_a_tiny_loss_teaches_as_a_large_one_does():
    tables = []
    for scale in (1, 2**-13):
        policy, learner, batches, rng = learning(Likelihood(weighted=True))
        prepared = next(batches)
        actions = prepared.actions
        regrets = np.where(np.isinf(actions.regrets), np.inf, actions.regrets.clip(max=1) * scale).astype(
            np.float32
        )
        learner.update([prepared._replace(actions=actions._replace(regrets=regrets))], float, rng)
        tables.append(policy.table)
    assert tables[0].any()
    np.testing.assert_allclose(*tables, atol=1e-4)


@given(seeds)
def test_parser_states_that_look_alike_are_scored_once_to_the_same_effect(seed):
    rng = np.random.default_rng(seed)
    search = search_for(*parsed(rng, 2, longest=12))
    space = search.space
    states = States.join([search.roll_in(RandomAgent(space, seed + walk)).states for walk in range(20)])
    scorer = LinearScorer(space, rng.normal(size=4096).astype(np.float32))
    first = first_equal(states.example, states.step, space.feature_key(states))
    assert (first != np.arange(len(states))).any()
    assert (space.features(states[first]).ids == space.features(states).ids).all()
    assert (scorer.act(states) == scorer.top(states, 1)[0][:, 0]).all()


def test_feature_hashes_never_change():
    assert stable_hash("word=naïve") == 3154053156
