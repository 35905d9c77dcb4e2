"""Ray actors against one core: python -m benchmarks.scaling TREEBANK_DIR [CASE]... [--workers N].

A case trains twice: in process with the task's default sizes, and on the actors with its recipe's settings.
Speed-ups are in wall time, so it needs N idle cores. Each result replaces its row in results/scaling.csv.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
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


def timed(**options: Any) -> dict[str, Any]:
    """A run's passes, each with its wall time, the CPU time of the trainer and the actors, and its score."""
    passes, epoch = [], Trainer._epoch

    def watched(trainer: Trainer, *arguments: Any) -> None:
        actors = getattr(trainer.pool, "_pool", None)
        began, own, theirs = time.perf_counter(), time.process_time(), actors.cpu_s if actors else 0.0
        warming = trainer.state.warming
        epoch(trainer, *arguments)
        wall, own = time.perf_counter() - began, time.process_time() - own
        passes.append((wall, own, actors.cpu_s - theirs if actors else 0.0, warming))

    with tempfile.TemporaryDirectory() as out, patch.object(Trainer, "_epoch", watched):
        run = l2s.train(**options, out=out, quiet=True)
        events = map(json.loads, (run.path / "log.jsonl").read_text("utf-8").splitlines())
        metric, direction = next(iter(run.results["directions"].items()))
        scores = [event["dev"][metric] for event in events if event["event"] == "pass"]
    table = pd.DataFrame(passes, columns=["wall", "trainer", "actors", "warming"]).assign(score=scores)
    return {"passes": table, "metric": metric, "sign": 1 if direction == "max" else -1}


def compare(case: str, treebank: Path, workers: int, seed: int, settings: dict[str, Any]) -> dict[str, Any]:
    options = read_config(ROOT / "benchmarks" / "recipes" / f"scale-{case}.toml") | {"seed": seed}
    if case in _ON_TREEBANK:
        options |= {split: next(treebank.glob(f"*{split}.conllu")) for split in ("train", "dev")}
    settings = options.pop("settings", {}) | settings
    plain = {name: value for name, value in settings.items() if name not in _FOR_ACTORS}
    runs = {
        "alone": timed(**options, settings=plain),
        "actors": timed(**options, settings=settings, workers=workers),
    }
    sign, row = runs["alone"]["sign"], {"metric": runs["alone"]["metric"]}
    reached = min((sign * run["passes"]["score"]).max() for run in runs.values())  # by both
    for name, run in runs.items():
        passes = run["passes"]
        row |= {
            f"{name}_pass_s": _steady(passes)["wall"].mean(),
            f"{name}_dev": sign * (sign * passes["score"]).max(),
            f"{name}_to_score_s": passes["wall"].cumsum()[sign * passes["score"] >= reached].iloc[0],
        }
    cpu = _steady(runs["actors"]["passes"]).sum()
    return row | {
        "speed_up": row["alone_pass_s"] / row["actors_pass_s"],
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
