"""Learning from bandit feedback: the only signal is the loss of the one output that is shown.

Actions are sampled from the policy (Boltzmann exploration), and their costs are doubly robust estimates,
as in Sharaf and Daumé (2017) but with one loss for the whole episode.
"""

import copy
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Gt, Le

from l2s.algorithms.base import Algorithm, Schedule
from l2s.algorithms.epsilon_greedy import leave_one_out, one_deviation
from l2s.algorithms.tg import Tg
from l2s.core.arrays import Floats, Ints
from l2s.core.options import Positive, Probability, Share
from l2s.core.space import Paths, States
from l2s.objectives.base import Objective
from l2s.policies.base import Policy
from l2s.search.batch import CostSensitiveBatch
from l2s.search.rollin import follow
from l2s.search.search import Candidates, Search

_TINY = 1e-9


@dataclass(frozen=True)
class Bandit(Algorithm, Candidates):
    epsilon: Annotated[float, Gt(0), Le(1)] = 1.0  # the fraction of episodes that explore
    baseline: bool = True  # subtract the loss that is to be expected
    beta: Probability = 0.5  # the probability that the reference finishes an episode that explored
    warmup: Share = 0.0  # the fraction of the run spent pre-training with TG
    exploration: Literal["softmax", "uniform"] = "softmax"  # at every step, or uniform at one as in LOLS
    lr_scale: Positive = 0.5  # multiplies the policy's learning rate, since the costs are noisy

    default_objective: ClassVar[str] = "expected"
    reference_settings: ClassVar[tuple[str, ...]] = ("beta", "warmup")

    def collect(self, search: Search) -> CostSensitiveBatch:
        if self.baseline and search._centred and len(search.streams.ids) == 1:
            return search.empty_batch()  # one loss, with no other to compare it with
        if self.exploration == "uniform":
            return one_deviation(search, self, self.epsilon, self.beta, self.baseline)
        greedy = search.roll_in(search.learned)  # never shown, so never scored
        shown, horizon = self._explore(search, greedy)
        losses, count = search.losses(shown), len(horizon)
        explored = shown.states.step < horizon[shown.states.example]
        if not len(states := shown.states[explored]):
            return search.empty_batch()
        actions, p = self._distribution(search, states, shown.actions[explored])
        taken = (actions == shown.actions[explored, None]).all(axis=2)

        # The loss is modelled as a baseline plus slope * (1 - p) for each action. Neither the baseline's
        # features nor the centred sum below has a mean that depends on the action whose cost is estimated.
        doubt = np.bincount(
            greedy.path, -np.expm1(search.scorer.log_prob(greedy.states, greedy.actions)), count
        )
        centred = np.bincount(states.example, (p * p).sum(axis=1) - p[taken], count)
        features = [np.ones(count), greedy.ends.step, np.minimum(horizon, greedy.ends.step), doubt, centred]
        residuals, slope = (
            leave_one_out(np.stack(features, axis=1), losses) if self.baseline else (losses, 0.0)
        )
        costs = slope * (1 - p) + taken * residuals[states.example, None] / p.clip(_TINY)

        # Any unit of loss trains alike. An episode of many doubtful steps says less about each of them.
        spread = (count > 1 and np.sqrt(np.mean(residuals**2))) or 1.0
        return CostSensitiveBatch.from_costs(
            states, actions, costs / spread / (0.5 + doubt[states.example, None])
        )

    def _explore(self, search: Search, greedy: Paths) -> tuple[Paths, Floats]:
        """The episodes to show, and the step [P] until which each sampled its actions."""
        space, start = search.space, search.space.start()
        explores, by_reference, place = (search.streams.uniform("explore", start, 3)).T
        explores, by_reference = (
            explores < self.epsilon,
            (explores < self.epsilon) & (by_reference < self.beta),
        )
        horizon = np.where(
            by_reference, 1 + np.floor(place * greedy.ends.step), np.where(explores, np.inf, 0)
        )

        def sampled(states: States) -> Ints:
            return search.scorer.sample(states, search.streams.uniform("try", states, len(space.slots)), 1.0)[
                0
            ]

        def choose(states: States, paths: Ints) -> Ints:
            actions = np.empty((len(states), len(space.slots)), np.int32)
            who = np.where(states.step < horizon[paths], 0, 1 + by_reference[paths])
            for number in np.unique(who):
                act = sampled if number == 0 else (search.learned if number == 1 else search.reference).act
                actions[who == number] = act(states[who == number])
            return actions

        return follow(space, choose, start), horizon

    def _distribution(self, search: Search, states: States, taken: Ints) -> tuple[Ints, Floats]:
        """Candidates [N, C, S] with the taken actions among them, and their probabilities [N, C]."""
        if self.takes_all(search.space):
            actions, log_p = search.scorer.top(states, search.space.slots[0])
        else:
            actions = search.candidates(states, self, taken[:, None])
            log_p, (rows, columns) = np.full(actions.shape[:2], -np.inf), (actions[:, :, 0] >= 0).nonzero()
            log_p[rows, columns] = search.scorer.log_prob(states[rows], actions[rows, columns])
        odds = np.exp(log_p - log_p.max(axis=1, keepdims=True))
        return actions, odds / odds.sum(axis=1, keepdims=True)

    def schedule(self, policy: Policy, objective: Objective) -> Schedule:
        if hasattr(policy.options, "lr"):
            policy = copy.copy(policy)
            policy.options = replace(policy.options, lr=self.lr_scale * policy.options.lr)
        return _Cautious(policy, objective)

    def _scales_costs(self) -> bool:
        return self.exploration == "softmax"

    def warm_up(self) -> tuple[float, Algorithm] | None:
        return (self.warmup, Tg()) if self.warmup else None


class _Cautious(Schedule):
    keeps_start = True
