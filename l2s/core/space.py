"""The batched contracts of search: states, spaces, losses and references.

Shapes: N states, C candidate actions of a state, S slots of an action. An action is a row of S
non-negative int32, such as (verb, position, token); in a table of candidates [N, C, S], a first slot of -1
marks padding (an empty place).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from l2s.core.arrays import Array, Bools, Floats, Ints, ranges, starts_of
from l2s.core.errors import UserError

NO_SKIP = (
    "TA leaves actions out of a demonstration, and this task's search space does not say how "
    "(it has no `skip`). Use --algo tg or --algo dagger."
)


@dataclass(frozen=True, slots=True)
class States:
    """N states of one space. They are immutable: copy the arrays before writing to them."""

    example: Ints  # [N] which of the space's inputs
    step: Ints  # [N] how many actions were taken
    data: Array  # [N, ...] the space's own; of one width and type throughout the space

    @staticmethod
    def first(data: Array) -> "States":
        """The start states, given a row of data for each input."""
        return States(np.arange(len(data), dtype=np.int32), np.zeros(len(data), np.int32), data)

    @staticmethod
    def join(parts: Sequence["States"]) -> "States":
        if len(parts) == 1:
            return parts[0]
        return States(
            np.concatenate([part.example for part in parts]),
            np.concatenate([part.step for part in parts]),
            np.concatenate([part.data for part in parts]),
        )

    def after(self, data: Array) -> "States":
        """The states one step later, which hold `data`."""
        return States(self.example, self.step + 1, data)

    def __len__(self) -> int:
        return len(self.example)

    def __getitem__(self, rows: Ints | Bools | slice) -> "States":
        if isinstance(rows, slice):
            return States(self.example[rows], self.step[rows], self.data[rows])
        at = rows.nonzero()[0] if rows.dtype == bool else rows
        return States(self.example.take(at), self.step.take(at), self.data.take(at, axis=0))


@dataclass(frozen=True)
class Paths:
    """P whole trajectories. Path p took `actions[i]` in `states[i]` for starts[p] <= i < starts[p + 1]."""

    states: States  # [N]
    actions: Ints  # [N, S]
    starts: Ints  # [P + 1]
    ends: States  # [P]

    @property
    def path(self) -> Ints:
        """The path that each of the N states lies on."""
        return np.repeat(np.arange(len(self.ends)), np.diff(self.starts))

    def steps(self, paths: Ints) -> Ints:
        """The rows of `states` and `actions` that belong to these paths."""
        return ranges(self.starts[paths], np.diff(self.starts)[paths])

    def take(self, paths: Ints) -> "Paths":
        rows, starts = self.steps(paths), starts_of(np.diff(self.starts)[paths])
        return Paths(self.states[rows], self.actions[rows], starts, self.ends[paths])

    def join(self, others: Sequence["Paths"]) -> "Paths":
        """These paths, and then others of the same space and class."""
        parts = [self, *others]
        states, ends = States.join([own.states for own in parts]), States.join([own.ends for own in parts])
        starts = starts_of(np.concatenate([np.diff(own.starts) for own in parts]))
        return Paths(states, np.concatenate([own.actions for own in parts]), starts, ends)

    def spliced(self, step: int, rest: "Paths") -> "Paths":
        """This single path's first steps, and then a single path that begins where they end."""
        actions = np.concatenate([self.actions[:step], rest.actions])
        return Paths(
            States.join([self.states[:step], rest.states]), actions, starts_of([len(actions)]), rest.ends
        )

    def state(self, row: int) -> States:
        """One of `states`."""
        return next(own[row - rows.start :][:1] for own, rows in self.pieces() if row < rows.stop)

    def pieces(self) -> Iterator[tuple[States, slice]]:
        """All of `states` with their rows, in pieces if they are not stored and would take much memory."""
        if len(self.actions):
            yield self.states, slice(0, len(self.actions))


