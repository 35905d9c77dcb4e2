"""The collector as an actor holds it."""

import copy
import pickle
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from l2s.core.arrays import Weights
from l2s.core.errors import UserError
from l2s.core.task import Task
from l2s.formats.text import shown
from l2s.inference.scoring import HeldOut
from l2s.plain import machine_code
from l2s.plain.hooks import HookError
from l2s.policies.base import Policy, PolicySpec, WeightDelta
from l2s.policies.predictor import Ensemble, Predictor
from l2s.training.collector import ChunkResult, Collector, Job
from l2s.training.pool import InProcess
from l2s.training.versions import Version, copied

_FRAMES = 4  # of a traceback, the innermost
_unpacked: Any = lru_cache(maxsize=1)(pickle.loads)


@dataclass(frozen=True)
class _Design:
    """A policy without its weights."""

    spec: PolicySpec
    fitted: Mapping[str, Any]

    @staticmethod
    def of(policy: Policy) -> "_Design":
        return _Design(PolicySpec(type(policy), policy.options, policy.encoder), policy.fitted)

    def build(self, task: Task, threads: int, device: str) -> Policy:
        self.spec.kind.use_threads(threads)
        return self.spec.build(task, self.fitted, 0, device)


class PackedEnsemble(NamedTuple):
    """A trained policy as it is sent to actors."""

    design: _Design
    weights: list[Weights]
    shares: Sequence[float]

    @staticmethod
    def of(ensemble: Ensemble) -> "PackedEnsemble":
        members = ensemble.members
        return PackedEnsemble(_Design.of(members[0]), [one.weights() for one in members], ensemble.shares)

    def build(self, task: Task, threads: int, device: str) -> Ensemble:
        untrained = self.design.build(task, threads, device)
        return Ensemble(list(map(untrained.with_weights, self.weights)), self.shares)


class Recipe(NamedTuple):
    """How an actor comes by the weights of one snapshot, from the next `pieces` arguments of its call."""

    name: int
    base: int | None  # the snapshot that the pieces change; if None, the one piece is the whole weights
    pieces: int
    changing: bool  # whether changes may follow


class RemoteCollector:
    def __init__(
        self, local: InProcess, dev: HeldOut | None, threads: int, device: str, local_steps: bool
    ) -> None:
        collector, self._objective = local.collector, local.objective
        self._design, self._threads, self._device = _Design.of(local.policy), threads, device
        self._initial = local.policy.weights() if local_steps else None  # for the parts that do not learn
        self._task, source = collector.teacher.task._having(), collector.teacher.source
        self._teaching = None
        if isinstance(source, Predictor):
            self._teaching, source = PackedEnsemble.of(source.ensemble), None
        self._bare = replace(collector, teacher=replace(collector.teacher, task=self._task, source=source))
        self._dev = copy.copy(dev)
        if self._dev:
            self._dev.task = self._task
        self._code = machine_code.offered() if getattr(self._task, "compiled", None) is True else {}
        self._held: dict[int, tuple[Policy, Weights]] = {}

    @cached_property
    def _untrained(self) -> Policy:
        machine_code.receive(self._code)
        return self._design.build(self._task, self._threads, self._device)

    @cached_property
    def _local(self) -> InProcess:
        policy = self._untrained.with_weights(self._initial) if self._initial else self._untrained
        return InProcess(self._collector(), policy, self._objective)

    def _collector(self) -> Collector:
        if not self._teaching:
            return self._bare
        ensemble = self._teaching.build(self._task, self._threads, self._device)
        return replace(
            self._bare, teacher=replace(self._bare.teacher, source=Predictor(self._task, ensemble))
        )

    def __call__(self, call: bytes, *sent: Any) -> Any:
        """Do some chunks, or the part of dev with that number. The start of local steps is sent last."""
        work, shares, recipes = pickle.loads(call)
        pieces = [pickle.loads(piece) if isinstance(piece, bytes) else piece for piece in sent]
        ensemble = Ensemble(self._policies(recipes, pieces, isinstance(work, list)), shares)
        if self._dev and isinstance(work, int):
            return self._dev.part(Predictor(self._task, ensemble), work)
        return [self._work(job, Version(ensemble, pieces[-1] if self._initial else {})) for job in work]

    def _policies(self, recipes: Sequence[Recipe], pieces: Sequence[Weights], only: bool) -> list[Policy]:
        """With `only`, it lets go of all other snapshots."""
        held, needed = self._held, {recipe.base for recipe in recipes}
        spare = [held.pop(name)[0] for name in list(held) if only and name not in needed]
        for name, base, count, changing in recipes:
            own, pieces = pieces[:count], pieces[count:]
            if base is None:  # the object store's arrays are read-only
                arrays = copied(own[0]) if changing else own[0]
                policy = (spare.pop().refilled if spare else self._untrained.with_weights)(arrays)
            else:
                policy, arrays = held.pop(base)
                for change in own:
                    WeightDelta.apply(change, arrays)
                policy = policy.refilled(arrays) if own else policy
            held[name] = policy, arrays if changing else {}
        return [held[recipe.name][0] for recipe in recipes]

    def _work(self, job: Job, version: Version) -> ChunkResult | None:
        job = replace(job, algorithm=_unpacked(job.algorithm))
        try:
            return self._local.work(job, version)
        except Exception as error:
            raise self._explained(error, job, version) from None

    def _explained(self, error: Exception, job: Job, version: Version) -> UserError:
        """An example goes the same way alone as in its chunk, so the one at fault can be found."""
        where = f"the training examples {', '.join(str(index + 1) for index in sorted(job.ids))}"
        for row in job.ids.argsort():
            try:
                self._local.work(replace(job, ids=job.ids[row : row + 1]), version)
            except Exception as alone:
                index, error = job.ids[row], alone
                where = f"training example {index + 1}"
                if not isinstance(error, HookError):  # which shows the input itself
                    where += f", {shown(self._bare.examples[index].input)}"
                break
        if isinstance(error, UserError):
            return UserError(f"In {where}:\n{error}")
        lines = "".join(traceback.format_tb(error.__traceback__, limit=-_FRAMES)).splitlines()
        return UserError("\n".join([f"In {where}:", f"{type(error).__name__}: {error}", *lines]))
