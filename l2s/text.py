"""Scores and traces as text for people."""

import re
from collections.abc import Iterable, Mapping

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def number(value: float) -> str:
    return f"{value:.2f}" if abs(value) >= 10 or value == 0 else f"{value:.3f}"


def scores_line(scores: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {number(value)}" for name, value in scores.items())


def trace_lines(steps: Iterable[tuple[str, str, float]]) -> str:
    return "".join(
        printable(f"{state}  ->  {action}  ({confidence:.2f})") + "\n" for state, action, confidence in steps
    )
