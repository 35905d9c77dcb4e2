import json

import numpy as np
import pandas as pd
import pytest

import l2s
from l2s import analysis


def test_a_heat_map_is_coloured_by_the_means_and_labelled_with_them(coins_grid):
    axes = analysis.heat_map(coins_grid, "train_cpu_s").axes[0]
    mean = coins_grid.query("beta == 0.8")["train_cpu_s"].mean()
    assert axes.collections[0].get_array()[1, 1] == pytest.approx(mean)
    (label,) = (text.get_text() for text in axes.texts if text.get_position() == (1.5, 1.38))
    assert float(label) == pytest.approx(mean, rel=0.01)


@pytest.mark.parametrize(("direction", "best"), [("min", 1), ("max", 2)])
def test_the_best_cell_is_the_darkest_and_framed_whichever_way_the_metric_runs(direction, best):
    results = pd.DataFrame({"algo": list("abc"), "seed": 0, "test_gap": [2, 1, 3], "reference_test_gap": 9})
    axes = analysis.heat_map(results.assign(directions=json.dumps({"gap": direction}))).axes[0]
    mesh = axes.collections[0]
    assert mesh.to_rgba(mesh.get_array()).sum(axis=-1).argmin() == best
    assert [int(frame.get_y()) for frame in axes.patches] == [best]
    assert axes.get_yticklabels()[-1].get_text() == "reference itself"


def test_curves_run_against_queries_and_figures_have_the_references_line(coins_grid):
    (axes,) = analysis.learning_curves(coins_grid, against="reference_queries").axes
    assert axes.lines[-1].get_xdata()[-1] == coins_grid.query("algo == 'tg'")["reference_queries"].mean()
    for split, panel in (("dev", axes), ("test", analysis.sweep(coins_grid).axes[0])):
        (line,) = [own for own in panel.collections if "reference itself" in own.get_label()]
        assert line.get_segments()[0][0, 1] == pytest.approx(coins_grid[f"reference_{split}_loss"][0])


def test_learning_curves_are_drawn_against_passes_and_cpu_time(coins_grid):
    by_pass, by_time = analysis.learning_curves(coins_grid).axes
    means = analysis.load_curves(coins_grid).query("algo == 'tg'").groupby("pass").mean(numeric_only=True)
    assert len(by_pass.lines) == 4
    np.testing.assert_allclose(by_pass.lines[-1].get_xydata(), np.c_[means.index, means["dev_loss"]])
    np.testing.assert_allclose(by_time.lines[-1].get_xydata(), means[["train_cpu_s", "dev_loss"]])


def test_a_sweep_draws_cells_without_the_axis_as_level_lines(coins_grid):
    _, swept, level = analysis.sweep(coins_grid).axes[0].lines
    means = coins_grid.groupby("beta")["test_loss"].mean()
    np.testing.assert_allclose(swept.get_xydata(), np.c_[means.index, means])
    np.testing.assert_allclose(level.get_ydata(), coins_grid.query("algo == 'tg'")["test_loss"].mean())
    with pytest.raises(l2s.UserError, match="Choose from: beta"):
        analysis.sweep(coins_grid, "algo")


@pytest.mark.parametrize("draw", [analysis.heat_map, analysis.learning_curves, analysis.sweep])
def test_a_figure_draws_itself_with_users_text_as_text(coins_grid, draw):
    figure = draw(coins_grid.replace({"algo": {"tg": r"_$\broken{$"}}))
    assert figure._repr_png_().startswith(b"\x89PNG")
    texts = figure.findobj(lambda artist: hasattr(artist, "get_text"))
    assert any(r"_$\broken{$" in text.get_text() for text in texts)
