"""The collector as an actor holds it."""

import pickle
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from l2s.core.arrays import Weights
from l2s.core.errors import UserError
from l2s.core.task import Task
from l2s.core.text import shown
from l2s.plugins.hooks import HookError
from l2s.policies.base import Policy, PolicySpec
from l2s.policies.predictor import Ensemble, Predictor
from l2s.training.collector import ChunkResult, Collector, Job

_FRAMES = 4  # of a traceback, the innermost
_unpacked: Any = lru_cache(maxsize=1)(pickle.loads)


@dataclass(frozen=True)
class _Design:
    """A policy without its weights. Actors build it on the CPU, wherever the learner is."""

    spec: PolicySpec
    fitted: Mapping[str, Any]

    @staticmethod
    def of(policy: Policy) -> "_Design":
        return _Design(PolicySpec(type(policy), policy.options, policy.encoder), policy.fitted)

    def build(self, task: Task, threads: int) -> Policy:
        self.spec.kind.use_threads(threads)
        return self.spec.build(task, self.fitted)


class RemoteCollector:
    def __init__(self, collector: Collector, policy: Policy, threads: int) -> None:
        self._design, self._threads = _Design.of(policy), threads
        self._task, source = collector.teacher.task._having(), collector.teacher.source
        self._teaching = None
        if isinstance(source, Predictor):
            members, shares, source = source.ensemble.members, source.ensemble.shares, None
            self._teaching = _Design.of(members[0]), [member.weights() for member in members], shares
        self._bare = replace(collector, teacher=replace(collector.teacher, task=self._task, source=source))
        self._members: dict[str, Policy] = {}

    @cached_property
    def _untrained(self) -> Policy:
        return self._design.build(self._task, self._threads)

    @cached_property
    def _collector(self) -> Collector:
        if not self._teaching:
            return self._bare
        design, weights, shares = self._teaching
        ensemble = Ensemble(list(map(design.build(self._task, self._threads).with_weights, weights)), shares)
        return replace(
            self._bare, teacher=replace(self._bare.teacher, source=Predictor(self._task, ensemble))
        )

    def __call__(
        self, job: Job, shares: Sequence[float], names: Sequence[str], *weights: Weights
    ) -> ChunkResult:
        """Do a job under the ensemble with these weights. Equal names mean equal weights."""
        job = replace(job, algorithm=_unpacked(job.algorithm))
        spare = [self._members.pop(name) for name in list(self._members) if name not in names]
        for name, arrays in zip(names, weights, strict=True):
            if name not in self._members:
                self._members[name] = (spare.pop().refilled if spare else self._untrained.with_weights)(
                    arrays
                )
        ensemble = Ensemble([self._members[name] for name in names], shares)
        try:
            return self._collector.work(job, ensemble)
        except Exception as error:
            raise self._explained(error, job, ensemble) from None

    def _explained(self, error: Exception, job: Job, ensemble: Ensemble) -> UserError:
        """An example goes the same way alone as in its chunk, so the one at fault can be found."""
        where = f"the training examples {', '.join(str(index + 1) for index in sorted(job.ids))}"
        for row in job.ids.argsort():
            try:
                self._collector.work(replace(job, ids=job.ids[row : row + 1]), ensemble)
            except Exception as alone:
                index, error = job.ids[row], alone
                where = f"training example {index + 1}"
                if not isinstance(error, HookError):  # which shows the input itself
                    where += f", {shown(self._collector.examples[index].input)}"
                break
        if isinstance(error, UserError):
            return UserError(f"In {where}:\n{error}")
        lines = "".join(traceback.format_tb(error.__traceback__, limit=-_FRAMES)).splitlines()
        return UserError("\n".join([f"In {where}:", f"{type(error).__name__}: {error}", *lines]))
