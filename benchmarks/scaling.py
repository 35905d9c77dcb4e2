"""Commands with `--workers` against the same without: python -m benchmarks.scaling DATA [CASE]...

Speed-ups are in wall time, so it needs as many idle cores as workers. Each case replaces its row in
results/scaling.csv with the median of its runs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import l2s
from benchmarks.speed_tables import RESULTS, ROOT
from l2s.decoding.active import ActiveSearch
from l2s.host.clock import wall_time
from l2s.parallel.predicting import on_actors

CASES = {
    "lols": "--algo lols --beta 0.5",
    "ta": "--task text_edit --algo ta",
    "job-shop": "--task job_shop --epochs 2",  # of the usual 20
    "plain-tagger": "--task examples/plain_tagger.py --data {data}/ud-ewt --epochs 2",  # of 5
    "lost-sales": "--task examples/lost_sales.py",
    "lost-sales-python": "--task {folder}/uncompiled.py --epochs 2 --set steps=8",  # of 32
}
_SECONDS = 4


def trained(flags: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        command, began = [sys.executable, "-m", "l2s", "train", *flags, "--out", out], time.monotonic()
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
        whole, events = time.monotonic() - began, Path(out, "log.jsonl").read_text("utf-8").splitlines()
    *passes, end = list(map(json.loads, events))[1:]
    later = {name: fmean(one.get(name, 0) for one in passes[1:]) for name in ("seconds", "trainer_share")}
    return later | {"whole": whole, "dev": next(iter(end["chosen"].values()))}


def training(flags: list[str], workers: int) -> dict[str, float]:
    alone, shared = trained(flags), trained([*flags, "--workers", str(workers)])
    assert alone["dev"] == shared["dev"]
    return {
        "speed_up": alone["seconds"] / shared["seconds"],
        "pass_s": alone["seconds"],
        "command_s": alone["whole"],
        "command_on_actors_s": shared["whole"],
        "trainer_percent": shared["trainer_share"],
        "dev": alone["dev"],
    }


@dataclass(frozen=True)
class Counted(ActiveSearch):
    """Writes a byte to a file for each round of roll-outs, which reads the clock once."""

    file: str = ""

    def minimise(self, *arguments: Any) -> Any:
        with (
            Path(self.file).open("ab") as file,
            patch.object(Counted, "clock", lambda: file.write(b".") and wall_time()),
        ):
            return super().minimise(*arguments)


def searching(folder: Path, workers: int) -> dict[str, float]:
    """The roll-outs of `predict --seconds` on one shop."""
    run = l2s.train("job_shop", limit=128, epochs=1, out=folder / "shop", resume=True, quiet=True)
    predictor, rounds = run._predictor, []
    shop = predictor.task.generate("test", np.random.default_rng(0))[:1]
    for context in (nullcontext(predictor), on_actors(predictor, workers, 1, "cpu")):
        with context as searcher, tempfile.NamedTemporaryFile() as file:
            replace(searcher, decoder=ActiveSearch(seconds=0.1)).predict(shop)  # loads the kernels
            began = time.monotonic()
            replace(searcher, decoder=Counted(seconds=_SECONDS, file=file.name)).predict(shop)
            rounds.append(len(file.read()) / (time.monotonic() - began))
    return {"speed_up": rounds[1] / rounds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("cases", nargs="*", default=[*CASES, "search"], help="of %(default)s")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, default=RESULTS / "scaling.csv")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = (ROOT / "examples" / "lost_sales.py").read_text("utf-8")
        Path(folder, "uncompiled.py").write_text(
            source.replace("compiled = True", "compiled = False"), "utf-8"
        )
        for case in options.cases:
            places = {"data": options.data.resolve(), "folder": folder}
            flags = [flag.format(**places) for flag in CASES.get(case, "").split()]
            runs = pd.DataFrame(
                searching(Path(folder), options.workers)
                if case == "search"
                else training(flags, options.workers)
                for _ in range(options.repeats)
            )
            spread = {"lowest": runs["speed_up"].min(), "highest": runs["speed_up"].max()}
            row = pd.DataFrame([{"case": case, "workers": options.workers, **runs.median(), **spread}]).round(
                3
            )
            table = pd.concat([pd.read_csv(options.out), row]) if options.out.exists() else row
            table.drop_duplicates(["case", "workers"], keep="last").to_csv(options.out, index=False)
            print(row.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
