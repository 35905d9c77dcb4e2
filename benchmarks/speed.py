"""Time l2s and Vowpal Wabbit in turn on a treebank: python -m benchmarks.speed TREEBANK_DIR.

docs/results/speed.md describes the method. Every measurement runs in a process of its own, on one thread.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.speed_tables import RESULTS, ROOT, publish, speed_tables
from benchmarks.speed_treebank import Part, write_part

TASKS = ("tagging", "parsing")
PLAIN = str(ROOT / "examples" / "plain_tagger.py")
LOLS = {"algo": "lols", "beta": 0.5}
TECHNIQUES: dict[str, dict[str, Any]] = {
    "all": {},
    "no merging": {"merge": False},
    "no closed-form costs": {"closed_form": False},
    "neither": {"merge": False, "closed_form": False},
    "one sentence at a time": {"chunk": 1},
}
# Sentences for each measurement, so that the slowest side takes some seconds.
SIZES = {"tagging": 6000, "parsing": 1000, "plain": 200, "neural": 256, "techniques": 1500, "interpreted": 12}
_UAS = 87.3  # of VW's parser on EWT
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

Figures = dict[str, Any]


def measure(module: str, *arguments: object, **environment: str) -> list[Figures]:
    """The JSON lines that a module prints, each with the whole process's CPU time and peak memory."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=ROOT,
            env=os.environ | _ONE_THREAD | environment,
            stdout=output,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{module} ended with status {process.returncode}:\n{errors.read().decode()}")
        peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return [
            json.loads(line) | {"whole_s": usage.ru_utime + usage.ru_stime, "peak_mb": peak_mb}
            for line in output
        ]


def trials(*options: Figures, **environment: str) -> list[Figures]:
    return measure(
        "benchmarks.speed_trial", *(json.dumps(one, default=str) for one in options), **environment
    )


def medians(runs: list[Figures]) -> Figures:
    return {
        name: (medians if isinstance(value, dict) else median)([run[name] for run in runs])
        for name, value in runs[0].items()
    }


def ratios(slow: list[Figures], fast: list[Figures], name: str = "train_s") -> list[float]:
    return [one[name] / other[name] for one, other in zip(slow, fast, strict=True)]


