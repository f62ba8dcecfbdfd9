"""Figures 2 and 3: errors as the tasks of a sequence are learned."""

import math
import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from forgetscope.config.metrics import Scale
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching
from forgetscope.report.figures.style import (
    Drawing,
    grid,
    legend_below,
    series_style,
    style_numbers,
    with_unit,
    wrapped,
)
from forgetscope.report.labels import Titles
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import task_set_of
from forgetscope.tasks.titles import sequence_title, task_title

EXTREME_TITLES = {"high": "high complexity", "low": "low complexity", "standard": "standard split"}
MOST_PLACES = 6  # that get a column of their own
LEGEND_LINE = 110  # characters


def two_orders(folder: StudyFolder, setting: str) -> Drawing:
    """Draw Figure 2, with a row an algorithm, and columns for some tasks and their average."""
    curves, sequences, pool = _of_set(folder, setting, "permuted")
    # Cells may take different numbers of sequences: compare those that all of them trained.
    trained_by = curves.groupby("sequence")["algorithm"].nunique()
    common = trained_by.index[trained_by == curves["algorithm"].nunique()]
    task_sets = sequences["sequence"].map(task_set_of)
    is_shown = sequences["sequence"].isin(common) & task_sets.eq(task_sets.iloc[0])
    chosen = choose_orders(sequences[is_shown])
    data = chosen[["sequence", "sequential_heterogeneity"]].merge(curves, on="sequence")

    algorithms, length = curves["algorithm"].unique(), int(data["step"].max())
    places = np.linspace(1, length, min(length, MOST_PLACES)).round().astype(int)
    figure, axes = grid(len(algorithms), len(places) + 1, (1.4, 1.3), sharex=True, sharey="row")
    handles, methods = [], Titles.read(folder)
    scale = methods.scales[setting]
    for index, (_, order) in enumerate(chosen.iterrows()):
        of_order = data[data["sequence"] == order["sequence"]]
        for row, algorithm in zip(axes, algorithms, strict=True):
            cell = of_order[of_order["algorithm"] == algorithm]
            for position, ax in zip(places, row, strict=False):
                _plot(ax, cell[cell["position"] == position], "error", index, scale)
            _plot(row[-1], cell[cell["position"] == 1], "average_error", index, scale)
            row[0].set_ylabel(
                with_unit(f"{wrapped(methods[setting, algorithm])}\nError", scale.error_unit)
            )
        tasks = sequence_title(pool, order["sequence"], 2 * LEGEND_LINE - 60)
        heterogeneity = f"(sequential heterogeneity {order['sequential_heterogeneity']:#.3g})"
        label = textwrap.fill(f"Sequence {index + 1}: {tasks}  {heterogeneity}", LEGEND_LINE)
        handles.append(Line2D([], [], label=label, **series_style(index)))
    titles = [*(f"Task {position}" for position in places), "Average"]
    for top, bottom, title in zip(axes[0], axes[-1], titles, strict=True):
        top.set_title(title, fontweight="bold")
        bottom.set_xlabel("Tasks learned")
        bottom.set_xlim(0.6, length + 0.4)
        bottom.xaxis.set_major_locator(
            MaxNLocator(5 if length < 10 else 4, integer=True, min_n_ticks=1)
        )
    legend_below(figure, [*handles, *_bar_key(data)], columns=1)
    return Drawing(figure, data)


def choose_orders(sequences: pd.DataFrame) -> pd.DataFrame:
    """Return the featured orders, or else the first of highest and of lowest heterogeneity."""
    featured = sequences[sequences["label"] == "featured"]
    if len(featured) > 1:
        return featured
    heterogeneity = sequences["sequential_heterogeneity"]
    highest = heterogeneity.idxmax() if featured.empty else featured.index[0]
    others = heterogeneity.drop(highest)
    return sequences.loc[[highest, *([others.idxmin()] if len(others) else [])]]


