import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from forgetscope.analysis import table1
from forgetscope.analysis.correlation import correlate, correlation_table, regression_band
from forgetscope.analysis.hardness import curve_table, error_table, hardness_table
from forgetscope.tables import read_table, write_table
from helpers import record


def test_hardness_is_the_last_rows_mean_over_tasks_and_seeds():
    errors = error_table(
        [
            record({"0v1 2v3": [[0.1], [0.2, 0.4]], "0v1": [[0.1]]}, seed=0),
            record({"0v1 2v3": [[0.3], [0.4, 0.6]], "0v1": [[0.3]]}, seed=1),
            record({}, seed=1),
        ]
    )
    hardness, curves = hardness_table(errors), curve_table(errors)
    assert hardness["final_error"].tolist() == pytest.approx([0.4, 0.2])
    assert hardness["final_error_se"].tolist() == pytest.approx([0.1, 0.1])
    assert hardness["seeds"].tolist() == [2, 2]
    assert curves[["step", "task"]][:3].to_numpy().tolist() == [[1, "0v1"], [2, "0v1"], [2, "2v3"]]
    assert curves["error"][:3].tolist() == pytest.approx([0.2, 0.3, 0.5])
    assert curves["average_error"][:3].tolist() == pytest.approx([0.2, 0.4, 0.4])


def test_r_and_p_match_scipy_and_equation_7():
    x, noise = np.random.default_rng(0).normal(size=(2, 40))
    y = 0.3 * x + noise
    ours = correlate(x, y)
    assert (ours.r, ours.p) == pytest.approx(tuple(stats.pearsonr(x, y)))
    assert ours.r == pytest.approx(np.corrcoef(x, y)[0, 1])
    t = ours.r * math.sqrt(38 / (1 - ours.r**2))
    assert (ours.n, ours.p, ours.note) == (40, pytest.approx(2 * stats.t.sf(abs(t), 38)), "")


@pytest.mark.parametrize(
    ("x", "y", "note"),
    [
        ([1, 2], [3, 4], "fewer than 3 sequences"),
        ([0.1 + 0.2, 0.3, 0.3], [1, 2, 3], "the property is constant"),
        ([1, 2, 3], [0, 0, 0], "the error is constant"),
    ],
)
def test_an_undefined_correlation_is_empty_with_its_reason(x, y, note):
    result = correlate(x, y)
    assert (math.isnan(result.r), math.isnan(result.p), result.note) == (True, True, note)


def test_errors_meet_their_own_sequences_of_one_length():
    names = ["0v1", "0v2", "0v3", "0v1 0v2", "0v2 0v1", "0v3 0v1"]
    described = pd.DataFrame(
        {"set": "custom", "sequence": names, "label": "", "length": [1, 1, 1, 2, 2, 2]}
    ).assign(score=[1, 2, 3, 6, 5, 4])
    matrices = {
        name: [[index / 10] * (row + 1) for row in range(len(name.split()))]
        for index, name in reversed(list(enumerate(names)))
    }
    hardness = hardness_table(error_table([record(matrices, set="custom")]))
    other = described.assign(score=0)
    table = correlation_table(hardness, {"other": other, "digits": described})
    assert dict(zip(table["length"], table["r"], strict=True)) == pytest.approx({1: 1, 2: -1})


def test_the_band_is_the_lines_95_percent_interval():
    x, y = np.random.default_rng(1).normal(size=(2, 25))
    x[0] = 0  # where the line's error is the intercept's
    fit, low, high = regression_band(x, y)
    line = stats.linregress(x, y)
    np.testing.assert_allclose(fit, line.intercept + line.slope * x)
    margin = stats.t.ppf(0.975, 23) * line.intercept_stderr
    assert (low[0], high[0]) == pytest.approx((line.intercept - margin, line.intercept + margin))


def test_table1_is_bold_where_significant():
    rows = [
        ("a_b", "si", 0.86, 0.001, ""),
        ("c", "si", -0.004, 0.0501, ""),
        ("a_b", "my_vcl", -0.2, 0.049, ""),
        ("d", "my_vcl", math.nan, math.nan, "fewer than 3 sequences"),
    ]
    correlations = pd.DataFrame(rows, columns=["setting", "algorithm", "r", "p", "note"]).assign(
        set="random", property="total_complexity", measure="final_error", length=5
    )
    shown = table1.entries(correlations)
    markdown, latex = table1.markdown(shown), table1.latex(shown)
    assert markdown.splitlines()[2:4] == [
        "| Total complexity | SI | **0.86 (p < 0.01)** | 0.00 (p = 0.05) |  |",
        r"|  | my\_vcl | **−0.20 (p < 0.05)** |  | n/a |",
    ]
    assert "fewer than 3 sequences" in markdown
    assert r"Property & Algorithm & a\_b & c & d \\" in latex
    assert r"{\bfseries\boldmath $0.86$ ($p < 0.01$)} & $0.00$ ($p = 0.05$) &  \\" in latex


def test_names_that_look_like_other_things_stay_text(tmp_path):
    table = pd.DataFrame({"setting": ["020", "1e3"], "algorithm": ["NA", "null"], "r": [0.1, None]})
    write_table(table, tmp_path / "table.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.csv"), table)
