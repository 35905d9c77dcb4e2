"""The kernels that roll out the linear tagger and parser find the losses that acting step by step does."""

from dataclasses import asdict

import numpy as np
import pytest

from l2s.core.space import EpisodeRequest
from l2s.policies.linear import LinearScorer
from l2s.search.references import narrowed
from l2s.search.rollin import follow, walk
from l2s.search.rollout import RollOutShortcuts, loss_to_come
from l2s.tasks.parsing import Parsing
from l2s.tasks.tagging import Tagging
from tests.samples import parsed, search_for, tagged
from tests.twins import RandomAgent

MANY = tuple(f"t{number}" for number in range(19))
CASES = {
    "entities": (Tagging, lambda rng: tagged(rng, 12, 30)),
    "many tags": (Tagging, lambda rng: tagged(rng, 12, 30, MANY)),
    "trees": (Parsing, lambda rng: parsed(rng, 12, 30, projective=False)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_a_kernel_loses_what_the_policy_loses_step_by_step(case, seed):
    kind, sample = CASES[case]
    search = search_for(kind(), sample(np.random.default_rng(seed))[1], seed=seed)
    walks = [search.roll_in(RandomAgent(search.space, own)) for own in range(3)]
    states = type(walks[0].states).join([part for walk in walks for part in (walk.states, walk.ends)])
    slow = loss_to_come(search.space, search.loss, states, search.learned, RollOutShortcuts(merge=False))
    quick = search.learned.run_episodes(states, EpisodeRequest(search.loss, merge=True))
    assert quick.losses.tolist() == slow.tolist() and slow.any() and quick.decisions > 0
    sampled = EpisodeRequest(search.loss, merge=True, seeds=np.zeros(len(states), np.uint64), temperature=1)
    assert search.learned.run_episodes(states, sampled) is None


@pytest.mark.parametrize("case", ["entities", "many tags"])
def test_the_tagger_s_kernel_rolls_in_as_the_policy_does_step_by_step(case):
    search = search_for(Tagging(), CASES[case][1](np.random.default_rng(0))[1])
    space, policy = search.space, search.learned
    quick = policy.run_episodes(space.start(), EpisodeRequest()).paths
    slow = follow(space, lambda states, _: policy.act(states), space.start())
    np.testing.assert_equal(asdict(quick), asdict(slow))
    assert len(np.unique(slow.actions)) > 2
    assert policy.run_episodes(space.start()[1:], EpisodeRequest()) is None


def test_a_teacher_keeps_to_the_tags_that_it_knows():
    search = search_for(Tagging(), CASES["many tags"][1](np.random.default_rng(0))[1])
    space, start = search.space, search.space.start()
    teacher = LinearScorer(narrowed(space, (2,)), search.learned.table)
    assert walk(space, teacher, start).actions.max() == 1
    merged, slow = (
        loss_to_come(space, search.loss, start, teacher, RollOutShortcuts(merge)) for merge in (True, False)
    )
    assert merged.tolist() == slow.tolist()


def test_an_empty_sentence_has_no_tags():
    task = Tagging()._having(fitted={"tags": ["a", "b"], "bio": False})
    space = task.make_space(task.encode([task.accept([])]))
    assert space.outputs(walk(space, LinearScorer(space, np.zeros(256, np.float32)), space.start())) == [[]]
