"""Epsilon-greedy LOLS (Chang et al. 2015): an episode that explores tries one random action at one step."""

import numpy as np

from l2s.core.arrays import Floats, Ints
from l2s.core.space import Agent, States, pick
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import Candidates, Search


def one_deviation(
    search: Search, wanted: Candidates, epsilon: float, beta: float, baseline: bool
) -> CostSensitiveBatch:
    """The tried action costs the loss times the number of candidates, and the others cost nothing."""
    greedy = search.roll_in(search.learned)  # never shown, so never scored
    states = greedy.states[search.sampled_steps(greedy, 1)]
    start = search.space.start()
    states = states[search.streams.uniform("explore", start)[states.example, 0] < epsilon]
    if not len(states):
        return search.empty_batch()
    actions = search.candidates(states, wanted, None)
    legal, rows = actions[:, :, 0] >= 0, np.arange(len(states))
    tried = pick(legal, search.streams.uniform("try", states)[:, 0])
    losses = search.losses(search.roll_in(_Exploring(search, beta, states, actions[rows, tried])))
    lengths = np.diff(greedy.starts)
    if baseline and search._centred:
        losses = leave_one_out(np.stack([np.ones(len(lengths)), lengths], axis=1), losses)[0]
    elif baseline:
        losses = losses - _expected(losses, lengths)
    costs = np.zeros(legal.shape)
    costs[rows, tried] = legal.sum(axis=1) * losses[states.example]
    return CostSensitiveBatch.from_costs(states, actions, costs)


def _expected(losses: Floats, lengths: Ints) -> Floats:
    """Each episode's loss at the others' rate per step. Leaving its own out keeps the costs unbiased."""
    expected: Floats = lengths * (losses.sum() - losses) / np.maximum(lengths.sum() - lengths, 1)
    return expected


def leave_one_out(features: Floats, losses: Floats) -> tuple[Floats, float]:
    """Each loss's residual under a ridge regression on the other episodes, and the last feature's weight.

    The first feature is the constant 1, which takes up any offset of the losses.
    """
    if len(losses) == 1:
        return losses, 0.0
    losses = losses - losses[0]  # so that equal losses leave exactly nothing
    penalty = np.diag([0.0] + [1.0] * (features.shape[1] - 1))
    solver = np.linalg.solve(features.T @ features + penalty, features.T)
    weights, leverage = solver @ losses, (features * solver.T).sum(axis=1)
    return (losses - features @ weights) / (1 - leverage), float(weights[-1])


class _Exploring(Agent):
    """The learned policy up to an example's deviation, if it has one, and a roll-out from there."""

    def __init__(self, search: Search, beta: float, deviations: States, actions: Ints) -> None:
        self.search, count = search, len(search.streams.ids)
        self.step = np.full(count, np.inf)
        self.action = np.zeros((count, actions.shape[1]), np.int32)
        self.by_reference = np.zeros(count, bool)
        self.step[deviations.example], self.action[deviations.example] = deviations.step, actions
        self.by_reference[deviations.example] = search.streams.uniform("roll-out", deviations)[:, 0] < beta

    def act(self, states: States) -> Ints:
        deviation, actions = self.step[states.example], self.action[states.example]
        by_reference = (states.step > deviation) & self.by_reference[states.example]
        by_policy = (states.step != deviation) & ~by_reference
        for agent, rows in ((self.search.reference, by_reference), (self.search.learned, by_policy)):
            if rows.any():
                actions[rows] = agent.act(states[rows])
        return actions
