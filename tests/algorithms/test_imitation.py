import numpy as np
import pytest

import l2s
from l2s.algorithms import Aggrevate, Dagger, Ta, Tg
from tests.samples import parsed, search_for, tagged


class DropX(l2s.SimpleTask):
    """Deletes every x, one at a time, by its position."""

    needs_targets = False

    def start(self, text):
        return text

    def actions(self, _, state):
        return [] if state.endswith(".") else [*range(len(state)), "done"]

    def step(self, _, state, action):
        return state + "." if action == "done" else state[:action] + state[action + 1 :]

    def features(self, _, state):
        return [state]

    def reference(self, _, target, state):
        return [at for at, letter in enumerate(state) if letter == "x"] or "done"

    def loss(self, _, output, target):
        return output.count("x")

    def skip(self, _, state, skipped, later):
        return later + 1


def starts(algorithm, text, epoch=0):
    search = search_for(DropX(), [text], epoch=epoch)
    paths = algorithm.demonstrations(search)
    assert set(search.space.outputs(paths)) == {text.replace("x", "") + "."}
    return [state.strip("'") for state in search.space.describe(paths.states[paths.starts[:-1]])]


def test_ta_adds_every_subset_of_the_edits_that_is_off_the_expert_s_path():
    assert sorted(starts(Ta(), "xaxbx")) == sorted(["xaxbx", "xabx", "xaxb", "axb", "xab"])


def test_ta_can_keep_the_states_on_the_expert_s_path():
    assert set(starts(Ta(keep_expert=True), "xaxbx")) - set(starts(Ta(), "xaxbx")) == {"axbx", "abx"}


def test_ta_samples_anew_in_each_pass_beyond_its_cap():
    text = "xa" * 70
    first, again, later = (starts(Ta(cap=5), text, epoch) for epoch in (0, 0, 1))
    assert len(first) == 6
    assert first == again != later


@pytest.mark.parametrize("text", ["", "ab", "xa"])
def test_ta_adds_nothing_to_fewer_than_two_edits(text):
    assert starts(Ta(), text) == [text]


@pytest.mark.parametrize(("algorithm", "right"), [(Tg(), 1), (Ta(), 1), (Ta(labels="all"), 3)])
def test_labels_are_the_reference_s_first_action_or_all_its_best(algorithm, right):
    assert (algorithm.collect(search_for(DropX(), ["xaxbx"])).regrets[0] == 0).sum() == right


def test_ta_on_a_space_that_cannot_skip_says_so_and_leaves_no_run(cli, tmp_path):
    done = cli("train", "--task", "tagging", "--algo", "ta", "--limit", 5)
    assert done.returncode == 2
    assert "no `skip`" in done.stderr
    assert not (tmp_path / "runs").exists()


def test_dagger_rolls_in_with_the_reference_first_and_with_the_policy_later():
    sample = tagged(np.random.default_rng(0), 50, tags=tuple("ABCD"))
    first, later = search_for(*sample), search_for(*sample, epoch=40)
    assert first.losses(Dagger().roll_in(first)).sum() == 0
    np.testing.assert_array_equal(Dagger().roll_in(later).actions, later.roll_in(later.learned).actions)


def test_aggrevate_knows_how_much_a_mistake_costs_where_dagger_knows_only_that_it_is_one():
    search = search_for(*parsed(np.random.default_rng(0), 30, longest=9), epoch=1)
    flat, graded = Dagger().collect(search).regrets, Aggrevate().collect(search).regrets
    np.testing.assert_array_equal(flat == 0, graded == 0)
    assert flat[np.isfinite(flat)].max() == 1 < graded[np.isfinite(graded)].max()
