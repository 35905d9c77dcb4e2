"""The figures of docs/tasks/text-editing.md. Each result replaces its row in benchmarks/results/.

python benchmarks/text_edit.py recipes DATA [NAME...]    the recipes in benchmarks/recipes/
python benchmarks/text_edit.py systems DATA [COLUMN...]  the paper's systems at one budget of updates
python benchmarks/text_edit.py lols DATA [PART...]       what LOLS adds on AOR, and the roll-in/roll-out grid
python benchmarks/text_edit.py demo DATA [NAME...]       the two commands without data, and LOLS from scratch
"""

import argparse
import csv
import itertools
import math
import resource
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

import l2s
from l2s.config.parts import policy_class
from l2s.formats.examples import load_folder
from l2s.formats.reading import Reading
from l2s.tasks.text_edit import TextEdit

HERE = Path(__file__).parent
Row = dict[str, Any]

RECIPES = [
    *(f"{game}-{kind}" for game in ("aor", "aes", "aec") for kind in ("ta", "best")),
    "aor-checker",
    "aes-values",
]


def record(table: str, key: Row, values: Row) -> None:
    """Put the row in the place of the one with the same key."""
    path = HERE / "results" / f"text-editing-{table}.csv"
    rows: list[Row] = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
    row = key | {
        name: round(value, 3) if isinstance(value, float) else value for name, value in values.items()
    }
    same = [at for at, old in enumerate(rows) if all(old[name] == str(value) for name, value in key.items())]
    rows[slice(same[0], same[0] + 1) if same else slice(len(rows), None)] = [row]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(itertools.chain(*rows))), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(row, flush=True)


def wilson(percent: float, count: int) -> Row:
    """The 95% binomial interval."""
    share, z2 = percent / 100, 1.96**2 / count
    reach = math.sqrt(z2 * share * (1 - share) + z2**2 / 4)
    return {
        "low": 100 * (share + z2 / 2 - reach) / (1 + z2),
        "high": 100 * (share + z2 / 2 + reach) / (1 + z2),
    }


class Bench:
    def __init__(self, data: Path, runs: Path, seed: int, start: Path | None) -> None:
        self.data, self.runs, self.seed, self.start = data, runs, seed, start

    def train(self, task: Any = "text_edit", **flags: Any) -> l2s.Run:
        return l2s.train(task, out=Path(tempfile.mkdtemp(dir=self.runs)), seed=self.seed, quiet=True, **flags)

    def train_for(self, cpu_s: float, **flags: Any) -> l2s.Run:
        """`--minutes` on the clock of CPU time, which other work on the machine does not use up."""
        clocks = SimpleNamespace(monotonic=time.process_time, time=time.time)
        with patch("l2s.training.trainer.time", clocks):
            return self.train(minutes=cpu_s / 60, **flags)

    def splits(self, name: str) -> Mapping[str, Sequence[Any]]:
        return load_folder(TextEdit(), self.data / "arithmetic" / name, Reading())


def recipes(bench: Bench, names: Sequence[str]) -> None:
    """Peak memory is the process's, so name one recipe to measure it alone."""
    for name in names or RECIPES:
        splits, started = bench.splits(name[:3]), time.process_time()
        run = bench.train(config=HERE / "recipes" / f"{name}.toml", **splits)
        seen = {example.input for example in splits["train"]}
        unseen = [example for example in splits["test"] if example.input not in seen]
        values = {
            "cpu_s": time.process_time() - started,
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
            "dev": run.dev["eq_acc"],
            "test": run.test["eq_acc"],
            **wilson(run.test["eq_acc"], len(splits["test"])),
            "copy": run.results["baselines"]["test"]["copy"]["eq_acc"],
            **{name: value for name, value in run.test.items() if name != "eq_acc"},
            "unseen_inputs": len(unseen),
            "test_unseen": run.evaluate(unseen)["eq_acc"],
        }
        record("recipes", {"recipe": name, "seed": bench.seed}, values)


# System, algorithm, policy, its settings, and the published Eq. Acc. on AOR, AES and AEC.
SYSTEMS: list[tuple[str, str, str, Row, tuple[float, ...]]] = [
    ("End2end", "tg", "ar", {"space": "end2end"}, (29.33, 25.20, 57.73)),
    ("Tagging", "tg", "ar", {"space": "tagging"}, (51.40, 36.67, 47.33)),
    ("AR", "tg", "ar", {}, (59.09, 37.05, 46.31)),
    ("AR", "ta", "ar", {}, (63.56, 38.39, 49.83)),
    ("AR*", "tg", "ar", {"layers": 2}, (61.35, 93.57, 46.35)),
    ("AR*", "ta", "ar", {"layers": 2}, (65.73, 95.24, 49.47)),
    ("NAR", "tg", "nar", {"layers": 2}, (51.64, 29.49, 45.40)),
    ("NAR", "ta", "nar", {"layers": 2}, (63.75, 47.91, 48.47)),
    ("NAR*", "tg", "dual", {"layers": 2}, (61.45, 95.67, 46.43)),
    ("NAR*", "ta", "dual", {"layers": 2}, (67.13, 96.44, 50.15)),
    ("Pointer", "tg", "pointer", {}, ()),
    ("Pointer", "ta", "pointer", {}, ()),
]
PASSES, BATCH, STEPS, STATES = 4, 250, 16, 32  # a pass has 28 batches, so there are 1,792 updates
GENERATED = {"aes-small": {"game": "aes", "integers": 10}, "orders": {"game": "aes", "integers": 20}}


