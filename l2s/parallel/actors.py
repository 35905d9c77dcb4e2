"""Actors that all hold one function, and go on when some of them die."""

import gc
import importlib
import os
import pickle
import re
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from l2s.core.errors import UserError
from l2s.host.clock import cpu_time
from l2s.host.memory import rare_collections, reuse_memory
from l2s.parallel.cluster import connected, reservation
from l2s.parallel.packing import dumps, pack

_TRIES = 3  # of a call whose actor dies, and of starting an actor
_PATIENCE_SECONDS = 90  # for the cluster to find an actor a place
_RAYS_VARIABLE = re.compile(r"^RAY_|_VISIBLE_DEVICES$")  # Ray sets these for each actor
_DIED = f"Its worker died {_TRIES} times: it may crash or end the process, or run out of memory."


class Outcome(NamedTuple):
    call: int  # which of the calls
    value: Any  # what it returned, or the exception that it raised
    worker: str
    cpu_s: float = 0.0
    wall_s: float = 0.0


@dataclass(eq=False)
class Call:
    arguments: Callable[[dict[Any, Any]], Sequence[Any]]
    """Made when an actor is chosen, from notes on that actor, which it may change. A new actor has none."""

    number: int = 0
    deaths: int = 0
    outcome: Outcome | None = None


class Died(UserError):
    """A call ended the process that made it, every time."""


@contextmanager
def actor_pool(
    workers: int,
    address: str | None,
    threads: int,
    device: str = "cpu",
    gpus: float | None = None,
    modules: Sequence[str] = (),
) -> Iterator["ActorPool"]:
    """Actors that start in the background, and import those of the modules that belong to l2s."""
    with connected(address, workers, threads, device) as own:
        pool = ActorPool(reservation(workers, threads, device, gpus), own, modules)
        try:
            pool.launch(workers)
            yield pool
        finally:
            pool.close()


@dataclass(frozen=True)
class _Environment:
    """What an actor on the driver's machine takes over from the driver."""

    path: list[str]
    variables: dict[str, str]  # a plugin may have set some since Ray started

    @staticmethod
    def here() -> "_Environment":
        own = {name: value for name, value in os.environ.items() if not _RAYS_VARIABLE.search(name)}
        return _Environment(sys.path, own)

    def adopt(self) -> None:
        sys.path[:] = [*self.path, *(folder for folder in sys.path if folder not in self.path)]
        os.environ.pop("HOME", None)
        os.environ.update(self.variables)


class Worker:
    """Runs in an actor. It returns exceptions as values, so one that Ray raises means the actor died."""

    def ping(self, modules: Sequence[str] = ()) -> None:
        with rare_collections(), suppress(Exception):  # `load` meets the same error, and reports it
            for module in modules:
                importlib.import_module(module)

    def load(self, payload: bytes, environment: _Environment | None) -> str | None:
        if environment:
            environment.adopt()
        try:
            self.function = pickle.loads(payload)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        reuse_memory()
        gc.freeze()  # the garbage collector would stall calls to scan the libraries and the data
        return None

    def call(self, *arguments: Any) -> tuple[bytes, float, float]:
        started, began = cpu_time(), time.monotonic()
        try:
            with rare_collections():
                answer = dumps(self.function(*arguments))
        except Exception as error:
            answer = _packed_error(error)
        return answer, cpu_time() - started, time.monotonic() - began


def _packed_error(error: Exception) -> bytes:
    trace = "".join(traceback.format_exception(error))
    if not isinstance(error, UserError):
        error.add_note(f"On the actor:\n{trace}")
    try:
        pickle.loads(packed := dumps(error))
    except Exception:  # many exceptions cannot be rebuilt from their arguments
        return dumps(RuntimeError(trace))
    return packed


@dataclass
class _Actor:
    name: str
    handle: Any
    failed_starts: int
    placed: bool = False
    ready: bool = False
    queue: deque[tuple[Any, Call | None]] = field(default_factory=deque)  # the answers that it owes, in order
    notes: dict[Any, Any] = field(default_factory=dict)


