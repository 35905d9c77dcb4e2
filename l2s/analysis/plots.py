"""Figures. They are made without pyplot, so they need no display and leave no global state."""

import io

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from l2s.analysis.tables import Layout, lay_out, summary
from l2s.text import printable

_STYLE = {"text.parse_math": False, "font.size": 10}  # a user's $ is no formula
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
        draw_cells(figure.add_subplot(), layout, Normalize())
        figure.suptitle(_words(layout.metric), fontweight="bold")
    return figure


def draw_cells(axes: Axes, layout: Layout, scale: Normalize) -> None:
    means = np.ma.masked_invalid(layout.means())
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


def _words(column: str) -> str:
    """A column's name for a reader."""
    split, _, metric = column.partition("_")
    return printable(f"{metric} on {split}" if split in ("dev", "test") else _WORDS.get(column, column))
