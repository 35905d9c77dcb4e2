import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from rapidfuzz.distance import Indel, Levenshtein

from l2s.tasks.text_edit.games.scripts import script

rows = st.lists(st.integers(3, 5), max_size=8)


def script_of(source, target, replaces=True):
    return script(np.array(source, np.int32), np.array(target, np.int32), replaces).tolist()


@pytest.mark.parametrize(("replaces", "metric"), [(True, Levenshtein), (False, Indel)])
@settings(max_examples=150)
@given(source=rows, target=rows)
def test_a_script_is_shortest_and_replays_to_the_target(replaces, metric, source, target):
    edits, text = script_of(source, target, replaces), list(source)
    for left, right, token in reversed(edits):
        text[left:right] = [token] * (token >= 0)
        assert replaces or left == right or token < 0
    assert text == target
    assert len(edits) == metric.distance(source, target)


def test_ties_are_broken_as_in_the_paper():
    assert script_of([3, 4], [4, 3]) == [[0, 1, 4], [1, 2, 3]]  # diagonally first
    assert script_of([3, 4], [4, 3], replaces=False) == [[0, 1, -1], [2, 2, 3]]  # then by inserting
    assert script_of([3, 3], [3]) == [[1, 2, -1]]  # the smallest neighbour, even beside a match
