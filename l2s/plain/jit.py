"""Compiles a plain task's methods with numba, as they stand.

Their `self` becomes a module, whose attributes numba takes as constants: the task's options and its methods.
"""

import dataclasses
import inspect
import marshal
import re
from collections.abc import Callable, Iterator
from linecache import getline
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
from numba import types

from l2s.formats.text import as_text
from l2s.plain.hooks import HookError, is_framework, is_library

_PLACE = re.compile(r'File "(.+)", line (\d+)')
_CAUSE = re.compile(r"^.*(?:Untyped|Unknown|No implementation|Cannot|Can't|Invalid|[Uu]nsupported).*$", re.M)
_ESCAPE = re.compile(r"\x1b\[[0-9;]*m")

_F = TypeVar("_F", bound=Callable[..., Any])


def inner(function: _F, **options: Any) -> _F:
    """A kernel that only compiled code calls, which saves time in compiling."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_F, numba.njit(**options)(function))


class Jit:
    """A task's functions as numba's, with all that they call."""

    def __init__(self) -> None:
        self._selves: dict[int, ModuleType] = {}  # by the id of the object that each stands for
        self._functions: dict[Any, Any] = {}
        self.frozen: list[Any] = []  # the code and the constants, which decide what is compiled

    def callable(self, function: Any) -> Any:
        """A bound method, or a function."""
        if not inspect.ismethod(function):
            return self._function(function, None)
        me = self._selves.setdefault(id(function.__self__), ModuleType("self"))
        method = self._function(function.__func__, function.__self__)
        return inner(lambda *arguments: method(me, *arguments))

    def portable(self) -> list[Any]:
        """What of `frozen` is the same in another process."""
        return [marshal.dumps(one, 2) for one in self.frozen if isinstance(one, CodeType | str)]

    def _function(self, function: Any, owner: Any) -> Any:
        if not inspect.isfunction(function):
            self.frozen.append(function)
            return function
        if (key := (function, id(owner))) in self._functions:
            return self._functions[key]
        code, scope = (
            function.__code__,
            function.__globals__ | {"__name__": __name__},
        )  # which any process can import
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        self.frozen += [code, as_text((function.__defaults__, cells))]
        copy = FunctionType(code, scope, function.__name__, function.__defaults__, function.__closure__)
        # Indices are checked, since a wrong one would change the results without an error.
        self._functions[key], me = inner(copy, boundscheck=True), self._selves.get(id(owner))
        for name in dict.fromkeys(_names(code)):
            if name in scope:
                scope[name] = self._constant(scope[name], code.co_filename)
            if me and hasattr(owner, name):
                setattr(me, name, self._constant(getattr(owner, name), code.co_filename))
        return self._functions[key]

    def _constant(self, value: Any, beside: str) -> Any:
        """A value as numba takes it. A function is compiled if it is the user's, or in the file `beside`."""
        if inspect.isfunction(own := getattr(value, "__func__", value)):
            file = own.__code__.co_filename
            is_own = file == beside or not (is_library(file) or is_framework(file))
            return self.callable(value) if is_own else value
        self.frozen.append(id(value) if callable(value) or inspect.ismodule(value) else as_text(value))
        if dataclasses.is_dataclass(value) and not inspect.isclass(value):
            fields = ModuleType(type(value).__name__)
            for field in dataclasses.fields(value):
                setattr(fields, field.name, self._constant(getattr(value, field.name), beside))
            return fields
        return _tuples(value)


def result_type(name: str, function: Any, *arguments: Any) -> Any:
    """Compile one of `Jit`'s functions for these types of arguments. A failure names the method and line."""
    try:
        signature = numba.typeof(function).get_call_type(function.typingctx, arguments, {})
    except Exception as error:
        text = _ESCAPE.sub("", str(error))
        cause = _CAUSE.search(text)
        lines = [f"`{name}` cannot be compiled: {(cause[0] if cause else text.splitlines()[0]).strip()}"]
        for file, line in _PLACE.findall(text):
            if len(lines) == 1 and not (is_library(file) or is_framework(file)):
                lines += [f'  File "{file}", line {line}', f"    {getline(file, int(line)).strip()}"]
        advice = (
            "numba compiles numbers, tuples and NumPy arrays. Without `compiled = True`, any Python will do."
        )
        lines += ["With no legal action, return np.arange(0)."] * (name == "actions")
        raise HookError("\n".join([*lines, advice])) from None
    return types.unliteral(signature.return_type)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _tuples(value: Any) -> Any:
    """numba takes a tuple as a constant, but not a list."""
    return tuple(map(_tuples, value)) if type(value) is list else value
