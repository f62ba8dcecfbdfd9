import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forgetscope.config.figures import FIGURES
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching, write_table
from forgetscope.planning.figures import StudyFigures
from forgetscope.report.figures import curves, scatter
from forgetscope.report.figures.contact_sheet import draw_classes
from forgetscope.report.figures.distances import distance_matrix
from forgetscope.report.figures.leaderboard import spread_over_sequences
from forgetscope.report.figures.learning import score_so_far
from forgetscope.report.figures.predictions import fresh_sequences
from forgetscope.report.figures.summary import summary
from forgetscope.report.figures.tuning import error_by_key
from forgetscope.report.table1 import PANELS
from forgetscope.runtime.plugins import built_in
from support.claims import judged
from support.helpers import ROOT, made_up_space, made_up_study, noise_dataset


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Return a study where si's error rises with complexity, vcl's falls, and mine's ignores it."""
    folder = made_up_study(
        {"a": {"si": 1, "vcl": -1, "mine": 0}, "b": {"si": 1}}, tmp_path_factory.mktemp("study")
    )
    claims, by_cell, _ = judged({"path_length:order:high": 0.02}, 0.002, draws=4)
    claims.to_csv(folder.path("claims"), index=False)
    by_cell.to_csv(folder.path("claims_by_cell"), index=False)
    return folder


def test_scatter_plots_tell_significance_with_and_without_colour(study):
    figure, data = scatter.complexity(study, "")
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
    figure, data = scatter.one_setting(study, "a")
    assert len(figure.axes) == 9
    assert set(zip(data["set"], data["property"], strict=True)) == {panel[1:] for panel in PANELS}


def test_figure2_shows_the_orders_of_highest_and_lowest_heterogeneity(study):
    figure, data = curves.two_orders(study, "a")
    permuted = study.table("sequences", dataset="digits").query("set == 'permuted'")[
        "sequential_heterogeneity"
    ]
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
    figure, data = curves.extremes(study, "b")
    assert list(data["label"].unique()) == ["high", "low", "standard", "theirs"]
    hardness = study.table("hardness").query("setting == 'b'").set_index("sequence")["final_error"]
    ends = [ax.lines[0].get_ydata()[-1] for ax in figure.axes]
    np.testing.assert_allclose(ends, 100 * hardness[data["sequence"].unique()])


@pytest.mark.parametrize("setting", ["a", "b"])
def test_a_method_has_the_same_colour_in_figure3_as_in_the_accuracy_so_far(study, setting):
    def colours(drawing):
        [legend] = drawing.figure.legends
        named = zip(legend.get_texts(), legend.legend_handles, strict=True)
        return {text.get_text().strip().upper(): line.get_color() for text, line in named}

    so_far = colours(score_so_far(study, setting))
    assert so_far
    assert so_far.items() <= colours(curves.extremes(study, setting)).items()


def test_the_distance_matrix_is_in_order_of_complexity(study):
    space = made_up_space()
    figure, data = distance_matrix(study, "digits")
    order = sorted(space.tasks, key=lambda task: task.complexity)
    assert list(data["task"]) == [task.name for task in order]
    assert figure.axes[0].images[0].get_array()[3, 40] == pytest.approx(
        order[3].distance(order[40])
    )


def test_the_summary_shows_each_cells_split_and_correlations(study):
    figure, _ = summary(study, "")
    bars, random = figure.axes[:2]
    means = (
        study.table("hardness")
        .query("set == 'random'")
        .groupby(["setting", "algorithm"], sort=False)
    )
    heights = np.sum([[bar.get_height() for bar in part] for part in bars.containers], axis=0)
    np.testing.assert_allclose(heights, 100 * means["final_error"].mean())
    assert random.get_yticklabels()[1].get_text() == "Total complexity"
    np.testing.assert_allclose(
        random.images[0].get_array()[1], PANELS[0].rows_of(study.table("correlations"))["r"]
    )


