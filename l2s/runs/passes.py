"""The training loop: passes, batches, selection on dev, and checkpoints."""

import gc
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from l2s.algorithms.base import Online
from l2s.arrays import Ints
from l2s.errors import UserError
from l2s.interrupts import deferred_interrupt
from l2s.policies.base import Weights
from l2s.runs.config import Setup
from l2s.runs.log import Log
from l2s.runs.scoring import HeldOut, Scores
from l2s.runs.store import Store
from l2s.runs.tensors import write_tensors
from l2s.runs.workshop import Job, Pool, Report
from l2s.search.chance import stream
from l2s.search.predictor import Predictor
from l2s.task import Task
from l2s.text import scores_line, trace_lines

_SORTED_BATCHES = 32  # this many batches are drawn at once and sorted by size
_CHECKPOINT_SECONDS = 300  # within a long pass
_SAMPLES, _SAMPLE_STEPS = 3, 12


@dataclass
class Tally:
    """Sums over the pass so far."""

    batches: int = 0
    states: int = 0
    ties: int = 0
    objective: float = 0.0
    chunks: dict[str, int] = field(default_factory=dict)  # by actor

    def add(self, reports: Sequence[Report], objective: float) -> None:
        self.batches += 1
        self.objective += objective
        for report in reports:
            self.states += report.states
            self.ties += report.ties
            if report.worker:
                self.chunks[report.worker] = self.chunks.get(report.worker, 0) + 1


@dataclass
class Standing:
    """Where a run is. A checkpoint is this and the regime's state."""

    passes: int = 0  # finished
    tally: Tally = field(default_factory=Tally)
    warming: bool = False
    done: bool = False
    seconds: float = 0.0  # of wall time, which --minutes limits
    cpu_s: float = 0.0  # in roll-ins, roll-outs and updates
    evaluations: int = 0
    best: float | None = None  # the chosen pass's score on dev, with more as better
    best_pass: int = 0
    warmup: Scores | None = None  # on dev, when the warm-up ended
    log_bytes: int = 0


