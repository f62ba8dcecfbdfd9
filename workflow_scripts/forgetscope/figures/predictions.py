"""Predicted beside measured error: on fresh sequences, and on designed ones."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from forgetscope.analysis.hardness import CELL
from forgetscope.figures.labels import SET_TITLES, cell_titles, format_r, slashed
from forgetscope.figures.style import COLOURS, Drawing, grid, legend_below


def fresh_sequences(points: pd.DataFrame, scores: pd.DataFrame) -> Drawing:
    """A row a cell, a column a kind of sequence."""
    cells, sets = points[CELL].drop_duplicates(), list(points["set"].unique())
    figure, axes = grid(max(1, len(cells)), max(1, len(sets)), (2.33, 1.9))
    for row, (_, cell), title in zip(axes, cells.iterrows(), cell_titles(cells), strict=False):
        own, scored = (table[(table[CELL] == cell).all(axis=1)] for table in (points, scores))
        for ax, name in zip(row, sets, strict=True):
            groups = own[own["set"] == name].groupby("task_set", sort=False)
            for index, (task_set, group) in enumerate(groups):
                [r] = scored[(scored["set"] == name) & (scored["task_set"] == task_set)]["r"]
                ax.scatter(
                    *(100 * group[["predicted", "final_error"]].to_numpy().T),
                    s=9,
                    alpha=0.7,
                    linewidths=0,
                    color=COLOURS[index % len(COLOURS)],
                    marker="os^Dv"[index % 5],
                    label="no r" if np.isnan(r) else f"r = {format_r(r)}",
                )
            if len(groups):
                limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
                ax.axline((0, 0), slope=1, color="0.6", linewidth=0.6, zorder=0)
                ax.set(**limits)
                ax.legend(frameon=True, handletextpad=0, borderaxespad=0.2, labelspacing=0.2)
        row[0].set_ylabel(f"{title}\nMeasured error (%)")
    for top, bottom, name in zip(axes[0], axes[-1], sets, strict=False):
        top.set_title(SET_TITLES[name], fontweight="bold")
        bottom.set_xlabel("Predicted error (%)")
    return Drawing(figure, points)


def designed_sequences(design: pd.DataFrame) -> Drawing:
    """A panel a cell, a row a sequence."""
    cells = dict(list(design.groupby(CELL, sort=False)))
    figure, axes = grid(len(cells), 1, (5.5, 0.6 + 0.16 * max(map(len, cells.values()))))
    styles: dict[str, dict[str, Any]] = {
        "predicted": {
            "marker": "o",
            "markerfacecolor": "none",
            "color": COLOURS[1],
            "markersize": 5,
            "linestyle": "",
        },
        "measured with fresh seeds, ±1 standard error": {
            "marker": "s",
            "color": COLOURS[0],
            "linestyle": "",
        },
    }
    predicted, measured = styles.values()
    titles = cell_titles(design[CELL].drop_duplicates(), ", ")
    for ax, own, title in zip(axes[:, 0], cells.values(), titles, strict=True):
        places, percent = range(len(own)), 100 * own[["predicted", "final_error", "final_error_se"]]
        ax.plot(percent["predicted"], places, **predicted)
        ax.errorbar(
            percent["final_error"],
            places,
            xerr=percent["final_error_se"].fillna(0),
            elinewidth=0.6,
            **measured,
        )
        ax.set_yticks(places, own["label"] + ":  " + own["sequence"].map(slashed))
        ax.invert_yaxis()
        ax.set_xlim(left=0)
        ax.grid(axis="y", linewidth=0.3, color="0.85")
        ax.set_title(title, fontweight="bold")
    axes[-1, 0].set_xlabel("Final error (%)")
    handles = [Line2D([], [], label=label, **style) for label, style in styles.items()]
    legend_below(figure, handles, columns=2)
    return Drawing(figure, design)
