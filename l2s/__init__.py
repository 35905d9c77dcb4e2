"""Learning to search: describe a search space and a reference policy, and train a policy to match or beat it.

The names in `__all__` are the public API. They load on first use, so that the command starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from l2s.errors import UserError
    from l2s.plugins.check import check
    from l2s.plugins.simple import SimpleTask
    from l2s.runs.demos import demos
    from l2s.runs.run import Run, load
    from l2s.runs.training import train
    from l2s.space import ListedSpace, Loss, Paths, Reference, States
    from l2s.task import Example, Task
    from l2s.views import Featured, Positioned, Rows, stable_hash

_HOMES = {
    "l2s.errors": ["UserError"],
    "l2s.plugins.check": ["check"],
    "l2s.plugins.simple": ["SimpleTask"],
    "l2s.runs.demos": ["demos"],
    "l2s.runs.run": ["Run", "load"],
    "l2s.runs.training": ["train"],
    "l2s.space": ["ListedSpace", "Loss", "Paths", "Reference", "States"],
    "l2s.task": ["Example", "Task"],
    "l2s.views": ["Featured", "Positioned", "Rows", "stable_hash"],
}

__all__ = [
    "Example",
    "Featured",
    "ListedSpace",
    "Loss",
    "Paths",
    "Positioned",
    "Reference",
    "Rows",
    "Run",
    "SimpleTask",
    "States",
    "Task",
    "UserError",
    "check",
    "demos",
    "load",
    "stable_hash",
    "train",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'l2s' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
