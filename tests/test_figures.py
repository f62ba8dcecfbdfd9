import numpy as np
import pandas as pd
import pytest

from forgetscope.analysis.table1 import PANELS
from forgetscope.figures import curves, scatter
from forgetscope.figures.distances import distance_matrix
from forgetscope.sequences.description import distance_table
from helpers import made_up_study


@pytest.fixture(scope="module")
def study():
    """si's error rises with total complexity, vcl's falls, and mine's ignores it."""
    return made_up_study({"a": {"si": 1, "vcl": -1, "mine": 0}, "b": {"si": 1}})


def test_scatter_plots_tell_significance_with_and_without_colour(study):
    tables, _ = study
    figure, data = scatter.one_property(tables, PANELS[0])
    axes = np.reshape(figure.axes, (3, 2))
    lines = [ax.lines[0] for ax in axes[:, 0]]
    expected = [scatter.POSITIVE, scatter.NEGATIVE, scatter.NEGLIGIBLE]
    assert [line.get_color() for line in lines] == [verdict.color for verdict in expected]
    assert len({line.get_linestyle() for line in lines}) == 3
    assert [ax.axison for ax in axes[:, 1]] == [True, False, False]
    assert axes[0, 1].get_xlabel() == "Total complexity"

    first = data[(data["setting"] == "a") & (data["algorithm"] == "si")]
    points = axes[0, 0].collections[0].get_offsets()
    np.testing.assert_allclose(points, first[["value", "final_error"]] * [1, 100])
    assert np.corrcoef(points.T)[0, 1] == pytest.approx(first["r"].iloc[0])


def test_figure1_has_a_column_for_each_panel_of_the_table(study):
    figure, data = scatter.one_setting(study[0], "a")
    assert len(figure.axes) == 9
    assert set(zip(data["set"], data["property"], strict=True)) == {panel[1:] for panel in PANELS}


def test_figure2_shows_the_orders_of_highest_and_lowest_heterogeneity(study):
    tables, _ = study
    figure, data = curves.two_orders(tables, "a")
    permuted = tables.sequences["digits"].query("set == 'permuted'")["sequential_heterogeneity"]
    assert list(data["sequential_heterogeneity"].unique()) == [permuted.max(), permuted.min()]
    second_task = data.query("algorithm == 'si' and position == 2")[:4]
    np.testing.assert_allclose(
        figure.axes[1].lines[0].get_xydata(), second_task[["step", "error"]] * [1, 100]
    )


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["", "", "", ""], [1, 0]), (["", "", "featured", "featured"], [2, 3])],
)
def test_figure2_takes_featured_orders_and_else_the_first_of_a_tie(labels, expected):
    sequences = pd.DataFrame({"label": labels, "sequential_heterogeneity": [1, 5, 5, 1]})
    assert list(curves.choose_orders(sequences).index) == expected


def test_figure3_ends_at_each_sequences_hardness(study):
    tables, _ = study
    figure, data = curves.extremes(tables, "b")
    assert list(data["label"].unique()) == ["high", "low", "standard"]
    hardness = tables.hardness.query("setting == 'b'").set_index("sequence")["final_error"]
    ends = [ax.lines[0].get_ydata()[-1] for ax in figure.axes]
    np.testing.assert_allclose(ends, 100 * hardness[data["sequence"].unique()])


def test_the_distance_matrix_is_in_order_of_complexity(study):
    _, space = study
    figure, data = distance_matrix(distance_table(space, {task: task for task in space.tasks}))
    order = sorted(space.tasks, key=space.complexity)
    assert list(data["task"]) == order
    assert figure.axes[0].images[0].get_array()[3, 40] == space.distance(order[3], order[40])
