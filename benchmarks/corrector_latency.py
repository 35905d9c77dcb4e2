"""How soon a trained corrector gives its first answer, and how long one sentence takes after that.

    python -m benchmarks.corrector_latency RUN SENTENCES

Times are CPU time on one thread. SENTENCES has one sentence a line, tokenised or not.
"""

import argparse
import csv
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import l2s

RESULTS = Path(__file__).parent / "results" / "corrector-latency.csv"
STARTS, ONE_BY_ONE = 3, 300


def process_seconds(arguments: Sequence[str], text: str = "") -> float:
    """The median of a few fresh processes."""
    seconds = []
    for _ in range(STARTS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *arguments], input=text.encode(), capture_output=True, check=True)
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return float(np.median(seconds))


def seconds(job: Callable[..., object], inputs: Sequence[str]) -> float:
    started = time.process_time()
    job(inputs, raw=True)
    return time.process_time() - started


def measure(path: Path, sentences: Sequence[str]) -> dict[str, float]:
    run = l2s.load(path)
    run.decode(sentences[:20], raw=True)  # fills the cache of compiled kernels, if it is empty
    figures = {
        "first_answer_s": process_seconds(["-m", "l2s", "predict", str(path), "-", "--raw"], sentences[0]),
        "import_torch_s": process_seconds(["-c", "import torch"]),
    }
    for name, job in {"predict": run.predict, "decode": run.decode}.items():
        each = [1000 * seconds(job, [sentence]) for sentence in sentences[:ONE_BY_ONE]]
        figures[f"{name}_median_ms"], figures[f"{name}_p95_ms"] = np.percentile(each, [50, 95]).tolist()
        figures[f"{name}_lines_per_s"] = len(sentences) / seconds(job, sentences)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("sentences", type=Path)
    arguments = parser.parse_args()
    figures = measure(arguments.run, arguments.sentences.read_text("utf-8").splitlines())
    with RESULTS.open("w", newline="") as file:
        rows = [("figure", "value"), *((name, f"{value:.2f}") for name, value in figures.items())]
        csv.writer(file, lineterminator="\n").writerows(rows)
    print(RESULTS.read_text(), end="")


if __name__ == "__main__":
    main()
