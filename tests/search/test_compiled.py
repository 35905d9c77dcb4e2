"""Compiled episodes against their slow twin, the same space and agents in lock step."""

from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest

import l2s
from l2s.core.scorer import Scorer
from l2s.core.task import TASKS
from l2s.decoding import Sampling
from l2s.policies.mlp import Mlp
from l2s.search.combined import Sampler
from l2s.search.rollin import path_losses, walk
from l2s.search.rollout import RollOutShortcuts, cost_to_go
from l2s.search.search import RollOuts
from l2s.search.streams import RandomStreams
from l2s.tasks.job_shop import JobShop
from l2s.tasks.job_shop.generator import generate
from l2s.training.collector import Teacher

KNAPSACK = Path(__file__).parents[2] / "examples" / "compiled_knapsack.py"


class Stepwise(Scorer):
    """An agent without its compiled episodes."""

    act = top = log_prob = sample = None

    def __init__(self, agent):
        vars(self).update({name: getattr(agent, name, None) for name in ("act", "top", "log_prob", "sample")})


@pytest.fixture(scope="module")
def search():
    task, rng = JobShop(), np.random.default_rng(0)
    shops = [generate(rng, jobs, 4, family) for jobs in (3, 6, 9) for family in ("uniform", "ragged")]
    policy = Mlp(task, replace(Mlp.options, hidden=37), Mlp.fit(task, shops, {}), 0, "cpu")
    space, streams = task.make_space(shops), RandomStreams(0, 0, np.arange(len(shops)))
    scorer, reference = policy.bind(space), task.make_reference("mwkr", space, [])
    return l2s.Search(space, task.make_loss(space, []), reference, scorer, scorer, streams)


def costs(search, agent, merge=True):
    states = search.roll_in(search.learned).states
    actions = search.space.actions(search.space.legal(states))
    return cost_to_go(search.space, search.loss, states, actions, agent, RollOutShortcuts(merge))


def same_paths(one, other):
    parts = [
        [paths.actions, paths.starts, paths.ends.data, paths.states.data, paths.states.step]
        for paths in (one, other)
    ]
    return all(map(np.array_equal, *parts))


@pytest.mark.parametrize("who", ["reference", "learned", "sampled"])
def test_compiled_roll_ins_and_roll_outs_equal_those_in_lock_step(search, who):
    agent = getattr(search, who, Sampler(search.scorer, 1, 0.3, search.streams, "test"))
    fast, slow = search.roll_in(agent), search.roll_in(Stepwise(agent))
    assert type(fast) is not type(slow)
    assert same_paths(fast, slow) and same_paths(*(paths.take(np.array([4, 1])) for paths in (fast, slow)))
    for merge in (True, False):
        assert np.array_equal(costs(search, agent, merge), costs(search, Stepwise(agent), merge=False))


def test_compiled_samples_equal_those_in_lock_step(search):
    fast, slow = (
        Sampling(5, 0.5).decode(search.space, one, False) for one in (search.scorer, Stepwise(search.scorer))
    )
    assert same_paths(fast[0], slow[0])
    assert fast[1] == pytest.approx(slow[1], abs=1e-5)


def test_sampled_roll_outs_are_averaged_and_share_their_random_numbers(search):
    paths, options = search.roll_in(search.learned), RollOuts(rollout_samples=3, rollout_temperature=2)
    samplers = [Sampler(search.scorer, 1, 2, search.streams, f"roll-out sample {n}") for n in range(3)]
    each = np.array([costs(search, sampler) for sampler in samplers])
    assert not np.array_equal(each[0], each[1])
    mean = each.mean(axis=0)
    regrets = search.rolled_out(paths, search.mixed_per_rollout("learned", 0), options).regrets
    assert regrets == pytest.approx(mean - mean.min(axis=1, keepdims=True), abs=1e-3)
    twice = search.space.actions(search.space.legal(paths.states)[:, [0, 0]])
    alike = cost_to_go(search.space, search.loss, paths.states, twice, samplers[0], RollOutShortcuts(False))
    assert np.array_equal(*alike.T)


def test_several_references_cost_the_least_of_their_roll_outs_and_do_as_well_as_any(search):
    def reference(name):
        return Teacher(JobShop(), name, 0, 0).reference(search.space, [], search.streams.ids)

    both, each = reference("mwkr+spt"), [reference("mwkr"), reference("spt")]
    least = np.minimum(*(costs(search, one) for one in each))
    assert np.array_equal(costs(search, both), least)
    assert not any(np.array_equal(costs(search, one), least) for one in each)
    together, *alone = (path_losses(search.loss, search.roll_in(agent)) for agent in (both, *each))
    assert (together <= np.minimum(*alone)).all()


def test_pruning_keeps_the_probable_actions_of_states_that_have_several(search):
    paths = search.roll_in(search.learned)
    odds = np.exp(np.diff(search.scorer.top(paths.states, 2)[1]))[:, 0]
    prune = float(np.quantile(odds, 0.5)) - 1e-6
    batch = search.rolled_out(paths, search.reference, RollOuts(prune=prune))
    assert np.array_equal(batch.states.data, paths.states.data[odds >= prune])
    log_p = search.scorer.top(batch.states, batch.actions.shape[1])[1]
    assert np.array_equal(np.isfinite(batch.regrets), np.exp(log_p - log_p[:, :1]) >= prune)
    few = search.rolled_out(paths, search.reference, RollOuts(prune=prune, steps=2))
    assert np.array_equal(np.bincount(few.states.example), np.bincount(batch.states.example).clip(max=2))


@pytest.fixture(scope="module")
def knapsack():
    return TASKS.load(KNAPSACK)


def test_a_plugin_with_kernels_beats_its_reference(knapsack, tmp_path):
    run = l2s.train(knapsack, limit=200, epochs=3, out=tmp_path / "run", quiet=True)
    assert run.dev["loss"] < run.results["reference"]["loss"] - 8


def with_kernels(task, **changes):
    def make_space(inputs):
        space = task.make_space(inputs)
        parts = space.kernels._replace(**changes), space.inputs, space.start().data, space.feature_names
        l2s.CompiledSpace.__init__(space, *parts, space.most_actions)
        space.step_bound = 50
        return space

    return task._having(make_space=make_space)


def test_faulty_kernels_are_named(knapsack):
    with pytest.raises(l2s.UserError, match="`step` is plain Python"):
        l2s.check(with_kernels(knapsack, step=lambda items, state, item: None))
    with pytest.raises(l2s.UserError, match="`legal` does not compile"):
        l2s.check(with_kernels(knapsack, legal=numba.njit(lambda items, state, actions: items.nothing)))
    with pytest.raises(l2s.UserError, match="does not write a finite number for 'weight'"):
        l2s.check(with_kernels(knapsack, features=numba.njit(lambda items, state, actions, count, out: None)))
    endless = with_kernels(knapsack, step=numba.njit(lambda items, state, item: None))
    space = endless.make_space([{"capacity": 2, "items": [[1, 1]]}])
    with pytest.raises(l2s.UserError, match="has not ended after 50 steps"):
        walk(space, endless.make_reference("default", space, []), space.start())
