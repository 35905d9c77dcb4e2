"""Draws parsing-grid.png from benchmarks/results/: python docs/images/parsing_grid.py"""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from l2s.analysis import load_results

HERE = Path(__file__).parent
RESULTS = HERE.parents[1] / "benchmarks" / "results"
ROLLINS, ROLLOUTS = ["reference", "learned"], ["reference", "mixture", "learned"]
SCALE = Normalize(45, 95)


def draw(axes: Axes, runs: pd.DataFrame) -> None:
    means = runs.pivot_table("test_uas", "rollin", "rollout").loc[ROLLINS, ROLLOUTS].to_numpy()
    axes.pcolormesh(means, cmap="Blues", norm=SCALE, edgecolors="white", linewidth=2)
    for (row, column), mean in np.ndenumerate(means):
        ink = "white" if SCALE(mean) > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, f"{mean:.1f}", ha="center", va="center", color=ink, size=12)
    axes.add_patch(Rectangle((1.03, 1.05), 0.94, 0.9, fill=False, edgecolor="darkorange", linewidth=2.5))
    axes.set_xticks(np.arange(3) + 0.5, ROLLOUTS)
    axes.set_yticks(np.arange(2) + 0.5, ROLLINS)
    axes.set(xlabel="roll-out", ylabel="roll-in", ylim=(2, 0))
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)
    axes.label_outer()


def main() -> None:
    sentences = tomllib.loads((RESULTS.parent / "recipes" / "parse-grid.toml").read_text())["limit"]
    sources = {
        f"UAS on UD English-EWT, from {sentences:,} training sentences (LOLS in orange)": "parsing-grid.csv",
        "Published by Chang et al. (2015): UAS on the Penn Treebank": "lols-paper.csv",
    }
    figure = Figure((9, 4.6), layout="constrained")
    for part, (title, name) in zip(figure.subfigures(2), sources.items(), strict=True):
        results = load_results(RESULTS / name).query("task == 'parsing' and algo == 'lols'")
        part.suptitle(title, fontweight="bold", size=11)
        for axes, reference in zip(part.subplots(1, 3), ("optimal", "suboptimal", "bad"), strict=True):
            draw(axes, results[results["reference"] == reference])
            axes.set_title(f"{reference} reference", size=10)
    figure.savefig(HERE / "parsing-grid.png", dpi=130, metadata={"Software": None})


if __name__ == "__main__":
    main()
