"""Learning to search: describe a search space and a reference policy, and train a policy to match or beat it.

The public names are those of `__init__.pyi`. They load on first use, so that the command starts quickly.
"""

import importlib
from typing import Any

import lazy_loader

from l2s.core import moved

moved.install()
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return importlib.import_module(f"l2s.{name}") if f"l2s.{name}" in moved.MODULES else _public(name)
