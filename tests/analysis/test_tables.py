import pandas as pd
import pytest

import l2s
from l2s.analysis import intervals, latex_table, markdown_table, table


def results(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def test_roll_outs_go_across_and_another_algorithm_gets_a_column():
    shown = table(
        results(
            "reference algo rollin rollout seed test_uas",
            ("good", "lols", "reference", "mixture", 0, 80),
            ("good", "lols", "reference", "mixture", 1, 82),
            ("bad", "lols", "reference", "mixture", 0, 50),
            ("good", "lols", "learned", "learned", 0, 70),
            ("good", "searn", None, None, 0, 60),
        )
    )
    assert shown.columns.tolist() == ["mixture", "learned", "searn"]
    assert shown.index.tolist() == [("good", "reference"), ("good", "learned"), ("bad", "reference")]
    assert shown.to_numpy().tolist() == [
        ["81.00 ± 1.41", "", "60.00"],
        ["", "70.00", "60.00"],
        ["50.00", "", ""],
    ]


def test_a_mean_says_how_many_runs_it_lacks():
    rows = [("tg", 0, 90), ("tg", 1, None), ("ta", 0, None)]
    assert table(results("algo seed dev_f1", *rows))["dev_f1"].tolist() == ["90.00 (1 of 2)", "no result"]


def test_the_metric_and_the_axis_across_can_be_chosen():
    frame = results("lr bits seed dev_a dev_b test_a test_b", (0.1, 8, 0, 1, 2, 3, 4), (1, 9, 0, 5, 6, 7, 8))
    assert table(frame).loc[("0.1",), "8"] == "3.000"
    assert table(frame, "b", across="lr").loc[("9",), "1"] == "8.000"
    assert table(frame, "dev_b").loc[("1",), "9"] == "6.000"
    with pytest.raises(l2s.UserError, match="Did you mean 'bits'"):
        table(frame, across="bit")
    with pytest.raises(l2s.UserError, match="no metric 'c'"):
        table(frame, "c")


RIVALS = results(
    "algo seed test_loss reference_test_loss",
    *[("a_b|", seed, loss, 9) for seed, loss in enumerate([1, 2, 3])],
    *[("c", seed, loss, 9) for seed, loss in enumerate([4, 4, 7])],
)


def test_the_interval_is_students():
    first = intervals(RIVALS).iloc[0]
    half = 4.302653 / 3**0.5  # t with two degrees of freedom
    assert first[["runs", "mean", "low", "high"]].tolist() == pytest.approx([3, 2, 2 - half, 2 + half])
    assert table(RIVALS, spread="ci")["test_loss"].tolist() == ["2.000 ± 2.484", "5.000 ± 4.303", "9.000"]


def test_markdown_and_latex_have_the_best_in_bold_and_the_reference_below():
    assert markdown_table(RIVALS).splitlines()[2:] == [
        r"| a\_b\| | **2.000 ± 1.000** |",
        "| c | 5.000 ± 1.732 |",
        "| reference itself | 9.000 |",
    ]
    assert latex_table(RIVALS, best="max").splitlines()[5:9] == [
        r"a\_b\textbar{} & 2.000 $\pm$ 1.000 \\",
        r"c & \textbf{5.000 $\pm$ 1.732} \\",
        r"\midrule",
        r"reference itself & 9.000 \\",
    ]
    with pytest.raises(l2s.UserError, match="which way test_gap is better"):
        latex_table(RIVALS.rename(columns={"test_loss": "test_gap"}))


def test_each_reference_has_a_row():
    rows = [(teacher, algo, 0, 5, own) for teacher, own in (("good", 1), ("bad", 8)) for algo in "ab"]
    shown = table(results("reference algo seed test_loss reference_test_loss", *rows))
    assert shown["a"].tolist() == ["5.000", "5.000", "1.000", "8.000"]
    assert len(table(RIVALS, reference=False)) == 2


@pytest.mark.parametrize(
    ("losses", "texts"),
    [
        ([-0.00184, -0.00213, -0.00198], ["-0.00184", "-0.00213", "-0.00198"]),
        ([1000.0011, 1000.0032], ["1000.0011", "1000.0032"]),
    ],
)
def test_small_losses_and_small_differences_keep_their_digits(losses, texts):
    frame = results("lr seed dev_loss", *((lr, 0, loss) for lr, loss in enumerate(losses)))
    assert table(frame)["dev_loss"].tolist() == texts


def test_joined_tables_count_a_run_once_and_warn_of_runs_that_nothing_tells_apart():
    assert table(pd.concat([RIVALS, RIVALS])).equals(table(RIVALS))
    with pytest.warns(l2s.L2sWarning, match="pooled"):
        table(pd.concat([RIVALS, RIVALS.assign(test_loss=0)]))
