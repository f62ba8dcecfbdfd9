"""The figures that papers set beside their table: the score as tasks go by, and against cost."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from forgetscope.analysis.statistics.leaderboard import is_bound, main_set, with_ranked_measure
from forgetscope.analysis.stored_tables import with_columns
from forgetscope.config.metrics import Scale
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching
from forgetscope.report.figures.style import (
    MOST_NAMED,
    Drawing,
    grid,
    legend_below,
    series_style,
    style_numbers,
    wrapped,
)

OTHERS: dict[str, Any] = {"color": "0.75", "marker": ".", "linewidth": 0.6, "zorder": 1}
AXES = {"tasks": "Tasks learned", "examples": "Training examples seen"}
TESTS = {"tasks": "After each task", "examples": "Inside the tasks"}
COSTS = {
    "train_flops": "Training FLOPs",
    "train_seconds": "Training seconds",
    "memory_mb": "Stored (MB)",
    "trained_parameters": "Trained parameters",
}


def score_so_far(folder: StudyFolder, setting: str) -> Drawing:
    """Draw a panel for the tests after each task, and one for any inside the tasks."""
    board, scale = _board(folder, setting)
    curves = matching(folder.table("learning_curves"), setting=setting)
    kinds = [axis for axis in AXES if axis in set(curves["axis"])] or ["tasks"]
    is_long = bool(board["title"].str.len().max() > 30)
    figure, [axes] = grid(
        1, len(kinds), (3.5 if kinds[1:] else 4.5 + 2.5 * is_long, 2.2), sharey=True
    )
    for ax, axis in zip(axes, kinds, strict=True):
        for name, style in zip(board["algorithm"], _styles(board), strict=True):
            curve = matching(curves, algorithm=name, axis=axis)
            at, shown = (
                curve["at"].astype(float),
                scale.shown(curve[["error", "ci_low", "ci_high"]].astype(float)),
            )
            ax.plot(at, shown["error"], markevery=max(1, len(at) // 10), **style)
            if style is not OTHERS:
                band = shown[["ci_low", "ci_high"]].clip(*(0, 100) if scale.is_bounded else ())
                ax.fill_between(at, *band.to_numpy(float).T, color=style["color"], alpha=0.15, lw=0)
        ax.set_xlabel(AXES[axis])
        ax.set_title(TESTS[axis] if kinds[1:] else "")
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        ax.grid(axis="y", linewidth=0.3, color="0.85")
    axes[0].set_ylabel(_label(scale, "so far"))
    _finish(figure, setting if len(curves) else f"{setting} has no tests before its end", board)
    return Drawing(figure, curves.assign(score=scale.score(curves["error"])))


def score_by_cost(folder: StudyFolder, setting: str) -> Drawing:
    """Draw a panel for each cost."""
    board, scale = _board(folder, setting)
    board = board.dropna(subset="train_flops")
    figure, [axes] = grid(1, len(COSTS), (1.75, 1.5), sharey=True)
    for ax, (cost, label) in zip(axes, COSTS.items(), strict=True):
        for row, style in zip(board.to_dict("records"), _styles(board), strict=True):
            error, ends = (
                scale.shown(row["error"]),
                scale.shown(np.array([row["ci_low"], row["ci_high"]])),
            )
            ax.plot([row[cost]] * 2, ends, color=style["color"], linewidth=0.6)
            ax.plot(row[cost], error, **style | {"linestyle": "", "markersize": 4.5})
        rivals = board[~is_bound(board)].sort_values([cost, "error"])
        best = scale.shown(rivals["error"].cummin())
        ax.step(rivals[cost], best, where="post", color="0.8", linewidth=0.8, zorder=0)
        _scale(ax, board[cost])
        ax.set_xlabel(label)
    axes[0].set_ylabel(_label(scale, "at the end"))
    _finish(figure, setting if len(board) else f"The runs of {setting} recorded no costs", board)
    return Drawing(figure, board[["setting", "algorithm", "set", "final_score", *COSTS]])


def _board(folder: StudyFolder, setting: str) -> tuple[pd.DataFrame, Scale]:
    whole = with_columns(folder.table("leaderboard"), [*COSTS, "upper_bound"])
    board = matching(whole, setting=setting)
    shown = with_ranked_measure(matching(board, set=main_set(board)))
    styles = style_numbers(list(shown["title"]), whole["title"])
    return shown.assign(style=styles), Scale.of_row(board.iloc[0])


def _styles(board: pd.DataFrame) -> list[dict[str, Any]]:
    return [series_style(n) if n < MOST_NAMED else OTHERS for n in board["style"]]


def _label(scale: Scale, when: str) -> str:
    return wrapped(
        f"{scale.title[0].upper()}{scale.title[1:]} {when}{' (%)' * bool(scale.unit)}", 30
    )


def _scale(ax: Axes, costs: pd.Series) -> None:
    """Make the axis logarithmic if the costs differ widely. A method may cost nothing at all."""
    positive = costs[costs > 0]
    if positive.max() > 30 * positive.min():
        lowest = 10 ** np.floor(np.log10(positive.min()))
        ax.set_xscale("log") if all(costs > 0) else ax.set_xscale("symlog", linthresh=lowest)
        ticks = LogLocator(numticks=4).tick_values(positive.min(), positive.max())
        within = [tick for tick in ticks if lowest <= tick <= 2 * positive.max()]
        ax.set_xticks([0] * any(costs == 0) + within)
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.update_datalim([(0, 0)], updatey=False)
        ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.margins(x=0.1)
    ax.xaxis.set_major_formatter(EngFormatter(sep="") if positive.max() >= 1e4 else "{x:g}")


def _finish(figure: Figure, title: str, board: pd.DataFrame) -> None:
    """Give the figure its title, and room for a legend of the methods."""
    titles = [wrapped(text, 48, lines=1) for text in board["title"][:MOST_NAMED]]
    titles += [f"{len(board) - MOST_NAMED} others"] * (len(board) > MOST_NAMED)
    handles = [
        Line2D([], [], label=f" {t}", **s) for t, s in zip(titles, _styles(board), strict=False)
    ]
    width, height = figure.get_size_inches()
    columns = max(
        1, min(len(titles), int(width / (0.7 + 0.055 * max(map(len, titles), default=0))))
    )
    figure.set_size_inches(width, height + 0.16 * (len(titles) // columns))
    figure.suptitle(title, fontweight="bold")
    if handles:
        legend_below(figure, handles, columns)
