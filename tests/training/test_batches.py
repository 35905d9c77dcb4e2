import numpy as np
import pytest

from l2s.config.setup import Training
from l2s.training.batches import epoch_batches

SIZES = np.random.default_rng(0).integers(1, 40, 3000)


def batches(sizes=SIZES, **settings):
    return epoch_batches(sizes, Training(**settings), np.random.default_rng(1))


@pytest.mark.parametrize("tokens", [None, 1, 200, 10**9])
@pytest.mark.parametrize("sizes", [SIZES, SIZES[:1], SIZES[:50] * 0, SIZES[:70] ** 3])
def test_an_epoch_has_each_example_once_and_no_empty_chunk(sizes, tokens):
    chunks = [chunk for batch in batches(sizes, batch=12, chunk=4, tokens=tokens) for chunk in batch]
    assert sorted(np.concatenate(chunks)) == list(range(len(sizes))) and min(map(len, chunks)) > 0


@pytest.mark.parametrize("count", [1, 3])
def test_with_tokens_a_chunk_has_about_so_many_in_examples_of_like_size(count):
    found = batches(batch=32 * count, chunk=32, tokens=300)
    assert {len(batch) for batch in found} == {count}
    totals = np.array([SIZES[chunk].sum() for batch in found for chunk in batch])
    assert abs(totals.mean() - 300) < 5 and abs(totals - 300).max() < 45
    assert np.median([np.ptp(SIZES[np.concatenate(batch)]) for batch in found]) <= 2


def test_a_few_long_examples_do_not_unbalance_the_chunks():
    sizes = np.array([1] * 4 + [10, 10, 10, 30])
    ((first, second),) = batches(sizes, batch=8, chunk=4)
    assert (sizes[first].sum(), sizes[second].sum()) == (33, 31)
