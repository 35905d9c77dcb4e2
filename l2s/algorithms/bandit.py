"""Epsilon-greedy LOLS (Chang et al. 2015): the only feedback is the loss of the one output shown."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Gt, Le

from l2s.algorithms.base import Algorithm
from l2s.algorithms.tg import Tg
from l2s.core.arrays import Floats, Ints
from l2s.core.options import Probability, Share
from l2s.core.space import Agent, States, pick
from l2s.search.batch import CostSensitiveBatch
from l2s.search.search import Candidates, Search


@dataclass(frozen=True)
class Bandit(Algorithm, Candidates):
    epsilon: Annotated[float, Gt(0), Le(1)] = 0.5  # the fraction of episodes that explore
    baseline: bool = True  # subtract the expected loss
    beta: Probability = 0.5  # the probability that the reference finishes an episode that explored
    warmup: Share = 0.0  # the fraction of the run that imitation of the reference has first

    default_objective: ClassVar[str] = "expected"
    reference_settings: ClassVar[tuple[str, ...]] = ("beta", "warmup")

    def collect(self, search: Search) -> CostSensitiveBatch:
        greedy = search.roll_in(search.learned)  # never shown, so never scored
        states = greedy.states[search.sampled_steps(greedy, 1)]
        start = search.space.start()
        states = states[search.streams.uniform("explore", start)[states.example, 0] < self.epsilon]
        if not len(states):
            return search.empty_batch()
        actions = search.candidates(states, self, None)
        legal, rows = actions[:, :, 0] >= 0, np.arange(len(states))
        tried = pick(legal, search.streams.uniform("try", states)[:, 0])
        shown = search.roll_in(_Exploring(search, self.beta, states, actions[rows, tried]))
        losses = search.losses(shown)
        if self.baseline:
            losses = losses - _expected(losses, np.diff(greedy.starts))
        costs = np.zeros(legal.shape)
        costs[rows, tried] = legal.sum(axis=1) * losses[states.example]
        return CostSensitiveBatch.from_costs(states, actions, costs)

    def warm_up(self) -> tuple[float, Algorithm] | None:
        return (self.warmup, Tg()) if self.warmup else None


def _expected(losses: Floats, lengths: Ints) -> Floats:
    """Each episode's loss at the others' rate per step. Leaving its own out keeps the costs unbiased."""
    expected: Floats = lengths * (losses.sum() - losses) / np.maximum(lengths.sum() - lengths, 1)
    return expected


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
