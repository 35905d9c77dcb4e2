"""Mistakes that the user can correct."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar

_T = TypeVar("_T")


class UserError(Exception):
    """A fault in the user's settings, files or plugin. Its message is a sentence that names the cause."""


class L2sWarning(UserWarning):
    """Something that may make a result wrong. The command line prints only its message."""


def warn(message: str) -> None:
    """It is reported at the caller's line, outside l2s."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("l2s."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, L2sWarning, stacklevel=level)


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the known ones, with a guess at what was meant."""
    names = sorted(known)
    close = get_close_matches(name.lower(), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return UserError(f"There is no {kind} {name!r}.{guess} Choose from: {', '.join(names) or '(none)'}.")


def returned(hook: str, value: _T, kind: type) -> _T:
    """What a task's method returned, if it is of the kind that it should be."""
    if not isinstance(value, kind):
        wanted = "a dictionary" if kind is Mapping else "a list of examples"
        raise UserError(f"The task's `{hook}` must return {wanted}, and it returned {value!r:.80}.")
    return value


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. Its message says how to go on."""
