"""A few of a task's examples, with every call of a hook checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from l2s.checks.watching import Watch
from l2s.core.arrays import Bools, Floats, Ints
from l2s.core.space import Agent, Paths, Space, States, is_legal
from l2s.core.task import Example
from l2s.plain.adapter import PlainSpace
from l2s.plain.episodes import bare
from l2s.plain.hooks import HookError, SilentFault, values_lines
from l2s.search.mixtures import RandomAgent
from l2s.search.rollin import walk
from l2s.search.search import Search
from l2s.search.streams import stream

_T = TypeVar("_T")
_SHORT = 200  # steps

# The batched methods that have another name in the plain form.
_PLAIN_NAMES = {
    "legal": "actions",
    "final": "actions",
    "Reference.best": "reference",
    "Loss": "loss",
    "Loss.step": "step_loss",
    "Loss.end": "loss",
}


@dataclass(frozen=True)
class FirstActionAgent(Agent):
    """Always takes the first legal action, as an untrained policy does."""

    space: Space

    def act(self, states: States) -> Ints:
        return self.space.sample(states, np.zeros((len(states), len(self.space.slots))))


class Trial:
    def __init__(
        self, examples: Sequence[Example], search: Search, has_reference: bool, watch: Watch | None = None
    ) -> None:
        self.examples, self.search, self.space, self.loss = examples, search, search.space, search.loss
        self.reference = search.reference if has_reference else None
        self.plain, self._watch = isinstance(self.space, PlainSpace), watch
        self.start = self.space.start()

    def shorten(self) -> None:
        """Under chance, where the loss may be asked at any step, try only the start of each episode."""
        if self.space.has_chance:
            seeds = self.search.streams.state_seeds("trial", self.start)
            self.start = self.space.forked(self.start, seeds, 1, _SHORT)

    def replay(self) -> list[str]:
        """As `Watch.replay`, if the hooks are watched."""
        return self._watch.replay() if self._watch else []

    def random_agent(self, number: int) -> Agent:
        return RandomAgent(self.space, self.search.streams, f"wander {number}")

    def some(self, count: int, most: int) -> Ints:
        """Up to `most` of that many rows, in order."""
        return np.sort(stream("check", self.search.streams.seed, count).permutation(count)[:most])

    def fault(
        self, method: str, cause: str, states: States, rows: Sequence[Any] = (0,), silent: bool = True
    ) -> HookError:
        """The error for a method, shown on some states of one example. Training would miss a `silent` one."""
        chosen = states[np.array(rows)]
        input, target = self.examples[chosen.example[0]]
        lines = [f"`{_PLAIN_NAMES.get(method, method) if self.plain else method}` {cause}"]
        lines += values_lines([("input", bare(input))] + [("target", target)] * (target is not None))
        lines += [f"  state = {text:.200}" for text in self.space.describe(chosen)]
        return (SilentFault if silent else HookError)("\n".join(lines))

    def require(self, holds: Bools, method: str, cause: str, states: States, silent: bool = False) -> None:
        if not holds.all():
            raise self.fault(method, cause, states, [int(holds.argmin())], silent)

    def unchanged(self, method: str, call: Callable[..., _T], states: States, *rest: Any) -> _T:
        """The result of a call that must leave its states as they are. Plain hooks have a `Watch` instead."""
        if self.plain:
            return call(states, *rest)
        before = states[np.arange(len(states))]
        result = call(states, *rest)
        same = equal_rows(before.data, states.data) & (before.step == states.step)
        self.require(
            same, method, "wrote into the arrays of its states. Make new ones instead.", before, True
        )
        return result

    def walk(self, agent: Agent, start: States | None = None) -> Paths:
        """The agent's paths, with every step checked."""
        checked: Any = _Checked(self, agent)
        return walk(checked, checked, self.start if start is None else start)

    def remaining(self, paths: Paths) -> tuple[States, Floats]:
        """All states of the paths, the final ones last, and the loss that each has still to come."""
        ends = self._amounts("Loss.end", self.loss.end, paths.ends)
        if not len(paths.states):
            return paths.ends, ends
        steps = self._amounts("Loss.step", self.loss.step, paths.states, paths.actions)
        later = [part[::-1].cumsum()[::-1] for part in np.split(steps, paths.starts[1:-1])]
        to_come = np.concatenate(later) + ends[paths.path]
        return States.join([paths.states, paths.ends]), np.concatenate([to_come, ends])

    def _amounts(self, method: str, call: Callable[..., Any], states: States, *rest: Any) -> Floats:
        amounts: Floats = np.zeros(len(states)) + self.unchanged(method, call, states, *rest)
        self.require(np.isfinite(amounts), method, "is not a finite number.", states)
        return amounts


class _Checked:
    """The space and the agent of a walk."""

    runs_paths = False  # so that every step is checked

    def __init__(self, trial: Trial, agent: Agent) -> None:
        self.trial, self.space, self.agent = trial, trial.space, agent
        self.slots, self.step_bound = self.space.slots, np.inf

    def final(self, states: States) -> Bools:
        final = self.trial.unchanged("final", self.space.final, states)
        who = {RandomAgent: "random actions", FirstActionAgent: "the first legal action at every step"}
        cause = (
            f"has not ended an episode after {self.space.step_bound} steps (`step_bound`), under "
            f"{who.get(type(self.agent), 'the reference')}. Every way of acting must come to an end."
        )
        self.trial.require(final | (states.step < self.space.step_bound), "final", cause, states)
        return final

    def act(self, states: States) -> Ints:
        trial = self.trial
        if trial.reference and not trial.plain:  # a plain reference is checked whenever it is used
            best = trial.unchanged("Reference.best", trial.reference.best, states)
            named = best[:, :, 0] >= 0
            trial.require(np.asarray(named.any(axis=1)), "Reference.best", "names no action.", states)
            rows, columns = named.nonzero()
            legal = is_legal(self.space, states[rows], best[rows, columns])
            trial.require(legal, "Reference.best", "names an action that is not legal.", states[rows])
        actions = self.agent.act(states)
        trial.require(
            is_legal(self.space, states, actions), "final", "is false, but no action is legal.", states
        )
        return actions

    def step(self, states: States, actions: Ints) -> States:
        return self.trial.unchanged("step", self.space.step, states, actions)


def lengths(walks: list[Paths]) -> dict[str, float]:
    lengths = np.concatenate([np.diff(paths.starts) for paths in walks])
    return {"min": int(lengths.min()), "mean": float(lengths.mean()), "max": int(lengths.max())}


def equal_rows(one: Any, other: Any) -> Bools:
    same = (one == other) | ((one != one) & (other != other))
    return np.asarray(same.reshape(len(one), -1).all(axis=1))


def close(one: Any, other: Any) -> Bools:
    """Equal but for rounding, even in float32."""
    return np.asarray(np.isclose(one, other, rtol=1e-5, atol=1e-6))
