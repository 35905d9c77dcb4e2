"""The gradients of objectives by the scores, for policies that do without torch.

Those of the built-in objectives are compiled. Any other goes through autograd.
"""

import numpy as np

from l2s.core.arrays import Floats, kernel
from l2s.objectives.base import Objective
from l2s.objectives.entropy import SoftExpectedRegret
from l2s.objectives.standard import ExpectedRegret, Kl, Likelihood, Regression

LIKELIHOOD, KL, EXPECTED, REGRESSION = range(4)
_KINDS = {
    Likelihood: LIKELIHOOD,
    Kl: KL,
    ExpectedRegret: EXPECTED,
    SoftExpectedRegret: EXPECTED,
    Regression: REGRESSION,
}

Compiled = tuple[int, bool, float, float, float]
"""An objective's kind, and its `weighted`, `temperature`, `entropy` and `ranking`."""


def compiled(objective: Objective) -> Compiled | None:
    if type(objective) not in _KINDS:
        return None
    own = vars(objective)
    temperature, entropy, ranking = (
        float(own.get(name, 0)) for name in ("temperature", "entropy", "ranking")
    )
    return _KINDS[type(objective)], bool(own.get("weighted")), temperature, entropy, ranking


def gradients(objective: Objective, scores: Floats, regrets: Floats) -> tuple[float, Floats]:
    """The sum of the objective over N states, and its gradient by their scores [N, C]."""
    if settings := compiled(objective):
        return _of_states(settings, scores, regrets)
    import torch

    leaf = torch.tensor(scores, requires_grad=True)
    value = objective(leaf, torch.tensor(regrets)).sum()
    return value.item(), torch.autograd.grad(value, leaf)[0].numpy()


@kernel
def _of_states(objective: Compiled, scores: Floats, regrets: Floats) -> tuple[float, Floats]:
    total, slopes = 0.0, np.empty_like(scores)
    for row in range(len(scores)):
        total += gradient(objective, scores[row], regrets[row], slopes[row])
    return total, slopes


@kernel
def gradient(objective: Compiled, scores: Floats, regrets: Floats, out: Floats) -> float:
    """Write one state's gradient by its scores [C] into `out`, and return its objective."""
    kind, weighted, temperature, entropy, ranking = objective
    top, top_cheapest, largest, value = -np.inf, -np.inf, 0.0, 0.0
    for c in range(len(scores)):
        out[c] = 0
        if regrets[c] < np.inf:
            top, largest = max(top, scores[c]), max(largest, regrets[c])
            if regrets[c] == 0:
                top_cheapest = max(top_cheapest, scores[c])
            if kind == REGRESSION:
                out[c] = scores[c] + regrets[c]
                value += 0.5 * out[c] ** 2
    if kind == REGRESSION:
        return value
    odds, goal, expected = 0.0, 0.0, 0.0
    for c in range(len(scores)):
        if regrets[c] < np.inf:
            out[c] = np.exp(scores[c] - top)
            odds += out[c]
            expected += out[c] * regrets[c]
            if kind == KL:
                goal += np.exp(-regrets[c] / temperature)
            elif regrets[c] == 0:
                goal += np.exp(scores[c] - top_cheapest)
    if kind == EXPECTED:
        for c in range(len(scores)):
            if regrets[c] < np.inf:
                out[c] *= (regrets[c] - expected / odds) / odds
        if entropy or ranking:
            value = _softened(entropy, ranking, scores, regrets, top + np.log(odds), out)
        return value + expected / odds
    weight, log_odds = largest if weighted else 1.0, top + np.log(odds)
    for c in range(len(scores)):
        wanted = 0.0
        if kind == KL:
            wanted = np.exp(-regrets[c] / temperature) / goal
            value += wanted * (np.log(wanted) - scores[c] + log_odds) if wanted > 0 else 0.0
        elif regrets[c] == 0:
            wanted = np.exp(scores[c] - top_cheapest) / goal
        out[c] = weight * (out[c] / odds - wanted)
    return weight * (value if kind == KL else log_odds - top_cheapest - np.log(goal))


@kernel
def _softened(
    entropy: float, ranking: float, scores: Floats, regrets: Floats, top: float, out: Floats
) -> float:
    """Return `SoftExpectedRegret`'s further terms, and add their gradient. `top` is the logsumexp."""
    mean_log_p, pairs = 0.0, 0.0
    for c in range(len(scores)):
        if regrets[c] < np.inf:
            mean_log_p += np.exp(scores[c] - top) * (scores[c] - top)
    for c in range(len(scores)):
        if regrets[c] < np.inf:
            out[c] += entropy * np.exp(scores[c] - top) * (scores[c] - top - mean_log_p)
            for cheaper in range(len(scores) if ranking else 0):
                if regrets[cheaper] < regrets[c]:
                    weight = ranking * (regrets[c] - regrets[cheaper])
                    lead = np.float64(scores[c] - scores[cheaper])
                    pairs += weight * (max(lead, 0) + np.log1p(np.exp(-abs(lead))))
                    slope = weight / (1 + np.exp(-lead))
                    out[c] += slope
                    out[cheaper] -= slope
    return entropy * mean_log_p + pairs
