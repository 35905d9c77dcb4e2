"""Two Ray actors against one core in process: python -m benchmarks.scaling [TREEBANK_DIR].

Every batch is costed both ways in turn, so that both see the same work and the same machine. Speed-ups are
in wall time, so it needs two idle cores. Without a treebank, the plain tagger's sentences are generated.
"""

import argparse
import json
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does

import l2s
from benchmarks.speed import PLAIN
from benchmarks.speed_tables import RESULTS, publish, scaling_tables
from benchmarks.speed_trial import stopwatch
from l2s.algorithms.base import Schedule
from l2s.config.flags import Flags
from l2s.parallel.pool import RemotePool, actors
from l2s.policies.base import Policy
from l2s.policies.predictor import Ensemble
from l2s.search.streams import stream
from l2s.tasks import toy_language
from l2s.training.collector import ChunkResult, Collector, InProcess, Job, Pool
from l2s.training.trainer import Trainer

_SERIAL = {"update": (Schedule, "learn"), "rest": (Trainer, "_end_epoch")}
_PARTS = {
    **_SERIAL,
    "broadcast": (RemotePool, "broadcast"),
    "driver": (RemotePool, "run"),
    "in process": (InProcess, "run"),
}
_WALL = {f"{part}, wall": method for part, method in _PARTS.items()}


@dataclass
class BothWays:
    """A pool that notes the running totals at the start of each pass."""

    totals: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    marks: list[dict[str, float]] = field(default_factory=list)

    @contextmanager
    def open(self, collector: Collector, policy: Policy, flags: Flags) -> Iterator[Pool]:
        self.alone = InProcess(collector)
        self.weights_mb = sum(array.nbytes for array in policy.weights().values()) / 2**20
        with actors(collector, policy, flags) as self.shared:
            yield self
            self.marks.append(dict(self.totals))

    def run(self, jobs: Sequence[Job], ensemble: Ensemble) -> list[ChunkResult]:
        if jobs[0].epoch == len(self.marks):
            self.marks.append(dict(self.totals))
        expected, reports = self.alone.run(jobs, ensemble), self.shared.run(jobs, ensemble)
        assert [report.evaluations for report in reports] == [report.evaluations for report in expected]
        self.totals["on actor"] += sum(report.cpu_s for report in reports)
        self.totals["states"] += sum(report.states for report in reports)
        self.totals["chunks"] += len(jobs)
        self.totals["batches"] += 1
        return reports


def compare(out: Path, repeats: int, **options: Any) -> dict[str, Any]:
    """The first pass, in which actors load their code, is left out."""
    pool = BothWays()
    with (
        patch("l2s.parallel.pool.actors", pool.open),
        stopwatch(_PARTS, time.process_time, pool.totals),
        stopwatch(_WALL, time.perf_counter, pool.totals),
    ):
        run = l2s.train(**options, algo="lols", beta=0.5, epochs=1 + repeats, workers=2, out=out, quiet=True)
    passes = [{name: end[name] - start[name] for name in end} for start, end in pairwise(pool.marks[1:])]
    total = {name: sum(one[name] for one in passes) for name in passes[0]}
    total["dispatch"] = total["driver"] - total["broadcast"]
    costs = {name: total[name] / total["chunks"] for name in ("in process", "on actor", "dispatch", *_SERIAL)}
    walls = [
        (one["in process, wall"], one["driver, wall"], one["update, wall"] + one["rest, wall"])
        for one in passes
    ]
    training = run._record["settings"]["training"]
    return {
        "batch": training["batch"],
        "chunk": training["chunk"],
        "weights_mb": pool.weights_mb,
        "states_per_s": [total["states"] / total[f"{way}, wall"] for way in ("in process", "driver")],
        "costing_ratios": [alone / shared for alone, shared, _ in walls],
        "pass_ratios": [(alone + serial) / (shared + serial) for alone, shared, serial in walls],
        "costs": costs | {"broadcast": total["broadcast"] / total["batches"]},
    }


def dual_decoder(folder: Path, repeats: int, scale: float, **sizes: int) -> dict[str, Any]:
    """After imitation, as LOLS starts by default: an untrained policy's roll-outs are not typical."""
    start = l2s.train(
        "text_edit", algo="ta", epochs=2, limit=round(3000 * scale), out=folder / "start", quiet=True
    )
    settings = {"equations": round(2925 * scale), **sizes}  # so that the training set is whole batches
    return compare(folder / "edit", repeats, task="text_edit", init_from=start.path, settings=settings)


def plain_tagger(
    folder: Path, repeats: int, scale: float, treebank: Path | None, **sizes: int
) -> dict[str, Any]:
    count = round(2048 * scale)
    if treebank:
        data: dict[str, Any] = {"train": next(treebank.glob("*train.conllu")), "limit": count}
    else:
        sentences = [
            words for number in range(2) for words in toy_language.sentences("train", stream("text", number))
        ]
        data = {
            "train": [([w.form for w in words], [w.tag for w in words]) for words in sentences],
            "limit": count,
        }
    return compare(folder / "plain", repeats, task=PLAIN, settings=sizes, **data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path, nargs="?", help="a folder with *train.conllu")
    parser.add_argument("--repeats", type=int, default=5, help="passes to measure")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of examples")
    parser.add_argument("--out", type=Path, default=RESULTS / "scaling.json")
    options = parser.parse_args()
    if options.repeats < 1 or not options.scale > 0:
        parser.error("--repeats and --scale must be positive")
    if options.treebank and not any(options.treebank.glob("*train.conllu")):
        parser.error(f"{options.treebank} holds no *train.conllu")
    with tempfile.TemporaryDirectory() as folder:
        sizes = Path(folder) / "default", options.repeats, options.scale
        small = Path(folder) / "small", options.repeats, options.scale
        text = options.treebank.resolve().name if options.treebank else "generated text"
        results = {
            "dual decoder, AES": dual_decoder(*sizes),
            "dual decoder, small chunks": dual_decoder(*small, batch=256, chunk=128),
            f"plain tagger, {text}": plain_tagger(*sizes, options.treebank),
            "plain tagger, small chunks": plain_tagger(*small, options.treebank, batch=256, chunk=32),
        }
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_text(json.dumps(results, indent=1) + "\n")
    publish(scaling_tables(results))


if __name__ == "__main__":
    main()
