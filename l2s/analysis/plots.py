"""Figures. They are made without pyplot, so they need no display and leave no global state."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from l2s.analysis.frames import load_curves
from l2s.analysis.tables import Layout, chosen_metric, keys, lay_out, summary, varied_axes
from l2s.core.errors import unknown
from l2s.core.text import printable

_STYLE: Any = {"text.parse_math": False, "font.size": 10}  # a user's $ is no formula
_WORDS = {"rollin": "roll-in", "rollout": "roll-out"}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        return png(self, dpi=100)


def png(figure: Figure, dpi: int = 150) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi, metadata={"Software": None})
    return image.getvalue()


def heat_map(results: pd.DataFrame, metric: str | None = None, across: str | None = None) -> Figure:
    """`table` as a picture, in which higher means are darker."""
    layout = lay_out(results, metric, across)
    side = max(len(" / ".join(row)) for row in [*layout.rows, layout.down])
    cell = max(1.1, 0.09 * max(map(len, layout.columns)))
    size = (max(3.5, 0.8 + 0.085 * side + cell * len(layout.columns)), 1.1 + 0.52 * len(layout.rows))
    with rc_context(_STYLE):
        figure = _Figure(size, layout="constrained")
        _draw_cells(figure.add_subplot(), layout)
        figure.suptitle(_words(layout.metric), fontweight="bold")
    return figure


def _draw_cells(axes: Axes, layout: Layout) -> None:
    means, scale = np.ma.masked_invalid(layout.means()), Normalize()
    colours = colormaps["Blues"].with_extremes(bad="0.93")
    axes.pcolormesh(means, cmap=colours, norm=scale, edgecolors="white", linewidth=2)
    for (row, column), mean in np.ndenumerate(means.filled(np.nan)):
        ink = "white" if scale(mean) > 0.6 else "black"
        first, *rest = summary(layout.scores[row][column]) or [""]
        axes.text(column + 0.5, row + (0.38 if rest else 0.5), first, ha="center", va="center", color=ink)
        axes.text(column + 0.5, row + 0.72, " ".join(rest), ha="center", va="center", color=ink, size=7.5)
    axes.set_xticks(np.arange(len(layout.columns)) + 0.5, map(printable, layout.columns))
    axes.set_yticks(np.arange(len(layout.rows)) + 0.5, [printable(" / ".join(row)) for row in layout.rows])
    axes.set(xlabel=_words(layout.across or ""), ylabel=" / ".join(map(_words, layout.down)))
    axes.invert_yaxis()
    axes.xaxis.set_label_position("top")
    axes.tick_params(length=0, labeltop=layout.across is not None, labelbottom=False)
    axes.spines[:].set_visible(False)


def learning_curves(results: pd.DataFrame, metric: str | None = None) -> Figure:
    """Each cell's score on dev, against passes and against CPU time: the mean and the range over seeds."""
    curves = load_curves(results)
    metric = chosen_metric(curves, metric)
    with rc_context(_STYLE):
        lines = list(_lines(curves, varied_axes(curves)))
        figure = _Figure((8, 3.3 + 0.1 * len(lines)), layout="constrained")
        left, right = figure.subplots(1, 2, sharey=True)
        for style, cell in lines:
            _draw_line(left, cell, "pass", "pass", metric, style)
            _draw_line(right, cell, "pass", "train_cpu_s", metric, style | {"label": None})
        left.set(xlabel="passes", ylabel=_words(metric))
        left.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        right.set(xlabel="CPU-seconds of training", xlim=(0, None))
        _legend(figure, left, varied_axes(curves))
    return figure


def sweep(results: pd.DataFrame, axis: str = "beta", metric: str | None = None) -> Figure:
    """The score against an axis of numbers: the mean and the range over seeds.

    Each combination of the other axes is a line, and a level one if the axis does not apply to it.
    """
    metric, others = chosen_metric(results, metric), varied_axes(results)
    if axis not in (numeric := [name for name in others if name in results.select_dtypes("number")]):
        raise unknown("axis of numbers", axis, numeric)
    others.remove(axis)
    with rc_context(_STYLE):
        lines = list(_lines(results[results[metric].notna()], others))
        figure = _Figure((6, 3.3 + 0.1 * len(lines)), layout="constrained")
        axes = figure.add_subplot()
        for number, (style, cell) in enumerate(lines):
            if cell[axis].notna().any():
                _draw_line(axes, cell, axis, axis, metric, style)
            else:
                dashes = (3 * number, (3, 6))  # staggered, so that equal lines do not hide each other
                axes.axhline(
                    cell[metric].mean(), linestyle=dashes, color=style["color"], label=style["label"]
                )
        axes.set(xlabel=_words(axis), ylabel=_words(metric))
        if results[axis].max() >= 50 * results[axis].min() > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        _legend(figure, axes, others)
    return figure


def _lines(frame: pd.DataFrame, axes: list[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The rows of each combination of the axes, with a style of its own."""
    cells = keys(frame, axes)
    for number, cell in enumerate(dict.fromkeys(cells)):
        label = " / ".join("-" if value is None else printable(value) for value in cell)
        # Matplotlib leaves labels that start with an underscore out of the legend.
        style = {"label": f" {label}", "color": f"C{number % 10}", "marker": "osD^v"[number // 10 % 5]}
        yield style, frame[[key == cell for key in cells]]


def _draw_line(axes: Axes, rows: pd.DataFrame, by: str, x: str, y: str, style: dict[str, Any]) -> None:
    points = rows.groupby(by)
    at, scores = points[x].mean(), points[y]
    axes.plot(at, scores.mean(), markersize=4, **style)
    axes.fill_between(at, scores.min(), scores.max(), color=style["color"], alpha=0.15, linewidth=0)
    axes.grid(True, color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def _legend(figure: Figure, axes: Axes, names: list[str]) -> None:
    if names:
        handles, title = axes.get_legend_handles_labels()[0], " / ".join(map(_words, names))
        widest = max(len(str(handle.get_label())) for handle in handles)
        fitting = max(1, int(figure.get_figwidth() / (0.7 + 0.08 * widest)))
        figure.legend(handles=handles, title=title, loc="outside lower center", ncols=fitting, frameon=False)


def _words(column: str) -> str:
    """A column's name for a reader."""
    split, _, metric = column.partition("_")
    return printable(f"{metric} on {split}" if split in ("dev", "test") else _WORDS.get(column, column))
