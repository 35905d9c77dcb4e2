"""Recorded demonstrations in place of a reference policy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from l2s.core.arrays import Bools, Ints
from l2s.core.errors import UserError
from l2s.core.space import Paths, Reference, Space, States, is_legal
from l2s.search.rollin import follow


class Recording(NamedTuple):
    actions: Sequence[Any]  # as `Space.from_names` takes them
    origin: str  # where it came from, for messages


class Recorded(Reference):
    """Knows the action only in the states of each example's own demonstration."""

    def __init__(self, space: Space, recordings: Sequence[Recording]) -> None:
        self.space, lengths = space, np.array([len(recording.actions) for recording in recordings])

        def recorded(states: States, paths: Ints) -> Ints:
            step = int(states.step[0])
            for path in paths[lengths[paths] <= step]:
                raise UserError(
                    f"{recordings[path].origin}: the episode is not over after its {step} actions."
                )
            names = [recordings[path].actions[step] for path in paths]
            actions = space.from_names(states, names)
            for row in (~is_legal(space, states, actions)).nonzero()[0]:
                raise UserError(
                    f"{recordings[paths[row]].origin}: action {step + 1}, {names[row]!r:.80}, is not legal "
                    f"in the state {space.describe(states[row : row + 1])[0]:.200}"
                )
            return actions

        self.paths = follow(space, recorded, space.start())
        for path in np.flatnonzero(self.paths.ends.step < lengths).tolist():
            raise UserError(f"{recordings[path].origin}: the episode is over before its last action.")

    def best(self, states: States) -> Ints:
        return np.asarray(self.paths.actions[self.paths.starts[states.example] + states.step, None])

    def teach(self, states: States, actions: Ints) -> Ints:
        own = self.act(states)
        return np.where(own[:, 0] == actions[:, 0], own[:, 1], -1)

    def completed(self, shifted: States, taken: Bools) -> Paths:
        """The demonstrations, and from each shifted state the actions that it lacks, in their order.

        A path is dropped if one of those has become illegal, or if it ends elsewhere than its demonstration.
        """
        space, count = self.space, len(self.paths.ends)
        start, lengths = States.join([space.start(), shifted]), self.paths.ends.step
        taken = np.pad(taken, ((count, 0), (0, lengths.max() + 1 - taken.shape[1])))
        order, failed = taken.argsort(axis=1, kind="stable"), np.zeros(len(start), bool)

        def lacking(states: States, paths: Ints) -> Ints:
            turn = order[paths, np.minimum(states.step - start.step[paths], order.shape[1] - 1)]
            actions = self.paths.actions.take(self.paths.starts[states.example] + turn, axis=0, mode="clip")
            failed[paths] |= (turn >= lengths[states.example]) | ~is_legal(space, states, actions)
            return np.where(failed[paths, None], space.sample(states, np.zeros(actions.shape)), actions)

        paths = follow(space, lacking, start)
        ends = np.array(space.describe(paths.ends), object)
        return paths.take((~failed & (ends == ends[start.example])).nonzero()[0])