def budgeted(kind: Any) -> type:
    """As in the paper, a batch's states are pooled and a fixed number of them is kept at random."""

    def minibatches(self: Any, prepared: Sequence[Any], rng: np.random.Generator) -> Any:
        kept = kind.minibatches(self, prepared, rng)[:STEPS]
        assert len(kept) == STEPS
        return kept

    return type(kind.__name__, (kind,), {"minibatches": minibatches})


def systems(bench: Bench, columns: Sequence[str]) -> None:
    games = ["aor", "aes", "aec"]
    for column in columns or [*games, *GENERATED]:
        real = column in games
        options: Row = {"game": column if real else "aes"}
        if real:
            splits = bench.splits(column)
        else:
            task, rng = TextEdit().variant(GENERATED[column]), np.random.default_rng(0)
            splits = {split: task.generate(split, rng) for split in ("train", "test")}
        for system, algo, policy, settings, published in _cells(column):
            shared = {"width": 32, "lr": 0.01, "batch": BATCH, "chunk": BATCH, "minibatch": STATES}
            shared["local_steps"] = False
            shared |= {"cap": 4, "labels": "first"} if algo == "ta" else {}
            data = {"train": splits["train"], "test": splits["test"]}
            run = bench.train(
                "text_edit",
                algo=algo,
                policy=budgeted(policy_class(TextEdit().variant(options | settings), policy)),
                epochs=PASSES,
                settings=options | shared | settings,
                **data,
            )
            order = settings.get("order", "left-right-token")
            key = {"data": column, "system": system, "algo": algo, "order": order}
            values = {
                **run.test,
                "copy": run.results["baselines"]["test"]["copy"]["eq_acc"],
                "published": published[games.index(column)] if real and published else "",
                "cpu_s": run.results["train_cpu_s"],
            }
            record("systems", key, values)


def _cells(column: str) -> Iterator[tuple[str, str, str, Row, tuple[float, ...]]]:
    if column != "orders":
        yield from SYSTEMS
        return
    for order in ("left-right-token", "left-token-right", "token-left-right"):
        for system, algo, policy, settings, _ in SYSTEMS:
            if system in ("AR*", "NAR*"):
                yield system, algo, policy, settings | {"order": order}, ()


# Ways to go on from the aor-ta recipe, each for the same CPU time.
FURTHER_CPU_S = 30
CONTINUATIONS: dict[str, Row] = {
    "lols": {
        "algo": "lols",
        "reference": "target",
        "settings": {"checker": True, "demonstrate": "target", "steps": 2},
    },
    "ta, any true equation": {"algo": "ta", "settings": {"checker": True, "cap": 1}},
    "ta": {"algo": "ta", "settings": {"cap": 1}},
}


def lols(bench: Bench, parts: Sequence[str]) -> None:
    splits = bench.splits("aor")
    start = bench.start or bench.train(config=HERE / "recipes" / "aor-ta.toml", **splits).path
    shared = {"lr": 2e-3, "batch": 1000, "chunk": 1000, "lag": 0}

    def go_on(table: str, key: Row, settings: Row, **flags: Any) -> None:
        train = bench.train if "epochs" in flags else partial(bench.train_for, FURTHER_CPU_S)
        run = train(init_from=start, settings=shared | settings, train=splits["train"], **flags)
        scores = {split: run.evaluate(splits[split])["eq_acc"] for split in ("dev", "test")}
        values = {"dev": scores["dev"], "eq_acc": scores["test"], "cpu_s": run.results["train_cpu_s"]}
        record(table, key | {"seed": bench.seed}, values)

    for name, flags in CONTINUATIONS.items():
        if name in (parts or [name]):
            go_on("lols", {"then": name}, **flags)
    if "grid" in (parts or ["grid"]):
        for reference, rollin, rollout in itertools.product(
            ("optimal", "poor"), ("reference", "learned"), ("reference", "mixture", "learned")
        ):
            cell: Row = {"reference": reference, "rollin": rollin, "rollout": rollout}
            settings = {"checker": True, "lr": 1e-3, "steps": 2}
            go_on("grid", cell, settings, algo="lols", epochs=2, **cell)


DEMOS: dict[str, Row] = {
    "ta": {"algo": "ta"},
    "lols": {"algo": "lols", "beta": 0.5},
    "lols from scratch": {"algo": "lols", "beta": 0.5, "settings": {"warmup": 0}},
}


def demo(bench: Bench, names: Sequence[str]) -> None:
    def note(name: str, run: l2s.Run) -> None:
        values = {
            "cpu_s": run.results["train_cpu_s"],
            "warmup_dev": run.results["warmup"].get("eq_acc", ""),
            "dev": run.dev["eq_acc"],
            "test": run.test["eq_acc"],
            "copy": run.results["baselines"]["test"]["copy"]["eq_acc"],
        }
        record("demo", {"run": name, "seed": bench.seed}, values)

    for name in names or DEMOS:
        note(name, run := bench.train(**DEMOS[name]))
        if name == "lols":
            note("ta for the time of lols", bench.train_for(run.results["train_cpu_s"], algo="ta"))


def main() -> None:
    experiments = {experiment.__name__: experiment for experiment in (recipes, systems, lols, demo)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("only", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in")
    parser.add_argument("--start", type=Path, help="for lols: a run of the aor-ta recipe, if there is one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runs = arguments.keep or Path(scratch)
        runs.mkdir(parents=True, exist_ok=True)
        experiments[arguments.experiment](
            Bench(arguments.data, runs, arguments.seed, arguments.start), arguments.only
        )


if __name__ == "__main__":
    main()
