"""The training loop: epochs, batches, selection on dev, and checkpoints."""

import gc
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, cast

import numpy as np

from l2s.algorithms.base import Algorithm, Schedule
from l2s.config.setup import Setup
from l2s.core.arrays import Ints, Weights
from l2s.core.errors import UserError
from l2s.core.task import Task
from l2s.formats.text import scores_line
from l2s.host.clock import cpu_time
from l2s.host.interrupts import StopRequest, deferred_interrupt
from l2s.inference.scoring import Decoded, HeldOut, Scores
from l2s.policies.adam import AdamLearner
from l2s.search.streams import stream
from l2s.store.directory import Store
from l2s.training.batches import epoch_batches
from l2s.training.budget import Budget
from l2s.training.collector import ChunkResult, Job
from l2s.training.cost_scale import CostScale
from l2s.training.idling import idle_actors
from l2s.training.log import Log
from l2s.training.pool import Pending, Pool
from l2s.training.progress import Progress
from l2s.training.saving import Saver
from l2s.training.versions import PolicyHistory, Version

_CHECKPOINT_SECONDS = 300  # within a long epoch


@dataclass
class EpochStats:
    """Sums over the epoch so far."""

    batches: int = 0
    states: int = 0
    ties: int = 0
    objective: float = 0.0
    chunks: dict[str, int] = field(default_factory=dict)  # by actor

    def add(self, results: Sequence[ChunkResult], objective: float) -> None:
        self.batches += 1
        self.objective += objective
        for result in results:
            self.states += result.states
            self.ties += result.ties
            if result.worker:
                self.chunks[result.worker] = self.chunks.get(result.worker, 0) + 1


@dataclass
class TrainerState:
    """Where a run is. A checkpoint is this and the schedule's state."""

    passes: int = 0  # finished
    stats: EpochStats = field(default_factory=EpochStats)
    warming: bool = False
    done: bool = False
    updated: bool = True  # whether any batch has been learnt from
    seconds: float = 0.0  # of wall time, which --minutes limits
    cpu_s: float = 0.0  # in roll-ins, roll-outs and updates
    evaluations: int = 0
    queries: int | None = 0  # to the reference; None if they were not counted from the start
    best: float | None = None  # the chosen pass's score on dev, with more as better
    best_pass: int = 0  # the last epoch with the best score
    improved: int = 0  # the first epoch with it
    warmup: Scores | None = None  # on dev, when the warm-up ended
    log_bytes: int = 0
    scale: CostScale = field(default_factory=CostScale)  # of the regrets since the warm-up

    @staticmethod
    def stored(notes: dict[str, Any]) -> "TrainerState":
        parts: dict[str, Any] = {"stats": EpochStats(**notes["stats"]), "scale": CostScale(**notes["scale"])}
        return TrainerState(**notes | parts)


def restored(setup: Setup, schedule: Schedule, store: Store) -> tuple[TrainerState, PolicyHistory]:
    """The run as its checkpoint has it, or at its start. The schedule is brought to the same point."""
    versions = PolicyHistory(schedule, setup.training, bool(setup.flags.workers))
    if not store.checkpoint_file.exists():
        return TrainerState(updated=False, warming=setup.algorithm.warm_up() is not None), versions
    arrays, notes = store.checkpoint()
    versions.restore(arrays, notes.pop("lagged"))
    state = TrainerState.stored(notes)
    if not state.done:
        schedule.restore({name: array for name, array in arrays.items() if not name.startswith("lagged/")})
    return state, versions


@dataclass
class _Load:
    """Seconds of an epoch, since its start or a resume."""

    actors_cpu_began: float
    began: float = field(default_factory=time.monotonic)
    cpu_began: float = field(default_factory=cpu_time)
    on_actors: float = 0.0
    updating: float = 0.0


