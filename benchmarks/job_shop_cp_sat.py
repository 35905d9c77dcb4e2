"""Solves job-shop instances with OR-Tools' CP-SAT on one core, and writes results/job-shop-cp-sat.csv.

python benchmarks/job_shop_cp_sat.py FILE...

The files are in the OR-Library layout. Instances that the table already has are not solved again. It needs
only the `cp-sat` extra. One solve of 60 seconds gives the best makespan after 1, 10 and 60. The seconds are
the process's CPU time, building the model included, since the solver's own limit is in wall time.
"""

import csv
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

from ortools.sat.python import cp_model

TABLE = Path(__file__).parent / "results" / "job-shop-cp-sat.csv"
LIMITS = (1, 10, 60)


class Recorder(cp_model.CpSolverSolutionCallback):
    def __init__(self) -> None:
        super().__init__()
        self.began, self.found = time.process_time(), []

    def seconds(self) -> float:
        return time.process_time() - self.began

    def on_solution_callback(self) -> None:
        self.found.append((self.seconds(), round(self.objective_value)))


def model_of(jobs: list[list[tuple[int, int]]]) -> cp_model.CpModel:
    """The textbook model: an interval for each operation, and no overlap on a machine."""
    model, horizon = cp_model.CpModel(), sum(length for job in jobs for _, length in job)
    makespan, intervals = model.new_int_var(0, horizon, ""), defaultdict(list)
    for job in jobs:
        end = 0
        for machine, length in job:
            start = model.new_int_var(0, horizon, "")
            model.add(start >= end)
            intervals[machine].append(model.new_fixed_size_interval_var(start, length, ""))
            end = start + length
        model.add(makespan >= end)
    for own in intervals.values():
        model.add_no_overlap(own)
    model.minimize(makespan)
    return model


def solve(path: Path) -> list[object]:
    rows = [list(map(int, line.split())) for line in path.read_text().splitlines() if line.strip()][1:]
    recorder, solver, done = Recorder(), cp_model.CpSolver(), threading.Event()
    model = model_of([list(zip(row[::2], row[1::2], strict=True)) for row in rows])
    solver.parameters.num_workers = 1

    def watch() -> None:
        while not done.wait(0.05):
            if recorder.seconds() > LIMITS[-1]:
                solver.stop_search()

    threading.Thread(target=watch, daemon=True).start()
    status = solver.solve(model, recorder)
    done.set()
    best = [min((value for at, value in recorder.found if at <= limit), default="") for limit in LIMITS]
    return [path.stem, *best, status == cp_model.OPTIMAL]


def main(*files: str) -> None:
    if not TABLE.exists():
        TABLE.write_text(",".join(["instance", *(f"cp_sat_{limit}s" for limit in LIMITS), "proved"]) + "\n")
    solved = {line.partition(",")[0] for line in TABLE.read_text().splitlines()}
    for path in map(Path, files):
        if path.stem not in solved:
            row = solve(path)
            with TABLE.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(row)
            print(*row, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
