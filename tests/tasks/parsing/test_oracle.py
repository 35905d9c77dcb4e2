from functools import cache
from itertools import combinations

import numpy as np
from hypothesis import given, strategies as st

from l2s.search.rollout import RollOutShortcuts, cost_to_go
from l2s.tasks.parsing.system import buildable
from l2s.tasks.parsing.trees import attachment_scores, find_fault
from tests.samples import parsed, random_heads, search_for
from tests.twins import RandomAgent

seeds = st.integers(0, 10**6)


def successors(stack, front, length):
    """The arc-hybrid system, written plainly: move -> (stack, front, arc)."""
    moves = {}
    if front <= length:
        moves[0] = ((*stack, front), front + 1, None)
    if len(stack) > 2 or (len(stack) == 2 and front > length):
        moves[1] = (stack[:-1], front, (stack[-1], stack[-2]))
    if len(stack) > 1 and front <= length:
        moves[2] = (stack[:-1], front, (stack[-1], front))
    return moves


def brute_force(heads):
    @cache
    def costs(stack, front):
        return {
            move: (arc is not None and heads[arc[0] - 1] != arc[1]) + min(costs(*after).values(), default=0)
            for move, (*after, arc) in successors(stack, front, len(heads)).items()
        }

    return costs


@given(seeds)
def test_the_dynamic_oracle_s_costs_equal_brute_force_from_random_states(seed):
    task, examples = parsed(np.random.default_rng(seed), 4, longest=8)
    search = search_for(task, examples)
    space, paths = search.space, search.roll_in(RandomAgent(search.space, seed))
    actions, best = space.actions(space.legal(paths.states)), search.reference.best(paths.states)[:, :, 0]
    ours = cost_to_go(space, search.loss, paths.states, actions, search.reference, RollOutShortcuts())
    for number, (_, tree) in enumerate(examples):
        costs, stack, front = brute_force([head for head, _ in tree]), (0,), 1
        for row in range(paths.starts[number], paths.starts[number + 1]):
            true = costs(stack, front)
            assert ours[row].tolist() == [true.get(move, np.inf) for move in range(3)]
            assert best[row][best[row] >= 0].tolist() == [
                move for move in true if true[move] == min(true.values())
            ]
            stack, front, _ = successors(stack, front, len(tree))[paths.actions[row, 0]]


@given(seeds)
def test_any_legal_moves_build_one_tree_with_one_root_whose_wrong_heads_are_the_loss(seed):
    task, examples = parsed(np.random.default_rng(seed), 4, longest=12, projective=False)
    search = search_for(task, examples)
    paths = search.roll_in(RandomAgent(search.space, seed))
    for output, (_, tree), loss in zip(
        search.space.outputs(paths), examples, search.losses(paths), strict=True
    ):
        heads = [head for head, _ in output]
        assert find_fault(heads) is None
        assert is_buildable(heads)
        assert [relation == "root" for _, relation in output] == [head == 0 for head in heads]
        assert loss == sum(ours != true for ours, (true, _) in zip(heads, tree, strict=True))


@given(seeds, st.integers(1, 7))
def test_a_tree_is_buildable_when_no_arcs_cross(seed, words):
    heads = random_heads(np.random.default_rng(seed), words, projective=False)
    spans = sorted(sorted(arc) for arc in enumerate(heads, 1))
    assert is_buildable(heads) == (not any(a < c < b < d for (a, b), (c, d) in combinations(spans, 2)))


@given(seeds)
def test_the_poor_references_are_those_of_the_paper(seed):
    task, examples = parsed(np.random.default_rng(seed), 1, longest=8)
    heads = [None, *(head for head, _ in examples[0].target), None]
    bad, suboptimal = (search_for(task, examples, name) for name in ("bad", "suboptimal"))
    paths, stack, front = bad.roll_in(RandomAgent(bad.space, seed)), (0,), 1
    moves = zip(
        bad.reference.act(paths.states), suboptimal.reference.act(paths.states), paths.actions, strict=True
    )
    for (first, _), (hinted, _), (taken, _) in moves:
        legal = successors(stack, front, len(heads) - 2)
        assert first == min(legal)
        if len(stack) == 1 or heads[front] == stack[-1]:
            assert hinted == 0
        else:
            assert hinted == (2 if heads[stack[-1]] == front else min(legal))
        stack, front, _ = legal[taken]


def test_scores_count_every_word_and_ignore_subtypes():
    true = [(2, "nmod:poss"), (0, "root"), (2, "obj"), (2, "punct")]
    ours = [(2, "nmod"), (0, "root"), (2, "iobj"), (3, "punct")]
    assert attachment_scores([ours], [true]) == {"uas": 75, "las": 50}


def is_buildable(heads):
    return bool(buildable(np.array([-1, *heads, -1], np.int32), np.array([0, len(heads) + 1]))[0])


def test_a_tree_with_two_roots_cannot_be_built():
    assert [is_buildable(heads) for heads in ([0, 0], [0, 1], [2, 0, 0], [0, 3, 0])] == [
        False,
        True,
        False,
        False,
    ]