@dataclass(frozen=True)
class Bench:
    train: Path
    test: Path
    folder: Path
    scale: float
    repeats: int

    @cache  # noqa: B019
    def part(self, source: Path, count: int | None, joined: int = 1, tenth: int | None = None) -> Part:
        """Cut in another process: the memory of this one counts in those that it starts."""
        path = self.folder / f"{source.stem}-{count}-{joined}-{tenth}.conllu"
        with ProcessPoolExecutor(1) as other:
            return other.submit(write_part, source, path, count, joined, tenth).result()

    def sized(self, use: str, joined: int = 1) -> Part:
        return self.part(self.train, max(8, round(SIZES[use] * self.scale)), joined)

    def in_turn(self, options: dict[str, Figures]) -> dict[str, list[Figures]]:
        """Our trials by name, repeated in turn in one process."""
        runs = trials(*[*options.values()] * self.repeats)
        return {name: runs[at :: len(options)] for at, name in enumerate(options)}

    def against_vw(self, task: str, train: Part, test: Part, ours: Figures, *theirs: str) -> Figures:
        options = {"task": task, "train": train.path, "test": test.path, **ours}
        pairs = [
            (trials(options)[0], measure(*theirs, train.path, test.path)[0]) for _ in range(self.repeats)
        ]
        own, vw = map(list, zip(*pairs, strict=True))
        return {
            "sentences": train.sentences,
            "tokens": train.tokens,
            "test_tokens": test.tokens,
            "l2s": medians(own),
            "vw": medians(vw),
            "train_ratios": ratios(vw, own),
            "predict_ratios": ratios(vw, own, "predict_s"),
        }

    def tagging(self) -> Figures:
        parts = self.sized("tagging"), self.part(self.test, None)
        return self.against_vw("tagging", *parts, LOLS, "benchmarks.vw_builtin", "tagging")

    def parsing(self) -> Figures:
        parts = self.sized("parsing"), self.part(self.test, None)
        return self.against_vw("parsing", *parts, LOLS, "benchmarks.vw_builtin", "parsing")

    def to_score(self) -> Figures:
        """Whole commands: VW's parser after two passes, and ours after as many as reach `_UAS`."""
        train = self.whole_and_tenths()[0].path
        (vw,) = measure("benchmarks.vw_builtin", "parsing", train, self.test, 2)
        figures = {"vw": vw | {"passes": 2}}
        for algo in ("lols", "dagger"):
            for epochs in range(2, 9):
                flags = "--train", train, "--test", self.test, "--epochs", epochs
                own = self.command("parsing", *flags, algo=algo)
                if own["score"] >= _UAS or self.scale < 1:
                    break
            figures[algo] = own | {"passes": epochs}
        return figures

    def plain(self) -> Figures:
        train, test, options = self.sized("plain"), self.part(self.test, 200), {"rollout": "learned"}
        keyed = self.against_vw(PLAIN, train, test, options, "benchmarks.vw_python_task")
        options |= {"task": PLAIN, "train": train.path, "test": test.path, "settings": {"key": False}}
        return keyed | {
            "keyless": trials(options)[0],
            "afresh": measure("benchmarks.vw_python_task", train.path, test.path, "afresh")[0],
        }

    def neural(self) -> Figures:
        part = self.sized("neural")
        common, algorithms = (
            {"policy": "neural", "train": part.path},
            {"lols": LOLS, "dagger": {"algo": "dagger"}},
        )
        runs = self.in_turn(
            {
                f"{task} {name}": {"task": task, **common, **algo}
                for task in TASKS
                for name, algo in algorithms.items()
            }
        )
        return {task: ratios(runs[f"{task} lols"], runs[f"{task} dagger"]) for task in TASKS} | {
            "sentences": part.sentences
        }

    def length(self) -> Figures:
        parts = {"short": self.sized("tagging"), "long": self.sized("tagging", joined=10)}
        runs = self.in_turn(
            {name: {"task": "tagging", "train": part.path, **LOLS} for name, part in parts.items()}
        )
        return {"ratios": ratios(runs["long"], runs["short"])}

    def whole_and_tenths(self) -> list[Part]:
        count = (
            None if self.scale >= 1 else max(10, round(self.part(self.train, None).sentences * self.scale))
        )
        return [self.part(self.train, count, tenth=tenth) for tenth in (None, *range(10))]

    def growth(self) -> Figures:
        """The whole file over the mean of all its tenths. One tenth alone lacks the longest sentences."""
        figures = {}
        for task in TASKS:
            parts = self.whole_and_tenths()
            options = {str(part.path): {"task": task, "train": part.path, **LOLS} for part in parts}
            figures[task] = [
                whole["train_s"] / mean(tenth["train_s"] for tenth in tenths)
                for whole, *tenths in zip(*self.in_turn(options).values(), strict=True)
            ]
        return figures

    def whole(self) -> Figures:
        """The whole training file and a tenth of it: the first pass, and the command as a user types it."""
        return {
            task: {
                name: {
                    **trials({"task": task, "train": part.path, **LOLS})[0],
                    **trials({"load": True, "task": task, "train": part.path})[0],
                    **self.command(task, "--train", part.path, "--test", self.test),
                    "sentences": part.sentences,
                    "tokens": part.tokens,
                }
                for name, part in zip(("whole", "tenth"), self.whole_and_tenths(), strict=False)
            }
            for task in TASKS
        }

    def command(self, task: str, *arguments: object, algo: str = "lols", **environment: str) -> Figures:
        with tempfile.TemporaryDirectory() as out:
            flags = "--task", task, "--algo", algo, "--epochs", 1, "--json", "--out", out
            (run,) = measure("l2s", "train", *flags, *arguments, **environment)
        return {
            "whole_s": run["whole_s"],
            "peak_mb": run["peak_mb"],
            "score": next(iter(run["test"].values())),
        }

    def compiling(self) -> Figures:
        """What a first run takes beyond a second."""
        figures, path, test = {}, self.sized("plain").path, self.part(self.test, 200).path
        for task in TASKS:
            empty = str(self.folder / f"kernels-{task}")
            first, second = (
                self.command(task, "--train", path, "--test", test, NUMBA_CACHE_DIR=empty) for _ in range(2)
            )
            figures[task] = first["whole_s"] - second["whole_s"]
        return figures

    def techniques(self) -> Figures:
        part, few = self.sized("techniques"), self.sized("interpreted")
        figures: Figures = {"sentences": part.sentences, "tokens": part.tokens, "few": few.sentences}
        for task in TASKS:
            options = {"task": task, "train": part.path, **LOLS}
            runs = self.in_turn({name: options | {"settings": one} for name, one in TECHNIQUES.items()})
            figures[task] = {
                name: {"slowdown": median(ratios(some, runs["all"])), "evaluations": some[0]["evaluations"]}
                for name, some in runs.items()
            }
            options |= {
                "train": few.path,
                "settings": {"bits": 16},
            }  # so that touching the table does not count
            slowdown = ratios(trials(options, NUMBA_DISABLE_JIT="1"), trials(options))[0]
            figures[task]["no compiled kernels"] = {"slowdown": slowdown}
        return figures


SECTIONS = (
    "tagging",
    "parsing",
    "to_score",
    "plain",
    "neural",
    "length",
    "growth",
    "whole",
    "techniques",
    "compiling",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path, help="a folder with *train.conllu and *test.conllu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of sentences")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="keep the other results as they are")
    parser.add_argument("--out", type=Path, default=RESULTS / "speed.json")
    options = parser.parse_args()
    if options.repeats < 1 or not options.scale > 0:
        parser.error("--repeats and --scale must be positive")
    if not find_spec("vowpalwabbit"):
        parser.error("Vowpal Wabbit is missing: pip install -e '.[bench]'")
    files = [sorted(options.treebank.resolve().glob(f"*{split}.conllu")) for split in ("train", "test")]
    if [*map(len, files)] != [1, 1]:
        parser.error(f"{options.treebank} must hold one *train.conllu and one *test.conllu")
    results = json.loads(options.out.read_text()) if options.only and options.out.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(files[0][0], files[1][0], Path(folder), options.scale, options.repeats)
        for section in options.only or SECTIONS:
            started = time.monotonic()
            results[section] = getattr(bench, section)()
            print(f"{section}: {time.monotonic() - started:.0f} s", file=sys.stderr)
            options.out.parent.mkdir(parents=True, exist_ok=True)
            options.out.write_text(json.dumps(results, indent=1) + "\n")
    publish(speed_tables(results))


if __name__ == "__main__":
    main()
