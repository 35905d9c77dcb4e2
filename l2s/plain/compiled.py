"""A plain task under `compiled = True`, as a `CompiledSpace`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from l2s.core.arrays import Array, Floats, Ints
from l2s.core.compiled import CompiledSpace
from l2s.core.errors import UserError
from l2s.core.space import Loss, Paths, Reference, States
from l2s.formats.text import as_text, shown
from l2s.plain import kernels
from l2s.plain.adapter import PlainLoss, PlainReference, PlainSpace
from l2s.plain.episodes import bare, seeded
from l2s.plain.events import Events
from l2s.plain.hooks import HookError, each, values_lines
from l2s.plain.jit import Jit
from l2s.plain.kernels import ACTION, END, FAULT, HEADER, LOSS, POSITION, ZERO, PlainKernels, Shape, packed
from l2s.plain.machine_code import MachineCode
from l2s.plain.task import PlainTask
from l2s.search.compiled import CompiledReference

_METHODS = ("actions", "step", "action_features", "step_loss", "loss")
_FAULTS = {
    kernels.WRONG_SHAPE: "`step` returned a state of another shape than `start` does",
    kernels.WRONG_ACTIONS: f"`actions` returned over {kernels.MOST_ACTIONS} actions, or one beyond 2 ** 30",
}

# By all that was compiled into them, since a run makes many copies of its task and compiling takes seconds.
_compiled: dict[Any, PlainKernels] = {}


class CompiledPlainSpace(CompiledSpace):
    def __init__(self, task: PlainTask, inputs: Sequence[Any]) -> None:
        if task.needs_targets or task._uses("features") or not task._uses("action_features"):
            raise UserError(
                "With `compiled = True`, a task needs `needs_targets = False`, and all its features in "
                "`action_features`."
            )
        self.task, self.step_bound, self._episodes = task, task.step_bound, inputs
        self.events = Events(task.events, seeded(inputs)) if task.has_chance else None
        self.has_chance, self._reference = self.events is not None, None
        self.own_inputs = _stacked("An input", list(map(bare, inputs)))
        first = _stacked("The state from `start`", each("start", task.start, list(self.own_inputs)))
        self._shapes = _shape(self.own_inputs), _shape(first), self.events and _shape(self.events.table[0])
        self._own = _kernels(
            self._shapes, **{name: getattr(task, name) for name in _METHODS if task._uses(name)}
        )
        names = list(map(str, range(self._count_features(first))))
        super().__init__(self._own.kernels, self._rows(), _with_header(first), names, kernels.MOST_ACTIONS)

    def _count_features(self, first: Array) -> int:
        for input, state in zip(self.own_inputs, first, strict=True):
            for action in each("actions", self.task.actions, [input], [state])[0]:
                return len(each("action_features", self.task.action_features, [input], [state], [action])[0])
        return 0

    def _rows(self) -> Array:
        inputs = packed(self.own_inputs)
        if not self.events:
            return np.pad(inputs, ((0, 0), (1, 0)))
        return np.ascontiguousarray(np.column_stack([self.events.known, inputs, packed(self.events.table)]))

    def holding(self, values: Sequence[Any]) -> States:
        """A state of each input, from the plugin's own."""
        given, like = _stacked("A state", values), self._shapes[1]
        if given.shape[1:] != like.dimensions or not np.allclose(given.astype(like.dtype), given):
            raise UserError(
                f"The state {shown(values[0])} is not like that of `start`, "
                f"which is {like.dtype} of shape {like.dimensions}."
            )
        return States.first(_with_header(given.astype(like.dtype)))

    def described(self, input: Array, state: Any) -> tuple[list[int], Floats] | None:
        """The legal actions of one state and their features, or None if anything is amiss."""
        state, like = np.asarray(state), self._shapes[1]
        if (state.dtype, state.shape) != like:
            return None
        rows = [
            np.frombuffer(bytearray(8 * words) + one.tobytes() + bytes(-one.nbytes % 8), np.int64)
            for words, one in ((1, input), (HEADER, state))
        ]
        actions = np.empty(self.most_actions, np.int32)
        count = self.kernels.legal(*rows, actions)
        table = np.empty((count, len(self.feature_names)), np.float32)
        self.kernels.features(*rows, actions, count, table)
        return (self.named(actions[:count]), table) if count and not rows[1][FAULT] else None

    def unpack(self, states: States) -> tuple[list[Any], list[Any]]:
        """Each state's input, and the state as the plugin made it."""
        return list(self.own_inputs[states.example]), list(self._shapes[1].unpacked(states.data[:, HEADER:]))

    def named(self, numbers: Ints) -> list[Any]:
        """The plugin's own actions for the numbers [N]."""
        return list((numbers - ZERO).tolist())

    def legal(self, states: States) -> Ints:
        legal = super().legal(states)
        self.accepts(states)
        return legal

    def feature_table(self, states: States, legal: Ints) -> Floats:
        table = super().feature_table(states, legal)
        self.accepts(states)
        return table

    def step(self, states: States, actions: Ints) -> States:
        after = super().step(states, actions)
        return after if self.accepts(after) else self.step(states, actions)

    def forked(self, states: States, seeds: Array, samples: int, horizon: int) -> States:
        forks = states[np.arange(len(states)).repeat(samples)]
        if self.events:
            forks.data[:, POSITION] = self.events.drawn(states.example, seeds, samples, horizon)
            self.inputs = self._rows()
        forks.data[:, END] = forks.data[:, POSITION] + horizon
        return forks

    def prolonged(self, forks: States, steps: int) -> States:
        data = forks.data.copy()
        data[:, END] += steps
        return States(forks.example, forks.step, data)

    def reseed(self, seeds: Array) -> None:
        if self.events:
            self.events.reseed(seeds)
            self.inputs = self._rows()

    def accepts(self, ends: States) -> bool:
        if not (faults := ends.data[:, FAULT]).any():
            return True
        if (faults > kernels.NO_EVENT).any():
            raise self._failure(ends[faults > kernels.NO_EVENT][:1])
        assert self.events
        self.events.reach(ends.example[faults > 0], ends.data[faults > 0, POSITION])
        self.inputs = self._rows()
        return False

    def _failure(self, failed: States) -> HookError:
        """The methods are called again in Python, which says what is wrong and on which line."""
        ([input], [value]), row = self.unpack(failed), failed.data[0]
        twin = PlainSpace(self.task, [self._episodes[failed.example[0]]])
        state = twin.holding([value])
        if row[ACTION]:
            events = [[self.events.table[failed.example[0], row[POSITION]]]] if self.events else []
            each("step", self.task.step, [input], [value], [row[ACTION] - ZERO], *events)
        elif not twin.final(state)[0]:
            twin.feature_table(state, twin.legal(state))
            if self._reference:
                PlainReference(twin, [None], self._reference).best(state)
        cause = _FAULTS.get(row[FAULT], "A method fails only when it is compiled, as by a division by zero")
        return HookError("\n".join([f"{cause}.", *values_lines([("input", input), ("state", value)])]))

    def key(self, states: States) -> None:
        return None

    def outputs(self, paths: Paths) -> list[Any]:
        return each("output", self.task.output, *self.unpack(paths.ends))

    def describe(self, states: States) -> list[str]:
        return list(map(as_text, self.unpack(states)[1]))

    def name(self, states: States, actions: Ints) -> list[str]:
        return list(map(str, self.named(actions[:, 0])))

    def loss(self) -> Loss:
        return _Loss(self)

    def reference(self, function: Any) -> Reference:
        if function == self.task.reference and not self.task._uses("reference"):
            function(None, None, None)  # which says that there is none
        self._reference = function
        return CompiledReference(self, _kernels(self._shapes, reference=function).rule)


