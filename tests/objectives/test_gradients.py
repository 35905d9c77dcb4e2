import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from l2s.objectives import ExpectedRegret, Kl, Likelihood, Regression, SoftExpectedRegret
from l2s.objectives.gradients import compiled, gradients

OBJECTIVES = [
    *(
        Likelihood(),
        Likelihood(weighted=True),
        Kl(0.7),
        Kl(0.7, weighted=True),
        ExpectedRegret(),
        Regression(),
    ),
    *(SoftExpectedRegret(0.4), SoftExpectedRegret(0, 0.3), SoftExpectedRegret(0.4, 0.3)),
]


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@given(st.integers(0, 10**6))
def test_the_compiled_gradient_is_that_of_the_torch_objective(objective, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(scale=rng.choice([3, 100]), size=(2, 6)).astype(np.float32)
    regrets = np.float32([rng.permutation([0, 2, *rng.choice([0, 0.5, 3, np.inf], 4)]) for _ in scores])
    assert compiled(objective)
    value, slopes = gradients(objective, scores, regrets)
    leaf = torch.tensor(scores, requires_grad=True)
    twin = objective(leaf, torch.tensor(regrets)).sum()
    twin.backward()
    assert value == pytest.approx(twin.item(), abs=1e-4, rel=1e-4)
    np.testing.assert_allclose(slopes, leaf.grad, atol=1e-4, rtol=1e-5)