@dataclass
class Trainer:
    setup: Setup
    task: Task
    sizes: Ints  # of the training examples
    schedule: Schedule
    pool: Pool
    dev: HeldOut | None
    store: Store
    log: Log
    progress: Progress
    state: TrainerState
    versions: PolicyHistory
    _chosen: list[Decoded] | None = None
    _said: set[str] = field(default_factory=set)
    _advised: str | None = None
    _epochs_here: int = 0

    def run(self) -> list[Decoded] | None:
        """Train to the end of the budget. Ctrl-C and SIGTERM take effect after a checkpoint.

        It returns the best pass's outputs on dev, unless that pass came before a resume.
        """
        self._origin = time.monotonic() - self.state.seconds
        self._saver = Saver(self.store, background=bool(self.setup.flags.workers))
        with deferred_interrupt() as interrupted, _data_frozen(), self._saver:
            while not self.state.done:
                self._epoch(interrupted)
        return self._chosen

    def _epoch(self, interrupted: StopRequest) -> None:
        state, training, self._load = self.state, self.setup.training, _Load(self.pool.cpu_s)
        warm_up = self.setup.algorithm.warm_up()
        until, algorithm = warm_up if warm_up and state.warming else (1.0, self.setup.algorithm)
        if state.warming and (epochs := self.setup.flags.epochs):
            until = min(max(round(until * epochs), 1), epochs - 1) / epochs  # whole epochs
        rng = stream("order", self.setup.flags.seed, state.passes)
        batches = epoch_batches(self.sizes, training, rng)
        pending: deque[Pending] = deque()
        for number in range(state.stats.batches, len(batches)):
            started = cpu_time()
            self.versions.advance(state.scale)
            self.progress.doing(f"pass {state.passes + 1}", self._progress(number / len(batches)))
            with interrupted.abandoning():
                if not interrupted.is_set():
                    for later in range(number + len(pending), min(number + training.lag + 1, len(batches))):
                        pending.append(self._submit(algorithm, batches, later, later - number))
                    results = pending.popleft()()
            if interrupted.is_set() or self._saver.due(_CHECKPOINT_SECONDS):
                self._require_finite(self.schedule.policy.weights())
                self._checkpoint()
                if interrupted.is_set():
                    raise KeyboardInterrupt
            if results is None:  # --minutes ran out within the batch
                break
            self._learn(results, number, len(batches))
            state.cpu_s += cpu_time() - started + sum(result.cpu_s for result in results)
            self._saver.check()
            if self._progress((number + 1) / len(batches)) >= until:
                break
        self.pool.drop()
        if state.passes and state.stats.batches < (len(batches) if self.schedule.whole_epochs else 1):
            state.done = True
            self._checkpoint()
            return
        self._end_epoch(self._progress(state.stats.batches / len(batches)) >= until)

    def _submit(self, algorithm: Algorithm, batches: list[list[Ints]], number: int, ahead: int) -> Pending:
        version, progress = self.versions.seen(ahead), self._progress(number / len(batches))
        done = self._done(number, len(batches))
        budget = Budget(self.setup.flags.minutes)
        job = Job(
            algorithm,
            self.state.passes,
            batches[number][0],
            progress,
            version.scale,
            (done(0), done(1)),
            time.time() + budget.seconds - (time.monotonic() - self._origin),
            budget.roll_outs(len(batches[number])),
        )
        return self.pool.submit([replace(job, ids=ids) for ids in batches[number]], version)

    def _done(self, number: int, batches: int) -> Callable[[float], float]:
        """From the finished fraction of a batch's update to that of the learning-rate schedule."""

        def done(share: float) -> float:
            of_epoch = (number + share) / batches
            return self.schedule.progress(self._progress(of_epoch), of_epoch)

        return done

    def _learn(self, results: Sequence[ChunkResult], number: int, batches: int) -> None:
        state, started = self.state, time.monotonic()
        for remark in sorted({remark for result in results for remark in result.remarks} - self._said):
            self._said.add(remark)
            self.progress.say(remark)
        rng = stream("update", self.setup.flags.seed, state.passes, number)
        prepared = [result.prepared for result in results]
        if self.setup.training.local_steps:
            objective = cast(AdamLearner, self.schedule.learner).merge(prepared, self.setup.training.lag + 1)
        else:
            objective = self.schedule.learn(prepared, self._done(number, batches), rng)
        if not math.isfinite(objective):
            raise self._diverged(f"The objective became {objective}")
        state.stats.add(results, objective)
        state.updated = True
        state.scale = sum((result.scale for result in results), state.scale)
        state.evaluations += sum(result.evaluations for result in results)
        if state.queries is not None:
            state.queries += sum(result.queries for result in results)
        self._load.on_actors += sum(result.wall_s for result in results)
        self._load.updating += time.monotonic() - started

    def _progress(self, of_epoch: float) -> float:
        """The fraction of the budget that is used."""
        epochs, minutes = self.setup.flags.epochs, self.setup.flags.minutes
        by_epochs = (self.state.passes + of_epoch) / epochs if epochs else 0.0
        by_time = (time.monotonic() - self._origin) / (60 * minutes) if minutes else 0.0
        return min(1.0, max(by_epochs, by_time))

    def _end_epoch(self, phase_over: bool) -> None:
        state, stats, load = self.state, self.state.stats, self._load
        seconds, version = time.monotonic() - load.began, self.versions.end_epoch()
        self._require_finite(version.ensemble.members[-1].weights())
        self._require_finite(self.schedule.policy.weights())
        state.passes += 1
        self.progress.doing(f"scoring pass {state.passes} on dev", self._progress(0))
        parts: list[Any] = self.pool.decode(self.dev, version) if self.dev else [""]
        *decoded, samples = parts
        scores, metric = self._select(version, decoded), next(iter(self.task.metric_directions()))
        figures: dict[str, Any] = {
            "pass": state.passes,
            "phase": "warmup" if state.warming else self.setup.flags.algo,
            "cpu_s": round(state.cpu_s, 3),
            "policy_evaluations": state.evaluations,
            "reference_queries": state.queries,
            "states": stats.states,
            "tied": 100 * stats.ties / max(stats.states, 1),
            "objective": stats.objective / max(stats.batches, 1),
            "dev": scores,
            **({"samples": samples} if self.dev else {}),
        }
        if workers := self.setup.flags.workers:
            busy, own = round(100 * load.on_actors / workers / seconds, 1), cpu_time() - load.cpu_began
            figures |= {"chunks": dict(sorted(stats.chunks.items())), "actors_busy": busy}
            figures["trainer_share"] = round(100 * own / (own + self.pool.cpu_s - load.actors_cpu_began), 2)
        self.log.write("pass", figures | {"seconds": round(time.monotonic() - load.began, 3)})
        self.progress.say(_epoch_line(figures, metric))
        self._epochs_here += 1  # in the first, actors also load their code
        if workers and self._epochs_here > 1 and not state.warming and not self._advised:
            self._advised = idle_actors(self.setup, busy, 100 * load.updating / seconds)
            if self._advised:
                self.progress.say(self._advised)
        if phase_over and state.warming:
            state.warming, state.warmup, state.scale = False, scores, CostScale()
        else:
            patience = self.setup.training.patience or math.inf
            state.done = phase_over or (not state.warming and state.passes - state.improved >= patience)
        state.stats = EpochStats()
        if state.done or self._saver.due():
            self._checkpoint()

    def _select(self, version: Version, decoded: list[Decoded]) -> Scores:
        """Score the policy's outputs on dev, and store it if it is the best so far."""
        state = self.state
        scores = self.dev.scores(self.task, decoded) if self.dev else {}
        metric, direction = next(iter(self.task.metric_directions().items()))
        if self.dev and metric not in scores:
            raise UserError(
                f"The task's first metric is {metric!r}, which is not among its scores: {', '.join(scores)}."
            )
        signed = scores.get(metric, 0.0) * (1 if direction == "max" else -1)
        if state.best is None or signed >= state.best:
            state.improved = state.improved if signed == state.best and self.dev else state.passes
            state.best, state.best_pass, self._chosen = signed, state.passes, decoded
            self._saver.keep(version.ensemble.model(self.task))
        return scores

    def _require_finite(self, weights: Weights) -> None:
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise self._diverged("Some weights became NaN or infinite")

    def _diverged(self, what: str) -> UserError:
        self._saver.wait()
        kept = (
            f" The last good checkpoint is kept in {self.store.path}." * self.store.checkpoint_file.exists()
        )
        return UserError(
            f"{what} in pass {self.state.passes + 1}. Try a smaller lr, and check that the features are "
            f"finite.{kept}"
        )

    def _checkpoint(self) -> None:
        state = self.state
        state.seconds, state.log_bytes = time.monotonic() - self._origin, self.log.size
        lagged, notes = self.versions.state()
        arrays = {} if state.done else {**self.schedule.state(), **lagged}
        self._saver.checkpoint(arrays, asdict(state) | ({"lagged": notes} if notes else {}))


def _epoch_line(figures: dict[str, Any], metric: str) -> str:
    parts = [f"pass {figures['pass']} ({figures['phase']})"]
    parts += [f"dev {scores_line({metric: figures['dev'][metric]})}"] if figures["dev"] else []
    parts += [
        f"objective {figures['objective']:.3f}",
        f"tied {figures['tied']:.0f}%",
        f"{figures['cpu_s']:.1f} CPU-s",
    ]
    parts += [f"{actor}: {count} chunks" for actor, count in figures.get("chunks", {}).items()]
    return "  ".join(parts)


@contextmanager
def _data_frozen() -> Iterator[None]:
    """Hide all that exists now from the garbage collector, whose time would grow with the training set."""
    ours = not gc.get_freeze_count()
    if ours:
        gc.freeze()
    try:
        yield
    finally:
        if ours:
            gc.unfreeze()
