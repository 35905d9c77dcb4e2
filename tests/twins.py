"""Slow, obvious twins of the engine: one state at a time, with no shortcuts."""

import numpy as np

from l2s.core.space import Agent
from l2s.search.mixtures import PerRollout
from l2s.search.streams import RandomStreams


def plain_costs(space, loss, states, actions, agent):
    """The twin of `l2s.search.rollout.cost_to_go`."""
    costs = np.full(actions.shape[:2], np.inf)
    for row, column in zip(*(actions[:, :, 0] >= 0).nonzero(), strict=True):
        state, action = states[row : row + 1], actions[row, column][None]
        one = next(agent.draw(state))[0] if isinstance(agent, PerRollout) else agent
        total = 0.0
        while True:
            total += np.sum(loss.step(state, action))
            state = space.step(state, action)
            if space.final(state)[0]:
                break
            action = one.act(state)
        costs[row, column] = total + np.sum(loss.end(state))
    return costs


def chance_for(space, seed=0):
    return RandomStreams(seed, 0, np.arange(len(space.start())))


class RandomAgent(Agent):
    """Takes random legal actions, fixed by the example and the step."""

    def __init__(self, space, seed=0):
        self.space, self.streams = space, chance_for(space, seed)

    def act(self, states):
        return self.space.sample(states, self.streams.uniform("wander", states, len(self.space.slots)))
