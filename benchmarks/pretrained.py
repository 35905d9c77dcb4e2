"""Runs the recipes with pretrained encoders. Each result replaces its row in results/pretrained.csv.

python -m benchmarks.pretrained DATA OUT [RECIPE]...

DATA holds the data sets' folders, and OUT gets the runs. A run that OUT holds is not repeated.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from benchmarks.treebanks import HERE, measure

RECIPES = {
    "ner-pretrained": "wnut17",
    "ner-roberta": "wnut17",
    "tag-pretrained": "ud-ewt",
    "parse-pretrained": "ud-ewt",
    "parse-multilingual": "ud-vietnamese",
    "ua-gec-pretrained": "ua-gec",
}
METRICS = ("f1", "accuracy", "uas", "las", "upos", "f05", "precision", "recall")


def main(data: str, out: str, *recipes: str) -> None:
    file = HERE / "results" / "pretrained.csv"
    for recipe in recipes or RECIPES:
        run, folder = Path(out).resolve() / recipe, RECIPES[recipe]
        if not (cost := Path(f"{run}.cost")).exists():
            flags = ["--config", str(HERE / "recipes" / f"{recipe}.toml"), "--data", str(Path(data) / folder)]
            measure([sys.executable, "-m", "l2s", "train", *flags], run)
        results, own = json.loads((run / "results.json").read_text()), json.loads(cost.read_text())
        rows = [
            {"recipe": recipe, "data": folder, **own, "metric": name}
            | {split: round(results[split][name], 2) for split in ("dev", "test")}
            for name in METRICS
            if name in results["test"]
        ]
        kept = pd.read_csv(file).query("recipe != @recipe") if file.exists() else None
        pd.concat([kept, pd.DataFrame(rows)]).to_csv(file, index=False)
        print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
