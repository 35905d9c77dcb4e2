"""Turns a chunk (a part of a batch of examples) into training data, in process or on a Ray actor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from l2s.algorithms.base import Algorithm
from l2s.core.arrays import Floats, Ints
from l2s.core.errors import UserError
from l2s.core.scorer import Scorer
from l2s.core.space import Agent, EpisodeRequest, Episodes, Reference, Space, States
from l2s.core.task import Example, Task
from l2s.policies.predictor import Ensemble, Predictor
from l2s.search.combined import BestOf
from l2s.search.demonstrations import Recorded, Recording
from l2s.search.references import CountedReference, NoisyReference, PolicyReference, narrowed, reference_names
from l2s.search.rollout import RollOutShortcuts, loss_to_come
from l2s.search.search import Search
from l2s.search.streams import RandomStreams
from l2s.training.cost_scale import CostScale


@dataclass(frozen=True)
class Job:
    algorithm: Algorithm
    epoch: int
    ids: Ints  # the chunk's indices in the training set
    progress: float = 0.0  # the fraction of the run's budget that is used
    scale: CostScale = field(default_factory=CostScale)  # of the earlier batches
    done: tuple[float, float] = (0.0, 0.0)  # of the learning-rate schedule, before and after its batch
    deadline: float = math.inf  # when --minutes ends, by `time.time`
    seconds: float = math.inf  # for the chunk's roll-outs


@dataclass(frozen=True)
class ChunkResult:
    prepared: Any  # for `Learner.update`
    states: int
    ties: int
    evaluations: int  # states in which the learned policy was asked
    queries: int  # states in which the reference was asked
    worker: str | None = None  # the actor that did it
    cpu_s: float = 0.0  # spent outside the training process
    wall_s: float = 0.0  # for which that actor was busy
    scale: CostScale = field(default_factory=CostScale)  # of this chunk's regrets
    remarks: tuple[str, ...] = ()  # what the user is told once in a run


@dataclass(frozen=True)
class Teacher:
    """The factory of each chunk's `Reference`."""

    task: Task
    source: str | Predictor | None  # names of the task's, a trained run, or no reference at all
    noise: float
    seed: int
    known: tuple[int, ...] | None = None  # `Space.slots` when that run was trained

    def reference(self, space: Space, targets: Sequence[Any], ids: Ints) -> Reference:
        if self.source is None:
            return _NoReference()
        if isinstance(self.source, str):
            names = reference_names(self.source, self.task.references()) or [self.source]
            each = [self.task.make_reference(name, space, targets) for name in names]
        else:
            each = [PolicyReference(*self.source.bind(narrowed(space, self.known)))]
        if self.noise:
            # Always epoch 0, so that a noisy reference makes the same errors in every epoch.
            each = [
                NoisyReference(space, true, self.noise, RandomStreams(self.seed, 0, ids)) for true in each
            ]
        if len(each) == 1:
            return each[0]
        if space.has_chance:
            raise UserError("Under chance, --reference takes one rule: the best of several needs hindsight.")
        loss = self.task.make_loss(space, targets)
        return BestOf(each, partial(loss_to_come, space, loss, shortcuts=RollOutShortcuts()))


@dataclass(frozen=True)
class Collector:
    teacher: Teacher
    examples: Sequence[Example]  # the encoded training set
    needs_rivals: bool = False  # as the objective says
    recordings: Sequence[Recording] | None = None  # for each example, if they take the reference's place
    scale_costs: bool = False
    centred: bool = True  # as `Search` takes it

    def search(self, epoch: int, ids: Ints, ensemble: Ensemble | None) -> Search:
        """The chunk, ready for an algorithm. Without a policy, only the reference can act."""
        task, streams = self.teacher.task, RandomStreams(self.teacher.seed, epoch, ids)
        chunk = [self.examples[index] for index in ids.tolist()]
        if task.augments and not self.recordings:
            chunk = [
                task.augment(example, streams.generator("vary", row)) for row, example in enumerate(chunk)
            ]
        space, targets = task.make_space([input for input, _ in chunk]), [target for _, target in chunk]
        space.reseed(streams.seeds("events", np.arange(len(ids))))
        learned: Any = (None, None) if ensemble is None else ensemble.bind(space, streams)
        if self.recordings:
            reference: Reference = Recorded(space, [self.recordings[index] for index in ids])
        else:
            reference = self.teacher.reference(space, targets, ids)
        loss = task.make_loss(space, targets)
        return Search(
            space, loss, reference, learned[0], learned[1], streams, self.needs_rivals, _centred=self.centred
        )

    def work(self, job: Job, ensemble: Ensemble) -> ChunkResult:
        search = self.search(job.epoch, job.ids, ensemble)
        policy, reference = _Counted(search.learned, search.scorer), search.reference
        counted = list(
            map(CountedReference, reference.agents if isinstance(reference, BestOf) else [reference])
        )
        if not self.recordings:
            reference = replace(reference, agents=counted) if isinstance(reference, BestOf) else counted[0]
        search = replace(search, reference=reference, learned=policy, scorer=policy)
        batch = job.algorithm.collect(replace(search, progress=job.progress, _seconds=job.seconds))
        scale = CostScale()
        if self.scale_costs and not job.algorithm._scales_costs():
            batch, scale = job.scale.scaled(batch)
        prepared = ensemble.members[-1].prepare(search.space, batch)
        return ChunkResult(
            prepared,
            len(batch.states),
            int(batch.ties.sum()),
            policy.evaluations,
            sum(one.queries for one in counted),
            scale=scale,
            remarks=tuple(search._remarks),
        )


class _Counted(Scorer):
    def __init__(self, agent: Agent, scorer: Scorer) -> None:
        assert isinstance(agent, Scorer)
        self.agent, self.scorer, self.evaluations = agent, scorer, 0

    def act(self, states: States) -> Ints:
        self.evaluations += len(states)
        return self.agent.act(states)

    def run_episodes(self, states: States, request: EpisodeRequest) -> Episodes | None:
        episodes = self.agent.run_episodes(states, request)
        self.evaluations += episodes.decisions if episodes else 0
        return episodes

    def top(self, states: States, k: int) -> tuple[Ints, Floats]:
        self.evaluations += len(states)
        return self.scorer.top(states, k)

    def log_prob(self, states: States, actions: Ints) -> Floats:
        self.evaluations += len(states)
        return self.scorer.log_prob(states, actions)

    def sample(self, states: States, uniform: Floats, temperature: float) -> tuple[Ints, Floats]:
        self.evaluations += len(states)
        return self.agent.sample(states, uniform, temperature)


class _NoReference(Reference):
    def best(self, states: States) -> Ints:
        raise AssertionError("a run without a reference asked for one")
