import numpy as np
from hypothesis import given, strategies as st

from l2s.policies.predictor import _batches


@given(st.lists(st.sampled_from([0, 1, 30, 500, 2000, 20_000]), max_size=200))
def test_every_input_is_in_one_batch_and_long_ones_are_in_small_batches(sizes):
    sizes = np.array(sizes, np.int64)
    batches = list(_batches(sizes))
    assert sorted(row for rows in batches for row in rows) == list(range(len(sizes)))
    assert all(len(rows) == 1 or len(rows) * sizes[rows].max() ** 2 <= 1 << 24 for rows in batches)


def test_short_inputs_share_large_batches():
    assert [len(rows) for rows in _batches(np.full(2500, 10))] == [2048, 452]
