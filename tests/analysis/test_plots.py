import numpy as np
import pytest

import l2s
from l2s import analysis


def test_a_heat_map_is_coloured_by_the_means_and_labelled_with_them(coins_grid):
    axes = analysis.heat_map(coins_grid, "train_cpu_s").axes[0]
    mean = coins_grid.query("beta == 0.8")["train_cpu_s"].mean()
    assert axes.collections[0].get_array()[1, 1] == pytest.approx(mean)
    assert f"{mean:.3f}" in [text.get_text() for text in axes.texts]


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
