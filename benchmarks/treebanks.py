"""Runs the tagging and parsing recipes, and writes results/treebanks.csv.

python -m benchmarks.treebanks DATA OUT [NAME]...

DATA holds the data sets' folders, and OUT gets the runs. A run that OUT holds is not repeated. With NAMEs,
only the runs whose names start with one of them are trained, and the others keep their rows.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
TREEBANKS = ("ud-ewt", "ud-wolof", "ud-vietnamese")


def plan() -> dict[str, tuple[str, str, list[str]]]:
    """Each run's recipe, data set and further flags, by name."""
    runs = {}
    for recipe in ("parse-linear", "parse-neural", "tag-linear", "tag-neural"):
        for data in (*TREEBANKS, "wnut17") if recipe.startswith("tag") else TREEBANKS:
            runs[f"{recipe}.{data}"] = (recipe, data, "")
    runs["bad-lols"] = ("parse-linear", "ud-ewt", "--reference bad")
    runs["bad-imitation"] = (
        "parse-linear",
        "ud-ewt",
        "--reference bad --rollin reference --rollout reference",
    )
    return {name: (recipe, data, text.split()) for name, (recipe, data, text) in runs.items()}


def measure(command: list[str], run: Path) -> None:
    """Train, and note beside the run what the whole command cost."""
    process = subprocess.Popen([*command, "--out", str(run), "--resume"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{run.name} failed")
    cost = {"command_cpu_s": round(usage.ru_utime + usage.ru_stime), "peak_mb": usage.ru_maxrss // 1024}
    Path(f"{run}.cost").write_text(json.dumps(cost))


def main(data: str, out: str, *names: str) -> None:
    runs, file = Path(out).resolve(), HERE / "results" / "treebanks.csv"
    rows = {row["name"]: row for row in pd.read_csv(file).to_dict("records")}
    for name, (recipe, folder, flags) in plan().items():
        cost = runs / f"{name}.cost"
        if not cost.exists() and name.startswith(names or ""):
            config = [
                "--config",
                str(HERE / "recipes" / f"{recipe}.toml"),
                "--data",
                str(Path(data) / folder),
            ]
            measure([sys.executable, "-m", "l2s", "train", *config, *flags], runs / name)
        if cost.exists():
            results = json.loads((runs / name / "results.json").read_text())
            scores = {
                f"{split}_{key}": value for split in ("dev", "test") for key, value in results[split].items()
            }
            rows[name] = {"name": name, "data": folder, **json.loads(cost.read_text()), **scores}
    table = pd.DataFrame(rows.values()).round(2)
    table.to_csv(file, index=False)
    print(table.to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main(*sys.argv[1:])