def test_the_summary_puts_many_cells_in_bands(study, monkeypatch):
    whole = summary(study, "").figure
    monkeypatch.setattr("forgetscope.report.figures.summary.MOST_COLUMNS", 3)
    banded = summary(study, "").figure

    def shown(figure):
        axes = [ax for ax in figure.axes if ax.get_title() == "Random sequences"]
        rows = [[text.get_text() for text in ax.get_yticklabels()] for ax in axes]
        tables = [
            pd.DataFrame(ax.images[0].get_array(), names)
            for ax, names in zip(axes, rows, strict=True)
        ]
        errors = [ax.lines[0].get_ydata() for ax in figure.axes if ax.containers]
        return pd.concat(tables, axis=1, ignore_index=True).sort_index(), errors

    (table, errors), (expected, [every]) = shown(banded), shown(whole)
    pd.testing.assert_frame_equal(table, expected)
    np.testing.assert_array_equal(errors, every.reshape(2, 2))
    assert banded.get_figwidth() < whole.get_figwidth()


def test_a_scatter_plot_says_where_relabelling_disagrees(study, tmp_path):
    copy = StudyFolder(shutil.copytree(study.root, tmp_path / "copy"))
    write_table(study.table("correlations").assign(p_relabel=0.3), copy.path("correlations"))
    texts = [ax.texts[0].get_text() for ax in scatter.complexity(copy, "").figure.axes if ax.texts]
    assert ["relabelled, p = 0.30" in text for text in texts] == [True, True, True, False]


def test_the_contact_sheet_shows_each_class_under_its_name():
    dataset = replace(noise_dataset(2, train=7, test=1), classes={0: "0", 1: "$cat$"})
    first, second = draw_classes(dataset, "pets").axes
    assert first.get_title("left") == "0  (7 train, 1 test)"
    assert second.get_title("left") == "1: $cat$  (7 train, 1 test)"
    np.testing.assert_array_equal(second.images[0].get_array()[:, :6], dataset.train.images[7, 0])


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_reads_only_the_tables_that_its_row_lists(name, study, tmp_path):
    """Snakemake would not redraw it when any other table changes."""
    kind, copy = FIGURES[name], StudyFolder(tmp_path)
    others = {"requested": "tests/stored/tables-format-1", "published": "results/published"}
    source = StudyFolder(ROOT / others[kind.when]) if kind.when in others else study
    subject = {"setting": "b", "dataset": "digits", "property": "total_complexity"}.get(kind.each)
    (tmp_path / "digits").mkdir()
    for path in StudyFigures.of_tables(source, True).tables_for(f"{name}-{subject}", source, True):
        shutil.copy(path, tmp_path / path.relative_to(source.root))
    assert len(built_in(kind.code)(copy, subject).data)


def test_the_predictors_figure_says_why_it_is_empty(tmp_path):
    for name in ("predictions", "predictor"):
        (tmp_path / f"{name}.csv").write_text("setting,algorithm,set\n")
    [ax] = fresh_sequences(StudyFolder(tmp_path), "").figure.axes
    assert ax.get_title()


def test_the_spread_shows_each_sequence_and_the_interval_in_accuracy(study):
    figure, _ = spread_over_sequences(study, "a")
    ax, board = figure.axes[0], study.table("leaderboard").query("setting == 'a'")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["VCL", "MINE", "SI"]
    errors = matching(study.table("hardness"), setting="a", algorithm="vcl", set="random")
    np.testing.assert_allclose(
        ax.collections[0].get_offsets()[:, 0], 100 - 100 * errors["final_error"]
    )
    expected = 100 - 100 * board[["ci_high", "final_error", "ci_low"]].to_numpy()[0]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), expected)


def test_the_tuning_figure_follows_the_best_candidate_at_each_value(tmp_path):
    tried = {"rate": [0.1, 0.1, 1, 1], "optimizer": ["sgd", "adam"] * 2}
    table = pd.DataFrame(tried | {"validation_error": [0.3, 0.2, 0.1, None]}).assign(
        setting="a", algorithm="b", title="B", chosen=[False, False, True, False], edge="", note=""
    )
    write_table(table, tmp_path / "tuning.csv")
    rate, optimizer = error_by_key(StudyFolder(tmp_path), "a").figure.axes
    assert [label.get_text() for label in optimizer.get_xticklabels()] == ["sgd", "adam"]
    drawn = {line.get_label(): line.get_xydata().tolist() for line in rate.lines}
    assert drawn["best at that value"] == [[0, 20], [1, 10]]
    assert (drawn["chosen"], drawn["diverged"]) == ([[1, 10]], [[1, 1]])
