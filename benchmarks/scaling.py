"""Ray actors against one core: python -m benchmarks.scaling TREEBANK_DIR [CASE]... [--workers N].

A case trains twice: in process with the task's default sizes, and on the actors with its recipe's settings.
Speed-ups are in wall time, so it needs N idle cores. Each result replaces its row in results/scaling.csv.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does

import pandas as pd

import l2s
from benchmarks.speed_tables import RESULTS, ROOT
from l2s.cli.flags import parse_settings
from l2s.config.flags import read_config
from l2s.training.trainer import Trainer

CASES = ("aes", "aes-ta", "plain", "job-shop", "parse")
_ON_TREEBANK = ("plain", "parse")
_FOR_ACTORS = ("batch", "chunk", "minibatch", "lr", "lag", "local_steps")  # the run in process goes without


class InTurn:
    """Two runs in two threads that take turns pass by pass, so that both meet the same machine."""

    def __init__(self) -> None:
        self._turn, self._epoch = threading.Barrier(2), Trainer._epoch
        self._passes: dict[bool, list[tuple[float, float, float, bool]]] = {False: [], True: []}

    def train(self, alone: dict[str, Any], on_actors: dict[str, Any]) -> dict[str, pd.DataFrame]:
        """Each pass's wall time, the CPU time of the trainer and of the actors, and the score on dev."""
        with (
            patch.object(Trainer, "_epoch", lambda *given: self._pass(*given)),
            ThreadPoolExecutor(1) as other,
        ):
            first = other.submit(self._run, alone)
            while not (self._turn.n_waiting or first.done()):  # torch's random generator serves one at a time
                time.sleep(0.1)
            second = self._run(on_actors)
            return {"alone": first.result(), "actors": second}

    def _run(self, options: dict[str, Any]) -> pd.DataFrame:
        try:
            with tempfile.TemporaryDirectory() as out:
                run = l2s.train(**options, out=out, quiet=True)
                self.metric, direction = next(iter(run.results["directions"].items()))
                events = list(map(json.loads, (run.path / "log.jsonl").read_text("utf-8").splitlines()))
        except BaseException:
            self._turn.abort()
            raise
        self.sign, events = 1 if direction == "max" else -1, [one for one in events if one["event"] == "pass"]
        return pd.DataFrame(
            self._passes["workers" in options], columns=["wall", "trainer", "actors", "warming"]
        ).assign(
            score=[event["dev"][self.metric] for event in events],
            busy=[event.get("actors_busy") for event in events],
        )

    def _pass(self, trainer: Trainer, *arguments: Any) -> None:
        pool, warming = getattr(trainer.pool, "_pool", None), trainer.state.warming
        for is_remote in (False, True):
            self._turn.wait()
            if is_remote == bool(pool):
                began, own, theirs = time.perf_counter(), time.process_time(), pool.cpu_s if pool else 0.0
                self._epoch(trainer, *arguments)
                trainer._saver.wait()
                times = time.perf_counter() - began, time.process_time() - own
                self._passes[is_remote].append((*times, pool.cpu_s - theirs if pool else 0.0, warming))
        self._turn.wait()


def machine_gain(workers: int) -> float:
    """How much more so many processes get done than one. Cores that share hardware give less."""
    code = (
        "import time; t = time.time(); {f'{n % 50000}': n for n in range(3_000_000)}; print(time.time() - t)"
    )

    def seconds(count: int) -> float:
        started = [
            subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(count)
        ]
        return fmean(float(process.communicate()[0]) for process in started)

    return median(workers * seconds(1) / seconds(workers) for _ in range(3))


def compare(case: str, treebank: Path, workers: int, seed: int, settings: dict[str, Any]) -> dict[str, Any]:
    options = read_config(ROOT / "benchmarks" / "recipes" / f"scale-{case}.toml") | {"seed": seed}
    if case in _ON_TREEBANK:
        options |= {split: next(treebank.glob(f"*{split}.conllu")) for split in ("train", "dev")}
    settings = options.pop("settings", {}) | settings
    plain = {name: value for name, value in settings.items() if name not in _FOR_ACTORS}
    pair = InTurn()
    runs = pair.train(options | {"settings": plain}, options | {"settings": settings, "workers": workers})
    sign, row = pair.sign, dict[str, Any](metric=pair.metric)
    reached = min((sign * passes["score"]).max() for passes in runs.values())  # by both
    for name, passes in runs.items():
        row |= {
            f"{name}_pass_s": _steady(passes)["wall"].mean(),
            f"{name}_dev": sign * (sign * passes["score"]).max(),
            f"{name}_to_score_s": passes["wall"].cumsum()[sign * passes["score"] >= reached].iloc[0],
        }
    cpu = _steady(runs["actors"]).mean()
    return row | {
        "speed_up": row["alone_pass_s"] / row["actors_pass_s"],
        "machine_gain": machine_gain(workers),
        "actors_busy_percent": cpu["busy"],
        "trainer_percent": 100 * cpu["trainer"] / (cpu["trainer"] + cpu["actors"]),
    }


def _steady(passes: pd.DataFrame) -> pd.DataFrame:
    """Without a warm-up, and without the first pass, in which processes load their code."""
    return passes[1:].query("not warming")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("treebank", type=Path, help="a folder with *train.conllu and *dev.conllu")
    parser.add_argument("cases", nargs="*", default=CASES, help=f"of {', '.join(CASES)}")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="over the recipe")
    parser.add_argument("--out", type=Path, default=RESULTS / "scaling.csv")
    options = parser.parse_args()
    for case in options.cases:
        key = {"case": case, "workers": options.workers, "seed": options.seed}
        figures = compare(case, options.treebank, options.workers, options.seed, parse_settings(options.set))
        row = pd.DataFrame([key | figures]).round(2)
        table = pd.concat([pd.read_csv(options.out), row]) if options.out.exists() else row
        table.drop_duplicates(list(key), keep="last").to_csv(options.out, index=False)
        print(row.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
