"""RemotePool that all hold one function, and go on when some of them die."""

import gc
import os
import pickle
import sys
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from l2s.core.clock import cpu_time
from l2s.core.errors import UserError
from l2s.parallel.cluster import connected, reservation
from l2s.parallel.packing import dumps, pack

_TRIES = 3  # of a call whose actor dies, and of starting an actor
_PATIENCE_SECONDS = 90  # for the cluster to find an actor a place
# Once glibc has freed a block this large, it reuses the memory of smaller ones instead of mapping it anew.
_KEPT_BYTES = 30 << 20
_DIED = f"Its worker died {_TRIES} times: it may crash or end the process, or run out of memory."


class Outcome(NamedTuple):
    call: int  # which of the calls
    value: Any  # what it returned, or the exception that it raised
    worker: str
    cpu_s: float


class Died(UserError):
    """A call ended the process that made it, every time."""


@contextmanager
def actor_pool(
    function: Callable[..., Any],
    workers: int,
    address: str | None,
    threads: int,
    store_bytes: int = 0,
    device: str = "cpu",
) -> Iterator["ActorPool"]:
    """RemotePool that are ready to call `function`. It and what it holds go to each of them once."""
    with connected(address, workers, threads, store_bytes, device) as own:
        pool = ActorPool(function, reservation(workers, threads, device), own)
        try:
            pool.start(workers)
            yield pool
        finally:
            pool.close()


@dataclass(frozen=True)
class _Environment:
    """What an actor on the driver's machine takes over from the driver."""

    path: list[str]
    home: str | None

    def adopt(self) -> None:
        sys.path[:] = [*self.path, *(folder for folder in sys.path if folder not in self.path)]
        os.environ.pop("HOME", None)
        os.environ.update({"HOME": self.home} if self.home else {})


class Worker:
    """Runs in an actor. It returns exceptions as values, so one that Ray raises means the actor died."""

    def ping(self) -> None:
        pass

    def load(self, payload: bytes, environment: _Environment | None) -> str | None:
        if environment:
            environment.adopt()
        try:
            self.function = pickle.loads(payload)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        bytes(_KEPT_BYTES)
        gc.freeze()  # the garbage collector would stall calls to scan the libraries and the data
        return None

    def call(self, *arguments: Any) -> tuple[bytes, float]:
        started = cpu_time()
        try:
            answer = dumps(self.function(*arguments))
        except Exception as error:
            answer = _packed_error(error)
        return answer, cpu_time() - started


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


class ActorPool:
    def __init__(self, function: Callable[..., Any], reserved: dict[str, Any], same_machine: bool) -> None:
        self._same_machine = same_machine
        self._payload = ray.put(self.pack(function))
        self._environment = _Environment(sys.path, os.environ.get("HOME")) if same_machine else None
        self._kind: Any = ray.remote(**reserved)(Worker)
        self._actors: dict[str, _Actor] = {}
        self._idle: deque[_Actor] = deque()
        self._awaited: dict[Any, tuple[_Actor, int | None]] = {}  # by reference: who is at which call

    def pack(self, value: Any) -> bytes:
        try:
            return pack(value, self._same_machine)
        except (pickle.PicklingError, TypeError) as error:
            raise UserError(
                f"The task or its data cannot be sent to workers: {error}. "
                "Open such things where they are used, for instance in a cached_property."
            ) from None

    def start(self, workers: int) -> None:
        for number in range(1, workers + 1):
            self._launch(f"actor-{number}", 0)
        while self._awaited:
            self._wait()

    def close(self) -> None:
        for actor in self._actors.values():
            ray.kill(actor.handle)

    def map(self, calls: Sequence[tuple[Any, ...]]) -> Iterator[Outcome]:
        """The outcome of calling the function with each tuple of arguments, as they come."""
        waiting, left = deque(range(len(calls))), len(calls)
        deaths: Counter[int] = Counter()
        self._assign(calls, waiting)
        while left:
            actor, call, answer = self._wait()
            if call is not None and answer is None and deaths[call] < _TRIES - 1:
                deaths[call] += 1
                waiting.appendleft(call)
                call = None
            self._assign(calls, waiting)
            if call is not None:
                left -= 1
                value, cpu_s = (pickle.loads(answer[0]), answer[1]) if answer else (Died(_DIED), 0.0)
                yield Outcome(call, value, actor.name, cpu_s)

    def _assign(self, calls: Sequence[tuple[Any, ...]], waiting: deque[int]) -> None:
        while waiting and self._idle:
            actor, call = self._idle.popleft(), waiting.popleft()
            self._awaited[actor.handle.call.remote(*calls[call])] = actor, call

    def _launch(self, name: str, failed_starts: int) -> None:
        actor = self._actors[name] = _Actor(name, self._kind.remote(), failed_starts)
        self._awaited[actor.handle.ping.remote()] = actor, None

    def _wait(self) -> tuple[_Actor, int | None, Any]:
        """Wait for an actor: who it is, the call that it was at if any, and its answer unless it died."""
        working = any(actor.placed for actor, _ in self._awaited.values())
        done, _ = ray.wait(list(self._awaited), timeout=None if working else _PATIENCE_SECONDS)
        if not done:
            raise UserError(
                f"After {_PATIENCE_SECONDS} s, Ray has not started {len(self._awaited)} "
                f"of the {len(self._actors)} workers. Its CPUs may be taken: ask for fewer."
            )
        actor, call = self._awaited.pop(done[0])
        try:
            answer = ray.get(done[0])
        except RayError as error:
            self._replace(actor, error)
            return actor, call, None
        if not actor.placed:
            actor.placed = True
            self._awaited[actor.handle.load.remote(self._payload, self._environment)] = actor, None
        elif not actor.ready and answer:
            raise UserError(f"A worker cannot load the task ({answer}). Install what it needs on every node.")
        else:
            actor.ready = True
            self._idle.append(actor)
        return actor, call, answer

    def _replace(self, actor: _Actor, error: RayError) -> None:
        """The new actor joins when the cluster has a place for it; the others carry on meanwhile."""
        ray.kill(actor.handle)
        failed_starts = 0 if actor.ready else actor.failed_starts + 1
        if failed_starts == _TRIES:
            raise UserError(f"A worker died {_TRIES} times while it started. Ray says: {error}")
        self._launch(actor.name, failed_starts)
        # Idle actors may have gone with the same node, and a call must not use up its tries on them.
        while self._idle:
            other = self._idle.popleft()
            self._awaited[other.handle.ping.remote()] = other, None
