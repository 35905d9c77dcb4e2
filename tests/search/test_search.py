import numpy as np
import pytest

from l2s import States
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import Candidates, RollOuts
from l2s.search.streams import RandomStreams
from tests.samples import parsed, search_for, tagged

TAGS = tuple("ABCDEFGH")


@pytest.fixture
def search():
    return search_for(*tagged(np.random.default_rng(0), 300, longest=10, tags=TAGS))


def test_chance_follows_the_example_and_not_its_place_in_a_chunk():
    states = States.first(np.zeros((2, 1)))
    together = RandomStreams(1, 2, np.array([7, 9])).uniform("use", states)
    assert RandomStreams(1, 2, np.array([9])).uniform("use", states[:1]) == together[1]


def test_seed_pass_example_step_and_use_each_change_the_draw():
    state, ids = States.first(np.zeros((1, 1))), np.array([0])
    draws = [
        RandomStreams(0, 0, ids).uniform("use", state),
        RandomStreams(1, 0, ids).uniform("use", state),
        RandomStreams(0, 1, ids).uniform("use", state),
        RandomStreams(0, 0, ids + 1).uniform("use", state),
        RandomStreams(0, 0, ids).uniform("use", state.after(state.data)),
        RandomStreams(0, 0, ids).uniform("other", state),
    ]
    assert len(np.unique(draws)) == len(draws)


def test_beta_is_the_chance_of_the_reference(search):
    states = search.roll_in(search.learned).states
    drawn = {id(agent): len(rows) for agent, rows in search.mixed_per_rollout("mixture", 0.8).draw(states)}
    assert drawn[id(search.reference)] / len(states) == pytest.approx(0.8, abs=0.03)


def test_a_per_step_mixture_changes_drivers_within_a_path(search):
    paths = search.roll_in(search.mixed("mixture", 0.5, "roll-in"))
    wrong, steps = search.losses(paths), np.diff(paths.starts)
    assert np.mean((wrong > 0) & (wrong < steps), where=steps > 5) > 0.9


def test_sampled_steps_take_that_many_states_of_each_path_from_anywhere_in_it(search):
    paths = search.roll_in(search.learned)
    states = search.rolled_out(paths, search.reference, RollOuts(steps=2)).states
    np.testing.assert_array_equal(np.bincount(states.example), np.diff(paths.starts).clip(max=2))
    assert set(states.step.tolist()) == set(range(10))


def test_a_candidate_set_is_the_reference_s_best_the_policy_s_top_and_random_ones(search):
    states = search.roll_in(search.learned).states
    best, top = search.reference.best(states), search.scorer.top(states, 2)[0]
    chosen = search.candidates(states, Candidates(top=2, random=1), best)
    extra = 0
    for row, ours, theirs in zip(
        chosen[:, :, 0].tolist(), best[:, :, 0].tolist(), top[:, :, 0].tolist(), strict=True
    ):
        named = [action for action in row if action >= 0]
        assert len(set(named)) == len(named) <= 4
        assert {*ours, *theirs} <= set(named)
        extra += len(named) - len({*ours, *theirs})
    assert extra > len(states) / 2


def test_regret_is_cost_less_the_least_and_ties_are_left_out():
    actions = np.array([[[0], [1], [-1]], [[0], [1], [2]]])
    costs = np.array([[0.1 + 0.2, 0.3, 0.0], [5.0, 2.0, 3.0]])
    lesson = CostSensitiveBatch.from_costs(States.first(np.zeros((2, 1))), actions, costs)
    assert lesson.ties.tolist() == [True, False]
    assert lesson.without_ties().regrets.tolist() == [[3, 0, 1]]


def test_a_noisy_reference_errs_at_its_rate_and_alike_in_every_pass():
    sample = tagged(np.random.default_rng(0), 400, longest=10, tags=TAGS)
    first, later = (search_for(*sample, noise=0.3, epoch=number) for number in (0, 5))
    paths = first.roll_in(first.reference)
    assert first.losses(paths).sum() / len(paths.states) == pytest.approx(0.3, abs=0.03)
    np.testing.assert_array_equal(later.roll_in(later.reference).actions, paths.actions)


def test_a_noisy_reference_stays_legal():
    search = search_for(*parsed(np.random.default_rng(0), 50), noise=1.0)
    paths = search.roll_in(search.reference)
    assert (search.space.legal(paths.states) == paths.actions[:, :1]).any(axis=1).all()
    assert search.losses(paths).sum() > 0
