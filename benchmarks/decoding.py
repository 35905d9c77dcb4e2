"""Accuracy and time by the width of the beam: python -m benchmarks.decoding NAME RUN TEST_FILE.

The widths take turns, and a time is the least of three. It covers search and building the outputs, not
reading the file or encoding the inputs. Each result replaces its rows in benchmarks/results/decoding.csv.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

import l2s
from l2s.decoding import Beam, Greedy
from l2s.formats.examples import load_examples

RESULTS = Path(__file__).parent / "results" / "decoding.csv"
DECODERS = {"greedy": Greedy(), **{f"beam {width}": Beam(width) for width in (1, 4, 16)}}


def main(name: str, path: str, test: str) -> None:
    run = l2s.load(path)
    task = run._predictor.task
    examples = load_examples(task, test, replace(run._reading(True), skip_bad=True))
    encoded, metric = task.encode([input for input, _ in examples]), next(iter(task.metric_directions()))
    rows = []
    for label, decoder in [*DECODERS.items()] * 3:
        predictor, started = replace(run._predictor, decoder=decoder), time.process_time()
        outputs = predictor.in_batches(
            encoded, lambda space, _, own=predictor: space.outputs(own.decode(space))
        )
        seconds = time.process_time() - started
        rows.append((name, label, metric, task.metrics(examples, outputs)[metric], seconds))
    table = pd.DataFrame(rows, columns=["run", "decoder", "metric", "score", "cpu_s"])
    table = table.groupby(["run", "decoder", "metric"], sort=False, as_index=False).min()
    table["times_greedy"] = table["cpu_s"] / table["cpu_s"][0]
    others = [pd.read_csv(RESULTS).query("run != @name")] if RESULTS.exists() else []
    pd.concat([*others, table]).round(3).to_csv(RESULTS, index=False)
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
