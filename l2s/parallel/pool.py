"""A pool of Ray actors. Each holds the training set, and does chunks with the weights that it is sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray

from l2s.config.flags import Flags
from l2s.core.errors import UserError
from l2s.parallel.actors import ActorPool, Died, actor_pool
from l2s.parallel.remote_collector import RemoteCollector
from l2s.policies.base import Policy
from l2s.policies.predictor import Ensemble
from l2s.training.collector import ChunkResult, Collector, Job, Pool

_COPIES = 4  # of the weights, that the object store has room for


@contextmanager
def actors(collector: Collector, policy: Policy, flags: Flags) -> Iterator[Pool]:
    """`flags.workers` actors, on the cluster at `flags.ray_address` or on a Ray that ends with the block."""
    assert flags.workers
    remote = RemoteCollector(collector, policy, flags.threads)
    size = sum(array.nbytes for array in policy.weights().values())
    with actor_pool(remote, flags.workers, flags.ray_address, flags.threads, _COPIES * size) as pool:
        yield RemotePool(pool)


class RemotePool:
    def __init__(self, pool: ActorPool) -> None:
        self._pool = pool
        self._algorithm: Any = None
        self._packed: Any = None
        self._sent: list[tuple[Policy, Any]] = []  # the last members, with their weights in the store

    def run(self, jobs: Sequence[Job], ensemble: Ensemble) -> list[ChunkResult]:
        weights = self.broadcast(ensemble)
        names = [reference.hex() for reference in weights]
        if self._algorithm is not jobs[0].algorithm:  # it may come from a file that actors cannot import
            self._algorithm, self._packed = jobs[0].algorithm, self._pool.pack(jobs[0].algorithm)
        results = {}
        for call, result, worker, cpu_s in self._pool.map(
            [(replace(job, algorithm=self._packed), ensemble.shares, names, *weights) for job in jobs]
        ):
            if isinstance(result, Died):
                numbers = ", ".join(str(index + 1) for index in sorted(jobs[call].ids))
                raise UserError(f"The chunk with the training examples {numbers} cannot be done. {result}")
            if isinstance(result, Exception):
                raise result
            results[call] = replace(result, worker=worker, cpu_s=cpu_s)
        return [results[call] for call in range(len(jobs))]

    def broadcast(self, ensemble: Ensemble) -> list[Any]:
        """A reference to each member's weights. Members that no longer learn are stored only once."""
        known = {id(member): reference for member, reference in self._sent} if ensemble.frozen else {}
        self._sent = [
            (member, known.get(id(member)) or ray.put(dict(member.weights()))) for member in ensemble.members
        ]
        return [reference for _, reference in self._sent]
