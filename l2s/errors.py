"""Mistakes that the user can correct."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A fault in the user's settings, files or plugin. Its message is a sentence that names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the known ones, with a guess at what was meant."""
    names = sorted(known)
    close = get_close_matches(name.lower(), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return UserError(f"There is no {kind} {name!r}.{guess} Choose from: {', '.join(names) or '(none)'}.")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. Its message says how to go on."""