class Space(ABC):
    """The search spaces of a batch of inputs. It never sees a target.

    Derive from `ListedSpace` or `SlottedSpace`. Its methods are given at least one state, and apart from
    `final`, `key` and `describe`, none that is final.
    """

    slots: tuple[int, ...]
    """How many values each slot of an action can take."""

    step_bound: int = 10_000
    """An episode of more steps than this is reported as one that never ends."""

    may_loop: bool = False
    """Whether a path can return to a key that it has had. Prediction then ends the path there."""

    merges_soon: bool = False
    """Whether roll-outs merge within a few steps. If so, long episodes are rolled out from every step."""

    runs_paths: bool = False
    """Whether `run_episodes` is also asked for greedy roll-ins, which it answers with `paths`."""

    has_chance: bool = False
    """Whether `step` brings random events. Only the path that is really taken may then be stepped from
    `start`: whatever looks ahead must do so from `forked` states, or it would see the future."""

    hides_state: bool = False
    """Whether its states may hold what the policy must not know. Then no decoder may look ahead."""

    @abstractmethod
    def start(self) -> States:
        """The start state of each input, in order."""

    @abstractmethod
    def final(self, states: States) -> Bools:
        """Whether each state ends its episode. Every other state has a legal action."""

    @abstractmethod
    def step(self, states: States, actions: Ints) -> States:
        """The states that legal actions [N, S] lead to."""

    @abstractmethod
    def outputs(self, paths: Paths) -> list[Any]:
        """What each path produced."""

    @abstractmethod
    def sample(self, states: States, chance: Floats) -> Ints:
        """A legal action [N, S] of each state, drawn with the U(0, 1) numbers `chance` [N, S]."""

    def key(self, states: States) -> Ints | None:
        """Rows [N, K]: roll-outs whose keys are equal are merged. None turns merging off.

        A key covers all that legality, any policy's view, the reference and the remaining loss depend
        on. Merging compares only states of one example and step, under one policy.
        """
        return None

    def run_episodes(self, scorer: "Agent", states: States, request: "EpisodeRequest") -> "Episodes | None":
        """Whole episodes from these states under a policy, if the space has a kernel for that policy.

        The result must be that of acting step by step, which is what happens after None.
        """
        return None

    def forked(self, states: States, seeds: Array, samples: int, horizon: int) -> States:
        """So many copies [N * samples] of each state, each with events of its own, drawn with `seeds` [N].

        Their episodes end after `horizon` steps at most. They can be stepped until the next call.
        """
        raise UserError("horizon does not apply: only a SimpleTask's episodes can be cut short.")

    def prolonged(self, forks: States, steps: int) -> States:
        """Forked states that end so many steps later or, if negative, sooner; never past their horizon."""
        raise NotImplementedError

    def reseed(self, seeds: Array) -> None:
        """Under chance, let other events happen in the episodes, given a random seed [E] for each."""
        return

    def skip(self, states: States, skipped: Ints, later: Ints) -> Ints:
        """For TA: what the actions `later` [N, S] become when `skipped` [N, S] is left out before them.

        `states` are the ones in which `skipped` would have been taken.
        """
        raise UserError(NO_SKIP)

    def partly_taken(self, states: States, actions: Ints, chance: Floats) -> States:
        """For TA, in place of `skip`, where one action makes many edits: the states after only some of them.

        They are chosen with the uniform numbers `chance` [N, 1 + S].
        """
        raise UserError(NO_SKIP)

    @property
    def splits_actions(self) -> bool:
        return type(self).partly_taken is not Space.partly_taken

    @property
    def can_skip(self) -> bool:
        return type(self).skip is not Space.skip or self.splits_actions

    @property
    def has_labels(self) -> bool:
        return isinstance(self, ListedSpace) and len(self.slots) > 1

    def describe(self, states: States) -> list[str]:
        """Each state as a line of text, for demonstrations and traces."""
        return [str(row) for row in states.data]

    def name(self, states: States, actions: Ints) -> list[str]:
        """Each action [N, S] as text."""
        return [" ".join(map(str, action)) for action in actions.tolist()]

    def from_names(self, states: States, names: Sequence[Any]) -> Ints:
        """The inverse of `name`, for recorded demonstrations: actions [N, S], or -1 for an unknown name."""
        raise UserError("This task's search space cannot read recorded actions (it has no `from_names`).")

    def annotations(self, paths: Paths, probabilities: Floats) -> list[dict[str, Any]]:
        """Further JSON fields of each path's prediction, given the probability [N] of each of its actions."""
        return [{} for _ in range(len(paths.ends))]


class ListedSpace(Space):
    """A space that can list a state's actions.

    Search decides the first slot. An optional second slot is a label, such as a dependency arc's relation.
    It changes neither the next state nor the loss, and is taught by `Reference.teach` with no roll-outs.
    """

    @abstractmethod
    def legal(self, states: States) -> Ints:
        """The first slots [N, C] of the legal actions, padded with -1.

        Column c holds c if action c is legal, and else -1 (but see `Featured.action_codes`).
        """

    def bias(self, states: States) -> Floats | None:
        """Amounts [N, C] or [C] that policies add to the scores of `legal` when they choose."""
        return None

    def feature_table(self, states: States, legal: Ints) -> Floats | None:
        """The features [A, F] of all the legal actions [N, C], row by row, if they are unnamed numbers."""
        return None

    def takes_label(self, first: Ints) -> Bools:
        """Which of the first slots [N] need a label. The others keep -1."""
        return np.ones(len(first), bool)

    def actions(self, first: Ints) -> Ints:
        """Whole actions [..., S] with these first slots and no label."""
        if len(self.slots) == 1:
            return first[..., None]
        return np.stack([first, np.full_like(first, -1)], axis=-1)

    def sample(self, states: States, chance: Floats) -> Ints:
        legal = self.legal(states)
        return self.actions(legal[np.arange(len(states)), pick(legal >= 0, chance[:, 0])])

    def from_names(self, states: States, names: Sequence[Any]) -> Ints:
        legal, labels = self.legal(states), self.slots[1] if self.has_labels else 1
        rows, columns, label = (legal >= 0)[:, :, None].repeat(labels, axis=2).nonzero()
        actions = np.stack([legal[rows, columns], label], axis=1)[:, : len(self.slots)]
        same = (
            np.array(self.name(states[rows], actions), object)
            == np.array(list(map(str, names)), object)[rows]
        )
        found = np.full((len(states), len(self.slots)), -1, np.int32)
        found[rows[same]] = actions[same]
        found[np.bincount(rows[same], minlength=len(states)) > 1, 1:] = -1  # a name that needs no label
        return found


