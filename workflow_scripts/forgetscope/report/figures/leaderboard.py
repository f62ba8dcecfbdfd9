"""Every method's spread over the sequences, beside its mean."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from forgetscope.analysis.statistics.leaderboard import with_ranked_measure
from forgetscope.config.metrics import Scale
from forgetscope.config.sets import SETS
from forgetscope.core.paths import StudyFolder
from forgetscope.core.seeding import numpy_stream
from forgetscope.core.tables import matching
from forgetscope.report.figures.style import COLOURS, PAGE_WIDTH, Drawing, legend_below, wrapped

ROW_HEIGHT = 0.36
MEAN: dict[str, Any] = {"color": "black", "marker": "D", "markersize": 3, "linewidth": 1.2}


def spread_over_sequences(folder: StudyFolder, setting: str) -> Drawing:
    """Draw a panel for each set, and a row for each method, the best on top."""
    board = with_ranked_measure(matching(folder.table("leaderboard"), setting=setting))
    points = board[["setting", "algorithm", "set", "title"]].merge(folder.table("spread"))
    scale = Scale.of_row(board.iloc[0])
    points["error"] = points[board["ranked_by"].iloc[0]]
    sets = dict(list(board.groupby("set", sort=False)))
    heights = [len(rivals) + 0.4 for rivals in sets.values()]
    width = 5.5 if board["title"].str.len().max() < 24 else PAGE_WIDTH
    size = width, ROW_HEIGHT * sum(heights) + 0.35 * len(sets) + 0.85
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(len(sets), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for ax, (name, rivals) in zip(axes, sets.items(), strict=True):
        spread_panel(ax, rivals, matching(points, set=name), scale)
        ax.set_title(f"{setting}: {SETS[str(name)].title.lower()}", fontweight="bold")
    if scale.is_accuracy:
        errors = axes[0].secondary_xaxis("top", functions=(lambda x: 100 - x, lambda x: 100 - x))
        errors.set_xlabel("Error (%)")
    label = f"{scale.title[0].upper()}{scale.title[1:]} after the last task"
    direction = f", {scale.direction} is better" * (not scale.is_accuracy)
    axes[-1].set_xlabel(label + " (%)" * bool(scale.unit) + direction)
    spread_legend(figure)
    scores = {"accuracy" if scale.is_accuracy else "score": scale.score(points["error"])}
    return Drawing(figure, points[["setting", "algorithm", "set", "sequence"]].assign(**scores))


def spread_legend(figure: Figure) -> None:
    dot = Line2D([], [], color=COLOURS[0], marker="o", linestyle="", label="one sequence")
    legend_below(figure, [dot, Line2D([], [], label="mean, with its 95% interval", **MEAN)], 2)


def spread_panel(
    ax: Axes, rivals: pd.DataFrame, points: pd.DataFrame, scale: Scale, title_width: int = 36
) -> None:
    for place, row in enumerate(rivals.to_dict("records")):
        scores = scale.shown(matching(points, algorithm=row["algorithm"])["error"])
        heights = place + numpy_stream("jitter").uniform(-0.34, 0.1, len(scores))
        ax.scatter(scores, heights, s=8, color=COLOURS[0], alpha=0.6, linewidths=0)
        interval = scale.shown(np.array([row["ci_high"], row["error"], row["ci_low"]]))
        ax.plot(interval, [place + 0.26] * 3, markevery=[1], **MEAN)
    ax.set_yticks(range(len(rivals)), [wrapped(title, title_width) for title in rivals["title"]])
    ax.set_ylim(len(rivals) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", linewidth=0.3, color="0.85")
    ax.set_axisbelow(True)
