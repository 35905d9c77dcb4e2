"""Results laid out as in the LOLS paper: roll-outs across, the other axes down."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from l2s.analysis.frames import setting_columns
from l2s.core.errors import UserError, unknown
from l2s.core.text import number

Key = tuple[str | None, ...]  # a cell's value on each axis; None where the axis does not apply


@dataclass(frozen=True)
class Layout:
    """The scores of each place in a table. A cell stands in every place that its collapsed axes allow."""

    metric: str
    down: list[str]  # the axes of the rows
    across: str | None
    rows: list[tuple[str, ...]]
    columns: list[str]
    scores: list[list[list[float]]]  # [row][column][seed]; NaN for a run that has not finished

    def means(self) -> Any:
        return np.array([[pd.Series(scores, dtype=float).mean() for scores in row] for row in self.scores])


def table(results: pd.DataFrame, metric: str | None = None, across: str | None = None) -> pd.DataFrame:
    """The mean and the standard deviation over seeds of each cell, as text.

    `metric` is a column, by default the task's main one on test, or else on dev. `across` is the axis
    that the table's columns show, by default the roll-out.
    """
    layout = lay_out(results, metric, across)
    index = pd.MultiIndex.from_tuples(layout.rows, names=layout.down) if layout.down else [""]
    texts = [[" ".join(summary(scores)) for scores in row] for row in layout.scores]
    return pd.DataFrame(texts, index, pd.Index(layout.columns, name=layout.across))


def summary(scores: Sequence[float]) -> list[str]:
    """The mean, then the spread if there is one, and how many runs it lacks if it does."""
    done = [score for score in scores if not math.isnan(score)]
    if not done:
        return ["no result"] if scores else []
    mean = number(float(np.mean(done)))
    digits = len(mean.partition(".")[2])
    spread = [f"± {np.std(done, ddof=1):.{digits}f}"] if len(done) > 1 else []
    return [mean, *spread, *[f"({len(done)} of {len(scores)})"] * (len(done) < len(scores))]


def chosen_metric(results: pd.DataFrame, metric: str | None) -> str:
    """The column that `metric` stands for: `uas` is `test_uas`, or `dev_uas` where there is no test set."""
    filled = [name for name in results.select_dtypes("number") if results[name].notna().any()]
    scores = [name for split in ("test_", "dev_") for name in filled if name.startswith(split)]
    if metric is None and not scores:
        raise UserError("There are no scores: no run with a dev or test set has finished.")
    for name in scores if metric is None else [metric, f"test_{metric}", f"dev_{metric}"]:
        if name in filled:
            return name
    raise unknown("metric", str(metric), [name for name in filled if name not in setting_columns(results)])


def varied_axes(results: pd.DataFrame) -> list[str]:
    columns = [name for name in setting_columns(results) if name not in ("run", "status")]
    return [name for name in columns if results[name].nunique() > 1]


def keys(results: pd.DataFrame, axes: Sequence[str]) -> list[Key]:
    """Each row's cell."""
    return [tuple(map(_label, row)) for row in results[list(axes)].astype(object).to_numpy()]


def lay_out(results: pd.DataFrame, metric: str | None, across: str | None) -> Layout:
    metric, axes = chosen_metric(results, metric), varied_axes(results)
    if across is None:
        across = "rollout" if "rollout" in axes else axes[-1] if len(axes) > 1 else None
    elif across not in axes:
        raise unknown("axis", across, axes)
    down = [axis for axis in axes if axis != across]
    heads = [key[0] for key in keys(results, [across])] if across else [metric] * len(results)
    if across == "rollout" and "algo" in down:  # an algorithm that has no choice of roll-out gets a column
        heads = [head or algo for head, algo in zip(heads, results["algo"], strict=True)]
        down.remove("algo")
    cells: dict[Key, list[float]] = {}
    for head, key, score in zip(heads, keys(results, down), results[metric], strict=True):
        cells.setdefault((head, *key), []).append(float(score))
    columns = list(dict.fromkeys(head for head in heads if head is not None))
    sides = list(dict.fromkeys(cell[1:] for cell in cells))
    rows = [side for side in sides if not any(side != other and _covers(side, other) for other in sides)]
    for place in reversed(range(len(down))):  # group the rows, keeping each axis's values in their order
        order = {value: rank for rank, value in enumerate(dict.fromkeys(side[place] for side in sides))}
        rows = [row for _, _, row in sorted((order[row[place]], at, row) for at, row in enumerate(rows))]
    scores = [
        [[s for cell in cells if _covers(cell, (column, *row)) for s in cells[cell]] for column in columns]
        for row in rows
    ]
    labels = [tuple("-" if value is None else value for value in row) for row in rows]
    return Layout(metric, down, across, labels, columns, scores)


def _covers(cell: Key, place: Key) -> bool:
    return all(value in (None, other) for value, other in zip(cell, place, strict=True))


def _label(value: Any) -> str | None:
    if pd.isna(value):
        return None
    return f"{value:.12g}" if isinstance(value, float) else str(value)
