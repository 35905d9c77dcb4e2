import numpy as np
import pytest
from hypothesis import given, strategies as st

import l2s
from l2s.tasks.tagging.entities import entity_scores, repaired, spans
from tests.samples import SMALL, search_for, tagged
from tests.twins import RandomAgent


def test_an_entity_counts_only_with_its_exact_span_and_type():
    true, ours = ["B-x", "I-x", "O", "B-y", "B-y"], ["B-x", "O", "O", "B-y", "O"]
    assert entity_scores([ours], [true]) == pytest.approx({"f1": 40, "precision": 50, "recall": 100 / 3})


def test_iob1_names_the_same_entities_as_bio():
    assert spans(["I-x", "I-x", "B-x", "I-y", "O", "I-y"]) == {
        (0, 1, "x"),
        (2, 2, "x"),
        (3, 3, "y"),
        (5, 5, "y"),
    }


@given(st.integers(0, 10**6))
def test_only_legal_bio_sequences_can_be_built(seed):
    search = search_for(*tagged(np.random.default_rng(seed), 10))
    for tags in search.space.outputs(search.roll_in(RandomAgent(search.space, seed))):
        assert tags == repaired(tags)


def test_a_tag_seen_only_in_dev_is_an_error_of_the_model(tmp_path):
    train, dev = [("a b", ["X", "Y"])] * 8, [("a b", ["X", "new"])]
    run = l2s.train("tagging", train=train, dev=dev, epochs=1, settings=SMALL, out=tmp_path, quiet=True)
    assert run.dev == {"accuracy": 50}
