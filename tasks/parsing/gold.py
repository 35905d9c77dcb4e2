"""The three references of the LOLS paper."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from l2s.core.arrays import Bools, Floats, Ints
from l2s.core.space import Reference, States
from l2s.tasks.parsing import system
from l2s.tasks.parsing.space import ParseSpace, true_heads
from l2s.tasks.parsing.system import DEPTH, LEFT, SHIFT, WORD
from l2s.tasks.parsing.trees import Tree


class TreeReference(Reference):
    """Whatever its moves, it teaches the true relation of a true arc. No move depends on a relation."""

    def __init__(self, space: ParseSpace, trees: Sequence[Tree], ids: Mapping[str, int]) -> None:
        self.space, self.heads = space, true_heads(trees)
        self.relations = np.array(
            [ids.get(word[1], -1) for tree in trees for word in [(0, ""), *tree]], np.int32
        )
        tags = {tag: number for number, tag in enumerate(space.tags)}
        words = [word for tree in trees for word in [(0, "", ""), *tree]] if tags else []
        self.tags = np.array([*(tags.get(word[2], -1) for word in words), -1], np.int32)

    def teach(self, states: States, actions: Ints) -> Ints:
        child, head = self.space.arcs(states, actions)
        at = self.space.base(states) + child
        labels = np.where((head > 0) & (head == self.heads[at]), self.relations[at], -1)
        if not self.space.tags:
            return labels
        shifted = self.space.base(states) + states.data[:, 0, WORD]
        return np.where(actions[:, 0] == SHIFT, self.tags[shifted], labels)


class Bad(TreeReference):
    """The first legal move. It never reads the tree to choose."""

    def best(self, states: States) -> Ints:
        return self.space.actions(self._moves(states)[:, None])

    def _moves(self, states: States) -> Ints:
        first: Ints = (self.space.legal(states) >= 0).argmax(axis=1)
        return first.astype(np.int32)

    def cost_to_go(self, states: States) -> Floats | None:
        return system.chain_errors(
            states.data, self.space.base(states), self.space.length(states), self.heads
        )


class Suboptimal(Bad):
    """Takes a true arc between the stack's top and the next word, and otherwise the first legal move."""

    def _moves(self, states: States) -> Ints:
        data, base = states.data, self.space.base(states)
        depth, front = data[:, 0, DEPTH], data[:, 0, WORD]
        top = data[np.arange(len(data)), depth, WORD]
        # Where the next word's head is the top, it shifts, which is the first legal move too.
        left = (depth > 0) & (self.heads[base + top] == front)
        moves = super()._moves(states)
        return np.where(left & (moves == SHIFT), np.int32(LEFT), moves)

    def cost_to_go(self, states: States) -> None:
        return None


class Optimal(TreeReference):
    """The dynamic oracle: the legal moves that give up the fewest true arcs.

    It counts arc by arc, which is exact where the parser can build the true tree. On other trees it is a
    greedy guess, and its cost-to-go is found by rolling it out.
    """

    def best(self, states: States) -> Ints:
        legal = self.space.legal(states)
        costs = system.move_costs(states.data, self.space.base(states), self.heads, self._last_child)
        costs[legal < 0] = np.iinfo(np.int32).max
        legal[costs > costs.min(axis=1, keepdims=True)] = -1
        return self.space.actions(legal)

    def cost_to_go(self, states: States) -> Floats:
        base, lengths = self.space.base(states), self.space.length(states)
        lost = system.out_of_reach(states.data, base, lengths, self.heads)
        rest = ~self._buildable.take(states.example)
        lost[rest] = system.oracle_errors(
            states.data[rest], base[rest], lengths[rest], self.heads, self._last_child
        )
        return lost

    @cached_property
    def _buildable(self) -> Bools:
        return system.buildable(self.heads, self.space.bases)

    @cached_property
    def _last_child(self) -> Ints:
        bases = np.repeat(self.space.bases[:-1], self.space.lengths + 1)
        (words,) = (self.heads > 0).nonzero()
        last = np.zeros(len(self.heads), np.int32)
        np.maximum.at(last, bases[words] + self.heads[words], words - bases[words])
        return last


REFERENCES = {"optimal": Optimal, "suboptimal": Suboptimal, "bad": Bad}
