"""Calls a plugin's hooks, and reports a failure with the author's own lines and the values that caused it."""

import dataclasses
import re
import site
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Sequence, Set
from functools import cached_property, partial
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
}

_FRAMEWORK = Path(__file__).parents[1]
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_SHOWN = 200  # characters of a value in a message
_DEPTH = 100  # of a value's text, well within Python's limit on recursion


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


def own_lines(error: Exception) -> list[str]:
    """The plugin's part of a traceback."""
    own, others = _frames(error)
    return _lines(own or others)  # an installed plugin lies among the libraries


def plugin_failure(error: Exception) -> HookError | None:
    """The error for an exception from anywhere, if it came through a file of the user's own."""
    frames = _frames(error)[0]
    if isinstance(error, SyntaxError) and error.filename:
        return HookError("".join(traceback.format_exception_only(error)).rstrip())
    return HookError("\n".join([f"{type(error).__name__}: {error}", *_lines(frames)])) if frames else None


def _frames(error: Exception) -> tuple[list[traceback.FrameSummary], list[traceback.FrameSummary]]:
    """The traceback's frames outside the framework: those in the user's files, and those in libraries."""
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not Path(frame.filename).is_relative_to(_FRAMEWORK)]
    own = [frame for frame in outside if frame.line and not frame.filename.startswith(_LIBRARIES)]
    return own, [frame for frame in outside if frame not in own]


def _lines(frames: list[traceback.FrameSummary]) -> list[str]:
    return "".join(traceback.format_list(frames)).splitlines()


def values_lines(values: Iterable[tuple[str, Any]]) -> list[str]:
    return [f"  {name} = {shown(value)}" for name, value in values]


def shown(value: Any) -> str:
    text = as_text(value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def as_text(value: Any, within: tuple[int, ...] = ()) -> str:
    """Like `repr`, but the same in every process: sets are sorted and objects show their fields."""
    if type(value) in (str, int, float):
        return repr(value)
    if id(value) in within or len(within) > _DEPTH:
        return "..."
    text = partial(as_text, within=(*within, id(value)))
    if isinstance(value, np.ndarray | np.generic):
        return text(value.tolist())
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(text, value))) + "}" if value else "set()"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{text(key)}: {text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(text, value))}]"
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return f"({', '.join(map(text, value))}{',' * (len(value) == 1)})"
    if (names := _field_names(value)) is not None:
        fields = (f"{name}={text(getattr(value, name, None))}" for name in names)
        return f"{type(value).__name__}({', '.join(fields)})"
    return _ADDRESS.sub("", repr(value))


def _field_names(value: Any) -> Sequence[str] | None:
    kind: Any = type(value)
    if isinstance(value, tuple):
        return kind._fields  # type: ignore[no-any-return]
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if kind.__repr__ is object.__repr__:
        names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
        return [name for name in names if not isinstance(getattr(kind, name, None), cached_property)]
    return None
