"""A plain task's methods as the kernels of a `CompiledSpace`.

Inputs and states become rows of int64, so that one compiled episode kernel serves every task.
An input's row has the number of its events that happen, the input, and its events.
A state's row has the header below, and the state.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from l2s.core.arrays import Array
from l2s.core.compiled import Kernels
from l2s.plain.hooks import HookError
from l2s.plain.jit import inner
from l2s.plain.machine_code import MachineCode

# Where its next event is, where a fork ends (or 0), the sum of its step losses, and the fault and the
# action of a step that failed. A kernel cannot raise through a function pointer, so it leaves a fault.
POSITION, END, LOSS, FAULT, ACTION, HEADER = range(6)
NO_EVENT, RAISED, WRONG_SHAPE, WRONG_ACTIONS, WRONG_FEATURES, WRONG_REFERENCE = range(1, 7)

MOST_ACTIONS = 2048
ZERO = 1 << 30  # the number of the action 0; those of a space are not negative


class Shape(NamedTuple):
    """Of an input, a state or an event."""

    dtype: np.dtype[Any]
    dimensions: tuple[int, ...]

    @property
    def bytes(self) -> int:
        return self.dtype.itemsize * prod(self.dimensions)

    @property
    def type(self) -> Any:
        return numba.typeof(np.zeros(self.dimensions, self.dtype)[()])

    def reader(self) -> Any:
        """A kernel that views one such value in a row, at an offset in bytes."""
        dtype, dimensions = self.dtype, self.dimensions
        if dimensions:
            return inner(lambda row, offset: _carray(_address(row, offset), dimensions, dtype))
        return inner(lambda row, offset: _carray(_address(row, offset), 1, dtype)[0])

    def unpacked(self, rows: Array) -> Array:
        """The values [N, ...] at the start of rows [N, W]."""
        values = rows.copy().view(np.uint8)[:, : self.bytes].copy().view(self.dtype)
        return values.reshape(len(rows), *self.dimensions)


def packed(values: Array) -> Array:
    """Values [N, ...] as rows of int64."""
    flat = np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8)
    rows = np.zeros((len(values), -(-flat.shape[1] // 8)), np.int64)
    rows.view(np.uint8)[:, : flat.shape[1]] = flat
    return rows


@dataclass(frozen=True)
class PlainKernels:
    methods: dict[str, Any]  # from `Jit`, by name
    code: MachineCode
    input: Shape
    state: Shape
    event: Shape | None

    @cached_property
    def _view(self) -> Any:
        """A kernel that gives the input and the state in their rows."""
        input_at, state_at = self.input.reader(), self.state.reader()
        return inner(lambda input, state: (input_at(input, 8), state_at(state, 8 * HEADER)))

    @cached_property
    def kernels(self) -> Kernels:
        return Kernels(self._legal(), self._step(), self._features())

    def _legal(self) -> Any:
        actions, view = self.methods["actions"], self._view
        found = self.code.result_type("actions", actions, self.input.type, self.state.type)
        if not isinstance(getattr(found, "dtype", None), types.Integer):
            raise HookError(f"Compiled, `actions` must return an array of integers, and not {found}.")

        @inner
        def listed(input: Array, state: Array, out: Array) -> int:
            count = 0
            for action in actions(*view(input, state)):
                if count == MOST_ACTIONS or abs(action) >= ZERO:
                    return -1
                out[count], count = ZERO + action, count + 1
            return count

        def legal(input: Array, state: Array, out: Array) -> int:
            if state[FAULT] or state[POSITION] == state[END] > 0:
                return 0
            try:
                count: int = listed(input, state, out)
            except Exception:
                count, state[FAULT] = 0, RAISED
            if count < 0:
                count, state[FAULT] = 0, WRONG_ACTIONS
            return count

        return self.code.kernel(legal)

    def _step(self) -> Any:
        own, step_loss, view, shape = (
            self.methods["step"],
            self.methods.get("step_loss"),
            self._view,
            self.state,
        )
        given = self.input.type, shape.type, types.int64
        found = self.code.result_type("step", own, *given, *([self.event.type] if self.event else []))
        if not isinstance(found, types.Array) or (found.dtype, found.ndim) != (
            shape.type.dtype,
            shape.type.ndim,
        ):
            raise HookError(
                f"Compiled, `step` must return what `start` does, {shape.type}, and not {found}. "
                "If a state holds any float, let `start` return floats."
            )
        if step_loss:
            self.code.result_type("step_loss", step_loss, given[0], types.none, *given[1:])
        step_loss = step_loss or inner(lambda input, target, state, action: 0.0)
        after: Any = inner(lambda input, state, action, row, position: own(input, state, action))
        if has_events := self.event is not None:
            event_at, size, first = self.event.reader(), self.event.bytes, 8 + -(-self.input.bytes // 8) * 8
            after = inner(
                lambda input, state, action, row, position: own(
                    input, state, action, event_at(row, first + position * size)
                )
            )

        @inner
        def advance(input_row: Array, row: Array, action: int) -> int:
            input, state = view(input_row, row)
            lost = step_loss(input, None, state, action)
            new = after(input, state, action, input_row, row[POSITION])
            if new.shape != state.shape:
                return WRONG_SHAPE
            cells, new_cells = state.ravel(), new.ravel()
            for cell in range(len(cells)):
                cells[cell] = new_cells[cell]
            _carray(_address(row, 8 * LOSS), 1, np.float64)[0] += lost
            row[POSITION] += 1
            return 0

        def step(input: Array, state: Array, action: int) -> None:
            if state[FAULT]:
                return
            fault = NO_EVENT
            if not has_events or state[END] or state[POSITION] < input[0]:
                try:
                    fault = advance(input, state, action - ZERO)
                except Exception:
                    fault = RAISED
            if fault:
                state[FAULT], state[ACTION] = fault, action

        return self.code.kernel(step)

    def _features(self) -> Any:
        own, view = self.methods["action_features"], self._view
        found = self.code.result_type("action_features", own, self.input.type, self.state.type, types.int64)
        kinds: Any = found if isinstance(found, types.BaseTuple) else [getattr(found, "dtype", None)]
        if not all(isinstance(types.unliteral(kind), types.Number | types.Boolean) for kind in kinds):
            raise HookError(f"Compiled, `action_features` must return a tuple of numbers, and not {found}.")

        @inner
        def write(input_row: Array, state_row: Array, actions: Array, count: int, out: Array) -> int:
            (input, state), total = view(input_row, state_row), np.float32(0)
            for row in range(count):
                values = _floats(own(input, state, actions[row] - ZERO))
                if not out.shape[1] - 1 <= len(values) <= out.shape[1]:  # the episode kernel pads it
                    return WRONG_FEATURES
                for column in range(len(values)):
                    out[row, column] = values[column]
                    total += out[row, column]
            return 0 if np.isfinite(total) else WRONG_FEATURES

        def features(input: Array, state: Array, actions: Array, count: int, out: Array) -> None:
            try:
                state[FAULT] |= write(input, state, actions, count, out)
            except Exception:
                state[FAULT] = RAISED

        return self.code.kernel(features)

    @cached_property
    def rule(self) -> Any:
        own, view = self.methods["reference"], self._view
        found = self.code.result_type("reference", own, self.input.type, types.none, self.state.type)
        if not isinstance(getattr(found, "dtype", found), types.Integer):
            raise HookError(f"Compiled, `reference` must return an integer, and not {found}.")
        first: Any = inner((lambda best: best) if isinstance(found, types.Integer) else lambda best: best[0])

        @inner
        def chosen(input: Any, state: Any) -> int:
            return int(ZERO + first(own(input, None, state)))

        def rule(input: Array, state: Array, actions: Array, count: int) -> int:
            try:
                action: int = chosen(*view(input, state))
            except Exception:
                action = -1
            for place in range(count):
                if actions[place] == action:
                    return action
            state[FAULT] = WRONG_REFERENCE
            return int(actions[0])

        return self.code.kernel(rule)

    @cached_property
    def losses(self) -> Any:
        """A kernel that gives the `loss` [N] of states [N, W], given the inputs and each state's example."""
        own, view = self.methods["loss"], self._view
        self.code.result_type("loss", own, self.input.type, self.state.type, types.none)

        def losses(inputs: Array, example: Array, data: Array, out: Array) -> None:
            for row in range(len(data)):
                input, state = view(inputs[example[row]], data[row])
                out[row] = own(input, state, None)

        return self.code.kernel(losses)


def _emit_address(typing: Any, row: Any, offset: Any) -> Any:
    """A pointer into a row, at an offset in bytes. Unlike a slice, it needs no reference counting."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(row)(context, builder, values[0]).data
        return cgutils.pointer_add(builder, data, values[1], cgutils.voidptr_t)

    return types.voidptr(row, types.intp), code


def _emit_floats(typing: Any, values: Any) -> Any:
    """A tuple of mixed numbers as one of floats, which a loop can index. An array stays as it is."""
    result = types.UniTuple(types.float64, len(values)) if isinstance(values, types.BaseTuple) else values

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        context.nrt.incref(builder, values, given[0])
        return context.cast(builder, given[0], values, result)

    return result(values), code


_carray: Any = vars(numba)["carray"]
_address: Any = intrinsic(_emit_address)
_floats: Any = intrinsic(_emit_floats)
