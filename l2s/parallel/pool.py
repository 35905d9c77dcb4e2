"""A pool of Ray actors. Each holds the data, and is sent what it lacks of the weights that a chunk sees."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, ref

import ray

from l2s.config.setup import Setup
from l2s.core.arrays import Weights
from l2s.core.errors import UserError
from l2s.inference.scoring import HeldOut
from l2s.parallel.actors import ActorPool, Call, Died, actor_pool
from l2s.parallel.remote_collector import Recipe, RemoteCollector
from l2s.plain import machine_code
from l2s.policies.predictor import Predictor
from l2s.training.collector import ChunkResult, Job
from l2s.training.pool import InProcess, Pending, Pool
from l2s.training.versions import Snapshot, Version

_INLINE_BYTES = 100_000  # less is cheaper to send with each call


@contextmanager
def actors(setup: Setup) -> Iterator[Callable[[InProcess, HeldOut | None], Pool]]:
    """Starts `--workers` actors, which import their libraries while the caller prepares the run.

    It gives the function that hands them the data. A Ray that it has started ends with the block.
    """
    flags, training = setup.flags, setup.training
    assert flags.workers
    machine_code.withdraw()
    device = "cuda" if flags.worker_gpus else "cpu"
    modules = [__name__, type(setup.task).__module__, setup.policy.kind.__module__]
    with actor_pool(
        flags.workers, flags.ray_address, flags.threads, device, flags.worker_gpus, modules
    ) as pool:

        def loaded(local: InProcess, dev: HeldOut | None) -> Pool:
            pool.load(RemoteCollector(local, dev, flags.threads, device, training.local_steps))
            pool.depth = 2 if training.lag else 1
            return RemotePool(pool)

        yield loaded


class RemotePool:
    def __init__(self, pool: ActorPool) -> None:
        self._pool = pool
        self._algorithm: Any = None
        self._packed: Any = None
        self._wholes: WeakKeyDictionary[Snapshot, Any] = WeakKeyDictionary()  # in the object store
        self._changes: WeakKeyDictionary[Snapshot, Any] = WeakKeyDictionary()
        self._starts: WeakKeyDictionary[Version, Any] = WeakKeyDictionary()

    def submit(self, jobs: Sequence[Job], version: Version) -> Pending:
        if self._algorithm is not jobs[0].algorithm:  # it may come from a file that actors cannot import
            self._algorithm, self._packed = jobs[0].algorithm, self._pool.pack(jobs[0].algorithm)
        count = min(len(self._pool), len(jobs))  # one call for each actor, since it costs the trainer 1 ms
        packed = [replace(job, algorithm=self._packed) for job in jobs]
        groups = [packed[len(jobs) * at // count : len(jobs) * (at + 1) // count] for at in range(count)]
        return partial(self._results, groups, self._started(groups, version))

    def drop(self) -> None:
        self._pool.drop_waiting()

    @property
    def cpu_s(self) -> float:
        return self._pool.cpu_s

    def decode(self, dev: HeldOut, version: Version) -> list[Any]:
        depth, self._pool.depth = self._pool.depth, 1
        parts = [self._pool.outcome(call).value for call in self._started(range(len(dev.parts) + 1), version)]
        self._pool.depth = depth
        # An output need not be picklable. A fault of the task's recurs here, where it is reported as usual.
        predictor = Predictor(dev.task, version.ensemble)
        return [
            dev.part(predictor, at) if isinstance(one, Exception) else one for at, one in enumerate(parts)
        ]

    def _started(self, work: Sequence[list[Job] | int], version: Version) -> list[Call]:
        calls = [Call(partial(self._arguments, own, version)) for own in work]
        self._pool.submit(calls)
        return calls

    def _results(self, groups: Sequence[list[Job]], calls: Sequence[Call]) -> list[ChunkResult] | None:
        results = []
        for jobs, call in zip(groups, calls, strict=True):
            _, done, worker, cpu_s, wall_s = self._pool.outcome(call)
            if isinstance(done, Died):
                numbers = ", ".join(map(str, sorted(index + 1 for job in jobs for index in job.ids)))
                raise UserError(f"The chunk with the training examples {numbers} cannot be done. {done}")
            if isinstance(done, Exception):
                raise done
            if None in done:
                return None
            times = {"cpu_s": cpu_s / len(done), "wall_s": wall_s / len(done)}
            results += [replace(result, worker=worker, **times) for result in done]
        return results

    def _arguments(self, work: list[Job] | int, version: Version, held: dict[int, Any]) -> list[Any]:
        """`held` are the snapshots that the actor has. The references are weak, as actors may idle."""
        recipes, pieces = [], []
        for snapshot in version.snapshots:
            base, own = (snapshot.name, []) if snapshot.name in held else self._way(held, snapshot)
            recipes.append(Recipe(snapshot.name, base, len(own), snapshot.change is not None))
            pieces += own
        if isinstance(work, list):  # dev is decoded beside the weights that the next epoch goes on from
            held.clear()
        held |= {snapshot.name: ref(snapshot) for snapshot in version.snapshots}
        pieces += [_stored(self._starts, version, lambda: version.start)] if version.start else []
        return [pickle.dumps((work, list(version.ensemble.shares), recipes)), *pieces]

    def _way(self, held: dict[int, Any], wanted: Snapshot) -> tuple[int | None, list[Any]]:
        """A snapshot that the actor holds and the changes since, or else None and the whole weights."""
        for name, reference in held.items():
            if (base := reference()) and wanted in (later := list(base.later())):
                steps = later[: later.index(wanted) + 1]
                return name, [_stored(self._changes, step, step.change.forward) for step in steps]
        return None, [_stored(self._wholes, wanted, wanted.weights)]


def _stored(store: WeakKeyDictionary[Any, Any], key: object, make: Callable[[], Weights]) -> Any:
    """In the object store, from which each node fetches it once. Ray passes a small one fastest as bytes."""
    if key not in store:
        arrays = make()
        is_small = sum(array.nbytes for array in arrays.values()) <= _INLINE_BYTES
        store[key] = pickle.dumps(dict(arrays)) if is_small else ray.put(dict(arrays))
    return store[key]
