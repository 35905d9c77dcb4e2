"""Finds a task by entry point, by `module:Class` or by the path of a file."""

import importlib
import importlib.util
import inspect
import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from l2s.errors import UserError, unknown
from l2s.task import Task

FILE_MODULE = "l2s_plugin_"  # the start of the name of a module that was loaded from a path


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="l2s.tasks")}


def load_task(named: Any) -> Task:
    """The task that a name, a path, a class or an instance stands for."""
    found = _find(str(named)) if isinstance(named, str | Path) else named
    if inspect.isclass(found) and issubclass(found, Task):
        if missing := sorted(found.__abstractmethods__):
            raise UserError(f"The task {found.__name__} lacks these methods: {', '.join(missing)}.")
        try:
            inspect.signature(found).bind()
        except TypeError:
            raise UserError(
                f"The task {found.__name__} needs arguments. Declare them as `options`, or pass an instance."
            ) from None
        found = found()
    if not isinstance(found, Task):
        raise UserError(f"{named!r} is not a task: derive it from l2s.SimpleTask or l2s.Task.")
    return found


def stored_name(task: Task) -> str:
    """A task's entry point if it has one, and else its class's name, which finds nothing by itself."""
    for name, point in installed().items():
        if point.attr == type(task).__name__ and f"{type(task).__module__}.".startswith(f"{point.module}."):
            return name
    return f"class {type(task).__name__}"


def require_installed(name: str, run: Path) -> str:
    """A run's task, for a user who has not named it."""
    if name not in installed():
        raise UserError(
            f"{run} was trained on the task {name!r}, which is not installed. "
            "Name its file or module with --task."
        )
    return name


def load_object(reference: str) -> Any:
    """What `module:name` names."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def _find(named: str) -> Any:
    if named in installed():
        return installed()[named].load()
    place, _, name = named.rpartition(":") if not named.lower().endswith(".py") else (named, "", "")
    if not place:
        if Path(f"{named}.py").is_file():
            raise UserError(f"There is no task {named!r}. Did you mean {named}.py?")
        raise unknown("task", named, installed())
    module = _load_file(Path(place)) if place.lower().endswith(".py") else _load_module(place)
    tasks = {
        key: value
        for key, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, Task)
    }
    if name:
        if not hasattr(module, name):
            raise unknown(f"task in {place} named", name, tasks)
        return getattr(module, name)
    own = [key for key, value in tasks.items() if value.__module__ == module.__name__]
    if not own:
        raise UserError(f"{place} defines no task: derive a class from l2s.SimpleTask.")
    if len(own) > 1:
        raise UserError(
            f"{place} defines several tasks ({', '.join(own)}). Name one, as in {place}:{own[-1]}."
        )
    return tasks[own[0]]


def _load_module(name: str) -> ModuleType:
    if "" not in sys.path:
        sys.path.append("")  # an installed command does not look in the working folder by itself
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UserError(f"Cannot import {name}: {error}.") from None


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    spec = importlib.util.spec_from_file_location(FILE_MODULE + path.stem, path.resolve())
    assert spec and spec.loader
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import the files beside it, as a script can
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