class _Loss(Loss):
    """Step losses are summed in the state, so that the episode kernel can run."""

    def __init__(self, space: Any) -> None:
        self.space, self._in_python = space, PlainLoss(space, [None] * len(space.inputs))

    def end(self, states: States) -> Floats:
        space, losses = self.space, np.full(len(states), np.nan)
        if space.task._uses("step_loss"):
            return states.data[:, LOSS].view(np.float64)
        if space.task._uses("loss") and not space.task._uses("output"):
            kernel = space._own.losses
            with suppress(Exception):
                kernel(space.inputs, states.example, states.data, losses)
        return losses if np.isfinite(losses).all() else self._in_python.whole(states)


@lru_cache(16)
def _kernels(shapes: tuple[Shape, Shape, Shape | None], **functions: Any) -> PlainKernels:
    jit = Jit()
    methods = {name: jit.callable(function) for name, function in functions.items()}
    key, portable = (shapes, *functions, *jit.frozen), (shapes, *functions, *jit.portable())
    if key not in _compiled:
        _compiled[key] = PlainKernels(methods, MachineCode.received(portable), *shapes)
    _compiled[key].code.offer(portable)
    return _compiled[key]


def _stacked(what: str, values: Any) -> Array:
    with suppress(ValueError):
        if (array := np.array(values)).dtype.kind in "biuf":
            return array
    raise UserError(
        f"{what} must be a NumPy array of numbers, always of one shape, under `compiled = True`. "
        f"The first is {shown(values[0])}."
    )


def _shape(values: Array) -> Shape:
    return Shape(values.dtype, values.shape[1:])


def _with_header(values: Array) -> Array:
    return np.pad(packed(values), ((0, 0), (HEADER, 0)))