class ActorPool:
    def __init__(self, reserved: dict[str, Any], same_machine: bool, modules: Sequence[str]) -> None:
        self._same_machine = same_machine
        self._modules = [module for module in modules if module.startswith("l2s.")]
        self._environment = _Environment.here() if same_machine else None
        self._kind: Any = ray.remote(**reserved)(Worker)
        self._actors: dict[str, _Actor] = {}
        self._waiting: deque[Call] = deque()
        self.cpu_s = 0.0  # of all calls so far
        self.depth = 1
        """How many calls an actor is given at a time. With two, it need not wait for the next."""

    def __len__(self) -> int:
        return len(self._actors)

    def pack(self, value: Any) -> bytes:
        try:
            return pack(value, self._same_machine)
        except (pickle.PicklingError, TypeError) as error:
            raise UserError(
                f"The task or its data cannot be sent to workers: {error}. "
                "Open such things where they are used, for instance in a cached_property."
            ) from None

    def launch(self, workers: int) -> None:
        for number in range(1, workers + 1):
            self._launch(f"actor-{number}", 0)

    def load(self, function: Callable[..., Any]) -> None:
        """Wait until all are ready to call the function. It and what it holds go to each of them once."""
        self._payload = ray.put(self.pack(function))
        while any(actor.queue for actor in self._actors.values()):
            self._wait()

    def close(self) -> None:
        for actor in self._actors.values():
            ray.kill(actor.handle)

    def map(self, calls: Sequence[tuple[Any, ...]]) -> Iterator[Outcome]:
        """The outcome of calling the function with each tuple of arguments, as they come."""
        self.submit([Call(lambda _, own=own: own, number) for number, own in enumerate(calls)])  # type: ignore[misc]
        for _ in calls:
            while not (outcome := self._wait()):
                pass
            yield outcome

    def submit(self, calls: Sequence[Call]) -> None:
        """They are started in this order."""
        self._waiting.extend(calls)
        self._assign()

    def outcome(self, call: Call) -> Outcome:
        while not call.outcome:
            self._wait()
        return call.outcome

    def drop_waiting(self) -> None:
        """Forget the calls that no actor has been given."""
        self._waiting.clear()

    def _assign(self) -> None:
        while self._waiting and (ready := [actor for actor in self._actors.values() if actor.ready]):
            actor = min(ready, key=lambda actor: len(actor.queue))
            if len(actor.queue) >= self.depth or (actor.queue and actor.queue[0][1] is None):
                return
            call = self._waiting.popleft()
            actor.queue.append((actor.handle.call.remote(*call.arguments(actor.notes)), call))

    def _launch(self, name: str, failed_starts: int) -> None:
        actor = self._actors[name] = _Actor(name, self._kind.remote(), failed_starts)
        actor.queue.append((actor.handle.ping.remote(self._modules), None))

    def _wait(self) -> Outcome | None:
        """Wait for any actor's next answer, which may end a call."""
        busy = {actor.queue[0][0]: actor for actor in self._actors.values() if actor.queue}
        working = any(actor.placed for actor in busy.values())
        done, _ = ray.wait(list(busy), timeout=None if working else _PATIENCE_SECONDS)
        if not done:
            raise UserError(
                f"After {_PATIENCE_SECONDS} s, Ray has not started {len(busy)} "
                f"of the {len(self._actors)} workers. Its CPUs may be taken: ask for fewer."
            )
        actor = busy[done[0]]
        call = actor.queue.popleft()[1]
        try:
            answer = ray.get(done[0])
        except RayError as error:
            return self._replace(actor, call, error)
        if not actor.placed:
            actor.placed = True
            actor.queue.append((actor.handle.load.remote(self._payload, self._environment), None))
        elif not actor.ready and answer:
            raise UserError(f"A worker cannot load the task ({answer}). Install what it needs on every node.")
        else:
            actor.ready = True
        self._assign()
        if call:
            call.outcome = Outcome(call.number, pickle.loads(answer[0]), actor.name, *answer[1:])
            self.cpu_s += call.outcome.cpu_s
        return call.outcome if call else None

    def _replace(self, actor: _Actor, call: Call | None, error: RayError) -> Outcome | None:
        """The new actor joins when the cluster has a place for it; the others carry on meanwhile."""
        ray.kill(actor.handle)
        failed_starts = 0 if actor.ready else actor.failed_starts + 1
        if failed_starts == _TRIES:
            raise UserError(f"A worker died {_TRIES} times while it started. Ray says: {error}")
        self._launch(actor.name, failed_starts)
        # Others may have gone with the same node, and a call must not use up its tries on them.
        for other in self._actors.values():
            if not other.queue:
                other.queue.append((other.handle.ping.remote(), None))
        self._waiting.extendleft(later for _, later in reversed(actor.queue) if later)
        if call:
            call.deaths += 1
            if call.deaths < _TRIES:
                self._waiting.appendleft(call)
            else:
                call.outcome = Outcome(call.number, Died(_DIED), actor.name)
        self._assign()
        return call.outcome if call else None
