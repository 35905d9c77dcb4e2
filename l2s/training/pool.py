"""Where chunks are done and dev is decoded: in process here, or on the actors of `l2s.parallel`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, cast

from l2s.encoders.base import collecting
from l2s.host.clock import limited
from l2s.inference.scoring import HeldOut
from l2s.objectives.base import Objective
from l2s.policies.adam import AdamLearner
from l2s.policies.base import Policy
from l2s.policies.predictor import Predictor
from l2s.search.streams import stream
from l2s.training.budget import Budget
from l2s.training.collector import ChunkResult, Collector, Job
from l2s.training.versions import Version, copied

Pending = Callable[[], list[ChunkResult] | None]
"""Waits for a batch's results, in the order of its jobs. None means that one of them ran out of time."""


class Pool(Protocol):
    @property
    def cpu_s(self) -> float:
        """Spent in other processes so far."""

    def submit(self, jobs: Sequence[Job], version: Version) -> Pending:
        """Start a batch. Later updates do not change its results."""

    def drop(self) -> None:
        """The batches that are pending are no longer wanted."""

    def decode(self, dev: HeldOut, version: Version) -> list[Any]:
        """Each `dev.part`."""


@dataclass(frozen=True)
class InProcess:
    """An actor holds one too, so both do a chunk in the same way."""

    collector: Collector
    policy: Policy  # the one that learns; under `local_steps`, chunks take their steps on a copy
    objective: Objective
    cpu_s: float = 0.0

    def submit(self, jobs: Sequence[Job], version: Version) -> Pending:
        results = []
        for job in jobs:
            if (result := self.work(job, version)) is None:
                return lambda: None
            results.append(result)
        return lambda: results

    def drop(self) -> None:
        pass

    def decode(self, dev: HeldOut, version: Version) -> list[Any]:
        return [dev.part(Predictor(dev.task, version.ensemble), at) for at in range(len(dev.parts) + 1)]

    def work(self, job: Job, version: Version) -> ChunkResult | None:
        seconds = Budget.chunk(job.deadline - time.time())
        with collecting():
            result = limited(seconds, lambda: self.collector.work(job, version.ensemble))
        if result is None or not version.start:
            return result
        rng, (first, last) = (
            stream("steps", self.collector.teacher.seed, job.epoch, int(job.ids[0])),
            job.done,
        )
        taken = self._copy.take(version.start, result.prepared, lambda at: first + at * (last - first), rng)
        return replace(result, prepared=taken)

    @cached_property
    def _copy(self) -> AdamLearner:
        return cast(
            AdamLearner, self.policy.with_weights(copied(self.policy.weights())).learner(self.objective)
        )
