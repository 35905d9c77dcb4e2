import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from l2s.search import rollout
from l2s.search.merging import first_equal
from l2s.search.rollout import RollOutShortcuts, cost_to_go
from tests.samples import parsed, search_for, tagged
from tests.twins import RandomAgent, plain_costs

CASES = {
    "entities": lambda rng: (*tagged(rng, 2, longest=4), "optimal"),
    "optimal": lambda rng: (*parsed(rng, 2, longest=5), "optimal"),
    "non-projective": lambda rng: (*parsed(rng, 2, longest=5, projective=False), "optimal"),
    "suboptimal": lambda rng: (*parsed(rng, 2, longest=4), "suboptimal"),
    "bad": lambda rng: (*parsed(rng, 2, longest=4, projective=False), "bad"),
}


def deviations(search, seed=0):
    states = search.roll_in(RandomAgent(search.space, seed)).states
    return states, search.space.actions(search.space.legal(states))


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), noise=st.sampled_from([0.0, 0.0, 0.4]), per_step=st.booleans())
def test_merged_and_closed_form_costs_equal_plain_rollouts(case, seed, noise, per_step):
    search = search_for(*CASES[case](np.random.default_rng(seed)), noise=noise, seed=seed)
    states, actions = deviations(search, seed)
    agent = search.mixed("mixture", 0.5, "out") if per_step else search.mixed_per_rollout("mixture", 0.5)
    fast = cost_to_go(search.space, search.loss, states, actions, agent, RollOutShortcuts())
    np.testing.assert_array_equal(fast, plain_costs(search.space, search.loss, states, actions, agent))


def test_the_frontier_is_bounded_and_the_bound_changes_no_cost(monkeypatch):
    search = search_for(*parsed(np.random.default_rng(0), 40, longest=40))
    states, actions = deviations(search)
    sizes, sweep = [], rollout._sweep

    def watched(space, loss, states, *rest):
        sizes.append(states.data.nbytes)
        return sweep(space, loss, states, *rest)

    monkeypatch.setattr(rollout, "_sweep", watched)
    whole = cost_to_go(search.space, search.loss, states, actions, search.learned, RollOutShortcuts())
    assert sizes.pop() > 2**20
    cut = cost_to_go(
        search.space, search.loss, states, actions, search.learned, RollOutShortcuts(frontier_mb=1)
    )
    assert max(sizes) <= 2**20
    np.testing.assert_array_equal(whole, cut)


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4), min_size=1, max_size=60))
def test_rows_merge_exactly_when_example_step_and_key_agree(rows):
    table = np.array(rows, np.int32)
    first = first_equal(table[:, 0].copy(), table[:, 1].copy(), table[:, 2:].copy())
    assert first.tolist() == [rows.index(row) for row in rows]
