"""References that any task can have: one that errs at a given rate, and a trained policy."""

import copy
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from l2s.core.arrays import Floats, Ints
from l2s.core.scorer import Scorer
from l2s.core.space import Agent, EpisodeRequest, Episodes, ListedSpace, Reference, Space, States, pick
from l2s.search.streams import RandomStreams


@dataclass(frozen=True)
class NoisyReference(Reference):
    """With probability `noise`, it names a random action that the true reference does not.

    Where actions cannot be listed, it names any random legal one.
    """

    space: Space
    true: Reference
    noise: float
    streams: RandomStreams

    def best(self, states: States) -> Ints:
        best = self.true.best(states).copy()
        coins = self.streams.uniform("reference noise", states, 1 + len(self.space.slots))
        rows = (coins[:, 0] < self.noise).nonzero()[0]
        if not len(rows):
            return best
        if isinstance(self.space, ListedSpace):
            legal = self.space.legal(states[rows])
            others = (legal >= 0) & (legal[:, :, None] != best[rows, None, :, 0]).all(axis=2)
            wrong = self.space.actions(legal[np.arange(len(rows)), pick(others, coins[rows, 1])])
            can_err = others.any(axis=1)
            rows, wrong = rows[can_err], wrong[can_err]
        else:
            wrong = self.space.sample(states[rows], coins[rows, 1:])
        best[rows] = -1
        best[rows, 0] = wrong
        return best

    def teach(self, states: States, actions: Ints) -> Ints:
        return self.true.teach(states, actions)


@dataclass(frozen=True)
class PolicyReference(Reference):
    """A trained policy as the teacher. It never sees a target."""

    agent: Agent
    labeller: Scorer

    def best(self, states: States) -> Ints:
        return self.agent.act(states)[:, None]

    def run_episodes(self, states: States, request: EpisodeRequest) -> Episodes | None:
        return self.agent.run_episodes(states, request)

    def teach(self, states: States, actions: Ints) -> Ints:
        own = self.agent.act(states)[:, 0] == actions[:, 0]
        return np.where(own, self.labeller.label(states, actions)[:, 1], -1)


@dataclass
class CountedReference(Reference):
    """Counts the states in which it is asked for an action or for its cost-to-go."""

    reference: Reference
    queries: int = 0

    def best(self, states: States) -> Ints:
        self.queries += len(states)
        return self.reference.best(states)

    def act(self, states: States) -> Ints:
        self.queries += len(states)
        return self.reference.act(states)

    def run_episodes(self, states: States, request: EpisodeRequest) -> Episodes | None:
        episodes = self.reference.run_episodes(states, request)
        self.queries += episodes.decisions if episodes else 0
        return episodes

    def cost_to_go(self, states: States) -> Floats | None:
        costs = self.reference.cost_to_go(states)
        self.queries += 0 if costs is None else int(np.count_nonzero(~np.isnan(costs)))
        return costs

    def teach(self, states: States, actions: Ints) -> Ints:
        return self.reference.teach(states, actions)


def reference_names(named: object, known: Collection[str]) -> list[str]:
    """The task's references that `--reference` names: one, several as in a+b, or none."""
    if not isinstance(named, str):
        return []
    names = [named] if named in known else list(dict.fromkeys(named.split("+")))
    return names if all(name in known for name in names) else []


def narrowed(space: Space, known: tuple[int, ...] | None) -> Space:
    """The space without the actions and labels that were added after a policy was trained."""
    if known is None or known == space.slots or not isinstance(space, ListedSpace):
        return space

    def legal(states: States) -> Ints:
        first = space.legal(states)
        return np.where(first < known[0], first, -1)

    view = copy.copy(space)
    # A space's kernels would not ask `legal`.
    vars(view).update(legal=legal, slots=(space.slots[0], *known[1:]), run_episodes=lambda *_: None)
    return view
