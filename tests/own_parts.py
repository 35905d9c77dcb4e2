"""A part of each kind, as a user would write them in one file."""

from dataclasses import dataclass

import numpy as np
import torch

import l2s
from l2s.decoding import Beam


@dataclass(frozen=True)
class ImitateOwnStates(l2s.Algorithm):
    share: float = 0.5  # of the reference in the roll-in

    def collect(self, search):
        return search.imitated(search.roll_in(search.mixed("mixture", self.share, "roll-in")).states)


@dataclass(frozen=True)
class Hinge(l2s.Objective):
    margin: float = 1.0

    def values(self, scores, regrets, normalised):
        best = scores.masked_fill(regrets > 0, -torch.inf).amax(dim=1, keepdim=True)
        return ((scores + self.margin - best).relu() * ((regrets > 0) & regrets.isfinite())).sum(dim=1)


class _Window(torch.nn.Conv1d):
    def forward(self, vectors, lengths, words):
        assert [len(row) for row in words] == lengths.tolist()
        real = torch.arange(vectors.shape[1]) < lengths[:, None]
        return super().forward((vectors * real[:, :, None]).mT).mT.tanh()


@dataclass(frozen=True)
class Convolution(l2s.Encoder):
    reach: int = 1

    def build(self, inputs, width, layers, dropout):
        return _Window(inputs, width, 2 * self.reach + 1, padding=self.reach)


class _TableScorer(l2s.ListScorer):
    def __init__(self, space, policy):
        self.space, self.policy = space, policy

    def scores(self, states, legal):
        table = self.policy.network(self.policy.words(self.space, states)).detach().numpy()
        return np.where(legal >= 0, table[:, : legal.shape[1]], -np.inf)


class WordTable(l2s.NetworkPolicy):
    """A score for each hashed word and action."""

    space_type = l2s.Positioned

    def build(self):
        return torch.nn.Embedding(512, 32, _weight=torch.zeros(512, 32))

    def words(self, space, states):
        places = zip(states.example, space.positions(states)[:, 0], strict=True)
        tokens = space.tokens()
        return torch.tensor([l2s.stable_hash(tokens[row][0][at]) % 512 for row, at in places])

    def bind(self, space):
        return _TableScorer(space, self)

    def prepare(self, space, batch):
        return self.words(space, batch.states), torch.tensor(batch.regrets)

    def minibatches(self, prepared, rng):
        return prepared

    def objective(self, minibatch, objective):
        words, regrets = minibatch
        return objective(self.network(words)[:, : regrets.shape[1]], regrets).mean()


@dataclass(frozen=True)
class SecondBest(l2s.Decoder):
    width: int = 2

    def decode(self, space, scorer, only_best):
        paths, log_probs = Beam(self.width).decode(space, scorer, False)
        order = np.lexsort([-np.bincount(paths.path, log_probs), paths.ends.example])
        return paths.take(order[np.unique(paths.ends.example[order], return_index=True)[1] + 1]), None
