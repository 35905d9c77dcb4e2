import pandas as pd
import pytest

import l2s
from l2s.analysis import table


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