def extremes(folder: StudyFolder, setting: str) -> Drawing:
    """Draw Figure 3, with a panel for each sequence and a line for each algorithm."""
    curves, sequences, pool = _of_set(folder, setting, "extremes")
    averages = matching(curves, position=1).drop(columns=["position", "task", "error", "error_se"])
    data = sequences[["sequence", "label", "total_complexity"]].merge(averages, on="sequence")

    algorithms, methods = curves["algorithm"].unique(), Titles.read(folder)
    titles = [methods[setting, algorithm] for algorithm in algorithms]
    cells = folder.table("hardness")[["setting", "algorithm"]].drop_duplicates().to_numpy()
    styles = style_numbers(titles, (methods[each, name] for each, name in cells))
    columns, scale = min(len(sequences), len(EXTREME_TITLES)), methods.scales[setting]
    ticks = {text: _ticks(pool, text) for text in sequences["sequence"]}
    longest = max(len(label) for labels in ticks.values() for label in labels.values())
    upright = longest * max(map(len, ticks.values())) > 24
    panel = (2.33, 1.9 + 0.055 * longest * upright)
    figure, axes = grid(math.ceil(len(sequences) / columns), columns, panel, sharey=True)
    for spare in axes.flat[len(sequences) :]:
        spare.remove()
    for ax, (_, order) in zip(axes.flat, sequences.iterrows(), strict=False):
        of_order = data[data["sequence"] == order["sequence"]]
        for index, algorithm in zip(styles, algorithms, strict=True):
            _plot(ax, of_order[of_order["algorithm"] == algorithm], "average_error", index, scale)
        kinds = ", ".join(EXTREME_TITLES.get(name, name) for name in order["label"].split(" and "))
        ax.set_title(f"{textwrap.fill(kinds.capitalize(), 24)}\n", fontweight="bold")
        total = f"total complexity {order['total_complexity']:#.3g}"
        ax.annotate(total, (0.5, 1), (0, 5), "axes fraction", "offset points", ha="center")
        named = ticks[order["sequence"]]
        ax.set_xticks(list(named), list(named.values()), rotation=90 * upright)
        ax.set_xlabel("Task just learned")
    for ax in axes[:, 0]:
        ax.set_ylabel(f"Average error so far ({scale.error_unit})")
    if scale.unit:
        axes[0, 0].set_ylim(0, 1.05 * axes[0, 0].get_ylim()[1])
    handles = [
        Line2D([], [], label=title, **series_style(index))
        for index, title in zip(styles, titles, strict=True)
    ]
    handles += _bar_key(data)
    legend_below(figure, handles, columns=min(len(handles), 4))
    return Drawing(figure, data)


def _ticks(pool: Pool, sequence: str) -> dict[int, str]:
    """Return the tasks' titles by step, but of a long sequence only as many as fit."""
    titles = [task_title(pool, task, 26) for task in pool.order(sequence)]
    return dict(list(enumerate(titles, start=1))[:: math.ceil(len(titles) / 14)])


def _of_set(
    folder: StudyFolder, setting: str, set_name: str
) -> tuple[pd.DataFrame, pd.DataFrame, Pool]:
    dataset = matching(folder.table("hardness"), setting=setting)["dataset"].iloc[0]
    curves = matching(folder.table("curves"), setting=setting, set=set_name)
    sequences = matching(folder.table("sequences", dataset=dataset), set=set_name)
    has_names = folder.path("tasks", dataset=dataset).exists()
    return curves, sequences, Pool.read(folder, dataset) if has_names else Pool({}, [])


def _bar_key(data: pd.DataFrame) -> list[Line2D]:
    """Return the legend's entry for the error bars, which a single seed does not have."""
    label = "±1 standard error over seeds"
    bar = Line2D([], [], label=label, color="black", marker="|", ms=8, mew=0.6, linestyle="")
    return [bar] if data["average_error_se"].notna().any() else []


def _plot(ax: Axes, curve: pd.DataFrame, measure: str, index: int, scale: Scale) -> None:
    shown = scale.factor * curve[[measure, f"{measure}_se"]].fillna(0)
    style = series_style(index)
    ax.errorbar(curve["step"], *shown.to_numpy().T, elinewidth=0.6, **style)
    ax.grid(axis="y", linewidth=0.3, color="0.85")