class SlottedSpace(Space):
    """A space with too many actions to list. Slots are chosen one after another, under masks."""

    @abstractmethod
    def mask(self, states: States, earlier: Ints) -> Bools:
        """The values [N, slots[s]] that slot s may take after the slots `earlier` [N, s].

        Every value that it allows leads on to at least one legal action.
        """

    def sample(self, states: States, chance: Floats) -> Ints:
        actions = np.zeros((len(states), len(self.slots)), np.int32)
        for slot in range(len(self.slots)):
            actions[:, slot] = pick(self.mask(states, actions[:, :slot]), chance[:, slot])
        return actions


def is_legal(space: Space, states: States, actions: Ints) -> Bools:
    """Whether each action [N, S] may be taken in its state."""
    if isinstance(space, ListedSpace):
        return np.asarray((space.legal(states) == actions[:, :1]).any(axis=1) & (actions[:, 0] >= 0))
    assert isinstance(space, SlottedSpace)
    legal: Any = ((actions >= 0) & (actions < space.slots)).all(axis=1)
    for slot in range(len(space.slots)):
        if len(rows := legal.nonzero()[0]):
            legal[rows] = space.mask(states[rows], actions[rows, :slot])[
                np.arange(len(rows)), actions[rows, slot]
            ]
    return np.asarray(legal)


def pick(allowed: Bools, chance: Floats) -> Ints:
    """An allowed column of each row [N, C], drawn uniformly with the U(0, 1) numbers `chance` [N]."""
    seen = allowed.cumsum(axis=1)
    column: Ints = (seen > chance[:, None] * seen[:, -1:]).argmax(axis=1)
    return column


class Loss:
    """The loss of a batch of examples: the sum of `step` along a path, plus `end`."""

    def step(self, states: States, actions: Ints) -> Floats | float:
        """The immediate loss of the actions [N, S]: [N], or one number for all."""
        return 0.0

    def end(self, states: States) -> Floats | float:
        """What is lost on ending in these final states: [N], or one number for all."""
        return 0.0


@dataclass(frozen=True)
class Biases:
    """Amounts that are added to a policy's tempered scores when it samples N episodes."""

    values: Floats  # [B], a power of 2. Action a at step t has the one at (a + stride * t) % B.
    stride: int
    gradients: Floats  # [N, B] to which the gradient of each episode's log-probability is added


@dataclass(frozen=True)
class EpisodeRequest:
    """What is wanted of N whole episodes: their losses if `loss` is given, and otherwise their actions."""

    loss: Loss | None = None
    merge: bool = False  # whether episodes that meet may be finished only once; only with `loss`
    seeds: Array | None = None  # [N] from `RandomStreams.seeds`, if the policy samples; None is greedy
    temperature: Floats | float = 0.0  # of those samples, for each episode or for all
    biases: Biases | None = None  # of those samples


@dataclass(frozen=True)
class Episodes:
    """The answer to an `EpisodeRequest`: `losses`, or else the other three arrays."""

    decisions: int  # how often the agent chose an action
    losses: Floats | None = None  # [N] still to come in each state
    ends: States | None = None  # [N]
    actions: Ints | None = None  # [T, S] episode by episode
    log_probs: Floats | None = None  # [T]
    paths: Paths | None = None  # in their place, from a space that `runs_paths`


class Agent(ABC):
    """Anything that can choose actions: a reference, a policy, or a mixture of them."""

    @abstractmethod
    def act(self, states: States) -> Ints:
        """A legal action [N, S] for each state."""

    def run_episodes(self, states: States, request: EpisodeRequest) -> Episodes | None:
        """Whole episodes from these states in one kernel, or None if it can only `act` step by step.

        A policy passes the request on to `Space.run_episodes`.
        """
        return None


class Reference(Agent):
    """The reference policy (the expert) of a batch. It may see the targets, and may be poor."""

    @abstractmethod
    def best(self, states: States) -> Ints:
        """Every action [N, C, S] that it finds best, in its order of preference, from any state."""

    def act(self, states: States) -> Ints:
        best = self.best(states)
        first: Ints = best[np.arange(len(states)), (best[:, :, 0] >= 0).argmax(axis=1)]
        return first

    def cost_to_go(self, states: States) -> Floats | None:
        """The exact loss [N] still to come if it finishes the episode, or NaN where it has no closed form.

        The states may be final.
        """
        return None

    def teach(self, states: States, actions: Ints) -> Ints:
        """The right label [N] for each action [N, S] of a space with labels, or -1 if it has none."""
        return np.full(len(states), -1, np.int32)
