"""Turns one chunk of examples into what the learner needs. The same code runs in process and on actors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from l2s.algorithms import Algorithm
from l2s.arrays import Floats, Ints
from l2s.policies.base import Scorer
from l2s.search.chance import Chance
from l2s.search.predictor import Ensemble, Predictor
from l2s.search.references import NoisyReference, PolicyReference, narrowed
from l2s.search.search import Search
from l2s.space import Driver, Reference, Space, States
from l2s.task import Example, Task


@dataclass(frozen=True)
class Job:
    algorithm: Algorithm
    pass_: int
    ids: Ints  # the chunk's places in the training set


@dataclass(frozen=True)
class Report:
    prepared: Any  # for `Learner.update`
    states: int
    ties: int
    evaluations: int  # states in which the learned policy was asked
    worker: str | None = None  # the actor that did it
    cpu_s: float = 0.0  # spent outside the training process


@dataclass(frozen=True)
class Teacher:
    """Makes the run's reference for a batch."""

    task: Task
    source: str | Predictor | None  # the name of one of the task's, a trained run, or no reference at all
    noise: float
    seed: int
    known: tuple[int, ...] | None = None  # the sizes of the slots that a trained run knows

    def reference(self, space: Space, targets: Sequence[Any], ids: Ints) -> Reference:
        if self.source is None:
            return _NoReference()
        if isinstance(self.source, str):
            true = self.task.make_reference(self.source, space, targets)
        else:
            true = PolicyReference(*self.source.bind(narrowed(space, self.known)))
        # The pass is left out: a noisy reference is one fixed policy, whose errors do not average away.
        return NoisyReference(space, true, self.noise, Chance(self.seed, 0, ids)) if self.noise else true


@dataclass(frozen=True)
class Workshop:
    teacher: Teacher
    examples: Sequence[Example]  # the encoded training set
    contrast: bool

    def search(self, pass_: int, ids: Ints, ensemble: Ensemble | None) -> Search:
        """The chunk, ready for an algorithm. Without a policy, only the reference can drive."""
        task, chance = self.teacher.task, Chance(self.teacher.seed, pass_, ids)
        chunk = [self.examples[index] for index in ids]
        if task.varies:
            chunk = [task.vary(example, chance.generator("vary", row)) for row, example in enumerate(chunk)]
        space, targets = (
            task.make_space([example.input for example in chunk]),
            [example.target for example in chunk],
        )
        learned: Any = (None, None) if ensemble is None else ensemble.bind(space, chance)
        reference = self.teacher.reference(space, targets, ids)
        return Search(space, task.make_loss(space, targets), reference, *learned, chance, self.contrast)  # type: ignore[call-arg]

    def work(self, job: Job, ensemble: Ensemble) -> Report:
        search = self.search(job.pass_, job.ids, ensemble)
        counted = _Counted(search.learned, search.scorer)
        lesson = job.algorithm.lesson(replace(search, learned=counted, scorer=counted))
        prepared = ensemble.members[-1].prepare(search.space, lesson)
        return Report(prepared, len(lesson.states), int(lesson.ties.sum()), counted.evaluations)


class Pool(Protocol):
    """Where jobs are done."""

    def run(self, jobs: Sequence[Job], ensemble: Ensemble) -> list[Report]:
        """A report for each job, in order."""


@dataclass(frozen=True)
class InProcess:
    workshop: Workshop

    def run(self, jobs: Sequence[Job], ensemble: Ensemble) -> list[Report]:
        return [self.workshop.work(job, ensemble) for job in jobs]


class _Counted(Scorer):
    def __init__(self, driver: Driver, scorer: Scorer) -> None:
        self.driver, self.scorer, self.evaluations = driver, scorer, 0

    def act(self, states: States) -> Ints:
        self.evaluations += len(states)
        return self.driver.act(states)

    def top(self, states: States, k: int) -> Ints:
        self.evaluations += len(states)
        return self.scorer.top(states, k)

    def confidence(self, states: States, actions: Ints) -> Floats:
        self.evaluations += len(states)
        return self.scorer.confidence(states, actions)


class _NoReference(Reference):
    def best(self, states: States) -> Ints:
        raise AssertionError("a run without a reference asked for one")