@dataclass
class Passes:
    setup: Setup
    task: Task
    sizes: Ints  # of the training examples
    regime: Online
    pool: Pool
    dev: HeldOut | None
    store: Store
    log: Log
    standing: Standing

    def run(self) -> None:
        """Train to the end of the budget. Ctrl-C saves, and raises KeyboardInterrupt."""
        self._saved = time.monotonic()
        self._origin = self._saved - self.standing.seconds
        with deferred_interrupt() as interrupted, _data_frozen():
            while not self.standing.done:
                self._pass(interrupted)

    def _pass(self, interrupted: threading.Event) -> None:
        standing, seed = self.standing, self.setup.flags.seed
        warm_up = self.setup.algorithm.warm_up()
        until, algorithm = warm_up if warm_up and standing.warming else (1.0, self.setup.algorithm)
        if standing.warming and (epochs := self.setup.flags.epochs):
            until = min(max(round(until * epochs), 1), epochs - 1) / epochs  # whole passes
        batches = self._batches()
        for number in range(standing.tally.batches, len(batches)):
            if interrupted.is_set() or time.monotonic() > self._saved + _CHECKPOINT_SECONDS:
                self._require_finite(self.regime.policy.weights())
                self._checkpoint()
                if interrupted.is_set():
                    raise KeyboardInterrupt
            started = time.process_time()
            jobs = [Job(algorithm, standing.passes, ids) for ids in batches[number]]
            reports = self.pool.run(jobs, self.regime.current())

            def schedule(share: float, number: int = number) -> float:
                of_pass = (number + share) / len(batches)
                return self.regime.schedule(self._progress(of_pass), of_pass)

            rng = stream("update", seed, standing.passes, number)
            objective = self.regime.learn([report.prepared for report in reports], schedule, rng)
            if not math.isfinite(objective):
                raise self._diverged(f"The objective became {objective}")
            standing.tally.add(reports, objective)
            standing.cpu_s += time.process_time() - started + sum(report.cpu_s for report in reports)
            standing.evaluations += sum(report.evaluations for report in reports)
            progress = self._progress((number + 1) / len(batches))
            self.log.advance(progress, f"pass {standing.passes + 1}")
            if progress >= until:
                break
        if self.regime.whole_passes and standing.passes and standing.tally.batches < len(batches):
            standing.done = True
            self._checkpoint()
            return
        self._end_pass(self._progress(standing.tally.batches / len(batches)) >= until)

    def _progress(self, of_pass: float) -> float:
        """The share of the budget that is used."""
        epochs, minutes = self.setup.flags.epochs, self.setup.flags.minutes
        by_passes = (self.standing.passes + of_pass) / epochs if epochs else 0.0
        by_time = (time.monotonic() - self._origin) / (60 * minutes) if minutes else 0.0
        return min(1.0, max(by_passes, by_time))

    def _batches(self) -> list[list[Ints]]:
        """This pass's batches, as chunks. A batch's examples are of like size, so they end together."""
        training, rng = self.setup.training, stream("order", self.setup.flags.seed, self.standing.passes)
        order, span = rng.permutation(len(self.sizes)), training.batch * _SORTED_BATCHES
        order = order[np.lexsort([self.sizes[order], np.arange(len(order)) // span])]
        batches = [order[at : at + training.batch] for at in range(0, len(order), training.batch)]
        chunked = []
        for number in rng.permutation(len(batches)):
            chunks = -(-len(batches[number]) // training.chunk)
            chunked.append([batches[number][first::chunks].copy() for first in range(chunks)])
        return chunked

    def _end_pass(self, phase_over: bool) -> None:
        standing, tally = self.standing, self.standing.tally
        predictor = Predictor(self.task, self.regime.end_pass())
        self._require_finite(predictor.ensemble.members[-1].weights())
        self._require_finite(self.regime.policy.weights())
        standing.passes += 1
        scores = self.dev.score(predictor)[0] if self.dev else {}
        goal, direction = next(iter(self.task.goals().items()))
        if self.dev and goal not in scores:
            raise UserError(
                f"The task's first goal is {goal!r}, which is not among its metrics: {', '.join(scores)}."
            )
        merit = scores.get(goal, 0.0) * (1 if direction == "max" else -1)
        if standing.best is None or merit >= standing.best:
            standing.best, standing.best_pass = merit, standing.passes
            self.store.write_model(self.task.fitted, predictor.ensemble)
        figures: dict[str, Any] = {
            "pass": standing.passes,
            "phase": "warmup" if standing.warming else self.setup.flags.algo,
            "cpu_s": round(standing.cpu_s, 3),
            "policy_evaluations": standing.evaluations,
            "states": tally.states,
            "tied": 100 * tally.ties / max(tally.states, 1),
            "objective": tally.objective / max(tally.batches, 1),
            "dev": scores,
        }
        figures |= {"chunks": dict(sorted(tally.chunks.items()))} if tally.chunks else {}
        self.log.write(
            "pass", figures | ({"samples": samples(predictor, self.dev.inputs)} if self.dev else {})
        )
        self.log.say(_pass_line(figures, goal))
        if phase_over and standing.warming:
            standing.warming, standing.warmup = False, scores
        else:
            standing.done = phase_over
        standing.tally = Tally()
        self._checkpoint()

    def _require_finite(self, weights: Weights) -> None:
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise self._diverged("Some weights became NaN or infinite")

    def _diverged(self, what: str) -> UserError:
        kept = (
            f" The last good checkpoint is kept in {self.store.path}." * self.store.checkpoint_file.exists()
        )
        return UserError(
            f"{what} in pass {self.standing.passes + 1}. Try a smaller lr, and check that the features are "
            f"finite.{kept}"
        )

    def _checkpoint(self) -> None:
        standing = self.standing
        standing.seconds, standing.log_bytes = time.monotonic() - self._origin, self.log.size
        write_tensors(
            self.store.checkpoint_file, {} if standing.done else self.regime.state(), asdict(standing)
        )
        self._saved = time.monotonic()


def samples(predictor: Predictor, inputs: Sequence[Any]) -> str:
    """A few inputs, step by step."""
    traces = predictor.trace(inputs[:_SAMPLES])
    return "\n".join(
        trace_lines(steps[:_SAMPLE_STEPS]) + "...\n" * (len(steps) > _SAMPLE_STEPS) for steps in traces
    )


def _pass_line(figures: dict[str, Any], goal: str) -> str:
    parts = [f"pass {figures['pass']} ({figures['phase']})"]
    parts += [f"dev {scores_line({goal: figures['dev'][goal]})}"] if figures["dev"] else []
    parts += [
        f"objective {figures['objective']:.3f}",
        f"tied {figures['tied']:.0f}%",
        f"{figures['cpu_s']:.1f} CPU-s",
    ]
    parts += [f"{actor}: {count} chunks" for actor, count in figures.get("chunks", {}).items()]
    return "  ".join(parts)


@contextmanager
def _data_frozen() -> Iterator[None]:
    """Spare the collector of garbage all that exists now, or its rounds would grow with the training set."""
    ours = not gc.get_freeze_count()
    if ours:
        gc.freeze()
    try:
        yield
    finally:
        if ours:
            gc.unfreeze()
