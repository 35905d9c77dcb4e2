"""Actors that all hold one function, and go on when some of them die."""

import gc
import os
import pickle
import sys
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from l2s.errors import UserError
from l2s.parallel.cluster import connected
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
def crew(
    function: Callable[..., Any], workers: int, address: str | None, threads: int, store_bytes: int = 0
) -> Iterator["Crew"]:
    """Actors that are ready to call `function`. It and what it holds go to each of them once."""
    with connected(address, workers, threads, store_bytes) as own:
        team = Crew(function, threads, own)
        try:
            team.start(workers)
            yield team
        finally:
            team.dismiss()


@dataclass(frozen=True)
class _Surroundings:
    """What an actor on the driver's machine takes over from the driver."""

    path: list[str]
    home: str | None

    def adopt(self) -> None:
        sys.path[:] = [*self.path, *(folder for folder in sys.path if folder not in self.path)]
        os.environ.pop("HOME", None)
        os.environ.update({"HOME": self.home} if self.home else {})


class _Hand:
    """The actor. It returns exceptions as values, so any that Ray raises means that it was lost."""

    def greet(self) -> None:
        pass

    def learn(self, parcel: bytes, surroundings: _Surroundings | None) -> str | None:
        if surroundings:
            surroundings.adopt()
        try:
            self.function = pickle.loads(parcel)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        bytes(_KEPT_BYTES)
        gc.freeze()  # the libraries and the data stay for good, and a look through them would stall a call
        return None

    def call(self, *arguments: Any) -> tuple[bytes, float]:
        started = time.process_time()
        try:
            answer = dumps(self.function(*arguments))
        except Exception as error:
            answer = _packed_error(error)
        return answer, time.process_time() - started


def _packed_error(error: Exception) -> bytes:
    story = "".join(traceback.format_exception(error))
    if not isinstance(error, UserError):
        error.add_note(f"On the actor:\n{story}")
    try:
        pickle.loads(packed := dumps(error))
    except Exception:  # many exceptions cannot be rebuilt from their arguments
        return dumps(RuntimeError(story))
    return packed


@dataclass
class _Member:
    name: str
    handle: Any
    failed_starts: int
    placed: bool = False
    ready: bool = False


class Crew:
    def __init__(self, function: Callable[..., Any], threads: int, same_machine: bool) -> None:
        self._same_machine = same_machine
        self._parcel = ray.put(self.pack(function))
        self._surroundings = _Surroundings(sys.path, os.environ.get("HOME")) if same_machine else None
        self._kind: Any = ray.remote(num_cpus=threads)(_Hand)
        self._members: dict[str, _Member] = {}
        self._idle: deque[_Member] = deque()
        self._awaited: dict[Any, tuple[_Member, int | None]] = {}  # by reference: who is at which call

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
            self._hire(f"actor-{number}", 0)
        while self._awaited:
            self._hear()

    def dismiss(self) -> None:
        for member in self._members.values():
            ray.kill(member.handle)

    def map(self, calls: Sequence[tuple[Any, ...]]) -> Iterator[Outcome]:
        """The outcome of calling the function with each tuple of arguments, as they come."""
        waiting, left = deque(range(len(calls))), len(calls)
        deaths: Counter[int] = Counter()
        self._assign(calls, waiting)
        while left:
            member, call, answer = self._hear()
            if call is not None and answer is None and deaths[call] < _TRIES - 1:
                deaths[call] += 1
                waiting.appendleft(call)
                call = None
            self._assign(calls, waiting)
            if call is not None:
                left -= 1
                value, cpu_s = (pickle.loads(answer[0]), answer[1]) if answer else (Died(_DIED), 0.0)
                yield Outcome(call, value, member.name, cpu_s)

    def _assign(self, calls: Sequence[tuple[Any, ...]], waiting: deque[int]) -> None:
        while waiting and self._idle:
            member, call = self._idle.popleft(), waiting.popleft()
            self._awaited[member.handle.call.remote(*calls[call])] = member, call

    def _hire(self, name: str, failed_starts: int) -> None:
        member = self._members[name] = _Member(name, self._kind.remote(), failed_starts)
        self._awaited[member.handle.greet.remote()] = member, None

    def _hear(self) -> tuple[_Member, int | None, Any]:
        """Wait for an actor: who it is, the call that it was at if any, and its answer unless it died."""
        working = any(member.placed for member, _ in self._awaited.values())
        done, _ = ray.wait(list(self._awaited), timeout=None if working else _PATIENCE_SECONDS)
        if not done:
            raise UserError(
                f"After {_PATIENCE_SECONDS} s, Ray has not started {len(self._awaited)} "
                f"of the {len(self._members)} workers. Its CPUs may be taken: ask for fewer."
            )
        member, call = self._awaited.pop(done[0])
        try:
            answer = ray.get(done[0])
        except RayError as error:
            self._replace(member, error)
            return member, call, None
        if not member.placed:
            member.placed = True
            self._awaited[member.handle.learn.remote(self._parcel, self._surroundings)] = member, None
        elif not member.ready and answer:
            raise UserError(f"A worker cannot load the task ({answer}). Install what it needs on every node.")
        else:
            member.ready = True
            self._idle.append(member)
        return member, call, answer

    def _replace(self, member: _Member, error: RayError) -> None:
        """The new actor joins when the cluster has a place for it; the others carry on meanwhile."""
        ray.kill(member.handle)
        failed_starts = 0 if member.ready else member.failed_starts + 1
        if failed_starts == _TRIES:
            raise UserError(f"A worker died {_TRIES} times while it started. Ray says: {error}")
        self._hire(member.name, failed_starts)
        # Idle actors may have gone with the same node, and a call must not use up its tries on them.
        while self._idle:
            other = self._idle.popleft()
            self._awaited[other.handle.greet.remote()] = other, None
