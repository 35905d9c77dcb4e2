"""The four objectives, for torch policies. The linear policy's kernels hold their gradients."""

import torch
from torch import Tensor

from l2s.policies.base import Objective


def objective_values(objective: Objective, scores: Tensor, regrets: Tensor, normalised: bool) -> Tensor:
    """The objective [N] of each state, from its candidates' scores and regrets [N, C].

    `normalised` says that the scores are log-probabilities over all legal actions, of which the
    candidates are only some. Otherwise the softmax is taken over the candidates.
    """
    empty = regrets.isinf()
    finite = regrets.masked_fill(empty, 0)
    scores = scores.masked_fill(empty, -torch.inf)
    if objective.objective == "expected":
        return (scores.softmax(dim=1) * finite).sum(dim=1)
    if objective.objective == "regression":
        return 0.5 * (scores.masked_fill(empty, 0) + finite).square().sum(dim=1)
    log_p = scores if normalised else scores.log_softmax(dim=1)
    if objective.objective == "likelihood":
        values = -log_p.masked_fill(regrets > 0, -torch.inf).logsumexp(dim=1)
    else:
        goal = (-regrets / objective.temperature).softmax(dim=1)
        values = (torch.xlogy(goal, goal) - goal * log_p.masked_fill(empty, 0)).sum(dim=1)
    return values * finite.amax(dim=1) if objective.weighted else values
