"""Calls a plugin's hooks, and reports a failure with the author's own lines and the values that caused it."""

import dataclasses
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np

from l2s.errors import UserError

PARAMETERS = {
    "start": ("input",),
    "actions": ("input", "state"),
    "step": ("input", "state", "action"),
    "features": ("input", "state"),
    "action_features": ("input", "state", "action"),
    "output": ("input", "state"),
    "reference": ("input", "target", "state"),
    "loss": ("input", "output", "target"),
    "key": ("input", "state"),
    "step_loss": ("input", "target", "state", "action"),
    "cost_to_go": ("input", "target", "state"),
    "skip": ("input", "state", "skipped", "later"),
    "network": (),
}

_FRAMEWORK = Path(__file__).parents[1]
_LIBRARIES = {sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}
_SHOWN = 200  # characters of a value in a message


class WrongResult(Exception):
    """What a hook returned cannot be used. The message goes on from the hook's name."""


class HookError(UserError):
    """A hook raised an exception, or returned what it may not."""


def each(
    hook: str, function: Callable[..., Any], *columns: Sequence[Any], then: Callable[[Any], Any] | None = None
) -> list[Any]:
    """`function` of each row of the columns, and `then` of each result."""
    results: list[Any] = []
    try:
        calls = map(function, *columns)
        results.extend(calls if then is None else map(then, calls))
    except UserError:
        raise
    except Exception as error:
        raise failure(hook, error, [column[len(results)] for column in columns]) from error
    return results


def converted(
    hook: str, convert: Callable[[Any], Any], results: Sequence[Any], columns: Sequence[Sequence[Any]]
) -> list[Any]:
    """`convert` of each result that a hook gave for the rows of the columns."""
    return each(hook, lambda *row: convert(row[-1]), *columns, results)


def failure(hook: str, error: Exception, arguments: Sequence[Any] = ()) -> HookError:
    """The error for an exception in a call of a hook."""
    if isinstance(error, WrongResult):
        lines = [f"`{hook}` {error}"]
    else:
        lines = [f"`{hook}` raised {type(error).__name__}: {error}", *own_lines(error)]
    lines += values_lines(zip(PARAMETERS.get(hook, ()), arguments, strict=False))
    return HookError("\n".join(lines))


def own_lines(error: BaseException) -> list[str]:
    """The traceback without the framework's frames, nor those of libraries that the plugin called."""
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [frame for frame in frames if not Path(frame.filename).is_relative_to(_FRAMEWORK)]
    outside = [frame for frame in frames if not frame.filename.startswith((*_LIBRARIES, "<frozen"))]
    return "".join(traceback.format_list(outside or frames)).splitlines()


def values_lines(values: Iterable[tuple[str, Any]]) -> list[str]:
    return [f"  {name} = {shown(value)}" for name, value in values]


def shown(value: Any) -> str:
    text = as_text(value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def as_text(value: Any) -> str:
    """Like `repr`, but the same in every process: sets are sorted and objects show their fields."""
    if isinstance(value, np.ndarray | np.generic):
        return as_text(value.tolist())
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(as_text, value))) + "}" if value else "set()"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_text(key)}: {as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return f"({', '.join(map(as_text, value))}{',' * (len(value) == 1)})"
    if (fields := _fields(value)) is not None:
        return f"{type(value).__name__}({', '.join(f'{name}={as_text(item)}' for name, item in fields)})"
    return repr(value)


def _fields(value: Any) -> Iterable[tuple[str, Any]] | None:
    if isinstance(value, tuple):
        return zip(value._fields, value, strict=True)  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if type(value).__repr__ is object.__repr__:
        slots = [name for name in getattr(value, "__slots__", ()) if hasattr(value, name)]
        return [*getattr(value, "__dict__", {}).items(), *((name, getattr(value, name)) for name in slots)]
    return None
