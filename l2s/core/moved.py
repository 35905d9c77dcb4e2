"""Lets programs go on importing modules by the paths that earlier releases had."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_NOW_IN_CORE = "arrays errors interrupts options registry space task templates text trajectory views"
MODULES = {f"l2s.{name}": f"l2s.core.{name}" for name in _NOW_IN_CORE.split()} | {
    "l2s.files.jsonl": "l2s.core.jsonl",
    "l2s.files.splits": "l2s.core.splits",
    "l2s.files.text": "l2s.core.reading",
    "l2s.search.predictor": "l2s.policies.predictor",
}


class _Alias(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MODULES[module.__name__])


def install() -> None:
    sys.meta_path.append(_Alias())
