"""What numba has made of a plain task, in a form that spares other processes of the run from compiling it."""

import itertools
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numba
from numba.core.bytecode import FunctionIdentity
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target

from l2s.plain.jit import result_type

_latest: dict[Any, "MachineCode"] = {}  # in this process
_received: dict[Any, bytes] = {}


@dataclass
class MachineCode:
    types: dict[str, Any] = field(default_factory=dict)  # of the methods' results
    loaded: dict[str, list[Any]] = field(default_factory=dict)  # each kernel's, for each type of arguments
    kernels: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def received(key: Any) -> "MachineCode":
        """Empty, unless a process with the same kind of CPU has sent it, and all its modules are here."""
        with suppress(KeyError, ImportError):
            return MachineCode(*pickle.loads(_received[key, _cpu()]))
        return MachineCode()

    def offer(self, key: Any) -> None:
        _latest[key] = self

    def result_type(self, name: str, function: Any, *arguments: Any) -> Any:
        if name not in self.types:
            self.types[name] = result_type(name, function, *arguments)
        return self.types[name]

    def kernel(self, function: Callable[..., Any]) -> Any:
        kernel = self.kernels[function.__name__] = numba.njit(function)
        for code in self.loaded.get(function.__name__, ()):
            kernel.targetctx.refresh()
            kernel.add_overload(CompileResult._rebuild(kernel.targetctx, *code))
        return kernel


def offered() -> dict[Any, bytes]:
    """For `receive`."""

    def code(kernel: Any) -> list[Any]:
        return [one._reduce() for one in kernel.overloads.values() if _is_movable(one.library)]

    return {
        (key, _cpu()): pickle.dumps((own.types, {name: code(one) for name, one in own.kernels.items()}))
        for key, own in _latest.items()
    }


def withdraw() -> None:
    """What earlier runs have offered, since the modules that a task calls may have changed."""
    _latest.clear()


def receive(code: dict[Any, bytes]) -> None:
    # A function's symbol has its serial number in it, so those compiled here must not repeat the sender's.
    FunctionIdentity._unique_ids = itertools.count(1 << 32)
    _received.update(code)


def _is_movable(library: Any) -> bool:
    """Code holds its process's addresses if it reads a large array, or calls a function recursively."""
    return not library.has_dynamic_globals and ".numba.unresolved$" not in library.get_llvm_str()


def _cpu() -> Any:
    return cpu_target.target_context.codegen().magic_tuple()
