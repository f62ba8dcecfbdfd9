"""Every claim about class orders, in every scenario."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from forgetscope.config.claims import CLAIMS
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching
from forgetscope.report.figures.style import COLOURS, PAGE_WIDTH, Drawing, legend_below

VERDICTS = {
    "holds": (COLOURS[2], "^"),
    "reversed": (COLOURS[1], "v"),
    "negligible": ("black", "s"),
    "unclear": ("0.5", "o"),
}
CELLS = {
    False: ("one method on one dataset", ".", COLOURS[0]),
    True: ("a null control", "x", "0.55"),
}
LINEAR_WITHIN = 2  # points


def verdicts(folder: StudyFolder, _: str) -> Drawing:
    """A panel a scenario, and a row a claim."""
    claims, cells = folder.table("claims"), folder.table("claims_by_cell")
    scenarios = [name for name in ("task", "domain", "class") if name in set(cells["scenario"])]
    size = min(PAGE_WIDTH, 2.4 + 2.2 * len(scenarios)), 0.36 * len(CLAIMS) + 1.2
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(1, len(scenarios), sharex=True, sharey=True, squeeze=False)[0]
    for ax, name in zip(axes, scenarios, strict=True):
        _panel(ax, matching(claims, scenario=name), matching(cells, scenario=name))
        ax.set_title(f"{name.capitalize()}-incremental", fontweight="bold")
    varied = {"order": "order", "grouping": "grouping", "both": "grouping and order"}
    titles = [f"{own.title}\n{own.source}; {varied[own.easier.varied]}" for own in CLAIMS.values()]
    axes[0].set_yticks(range(len(CLAIMS)), titles, fontsize=6.5)
    axes[0].set_ylim(len(CLAIMS) - 0.5, -0.5)
    axes[len(axes) // 2].set_xlabel(
        "Accuracy on the favoured orders less that on their opposites (points)\n"
        f"The scale is logarithmic beyond ±{LINEAR_WITHIN}. Verdicts allow for the number of tests."
    )
    handles = [
        Line2D([], [], color=colour, marker=marker, label=name)
        for name, (colour, marker) in VERDICTS.items()
    ]
    handles += [
        Line2D([], [], color=c, marker=m, linestyle="", label=n) for n, m, c in CELLS.values()
    ]
    legend_below(figure, handles, columns=3)
    return Drawing(figure, claims)


def _panel(ax: Axes, claims: pd.DataFrame, cells: pd.DataFrame) -> None:
    ax.set_xscale("symlog", linthresh=LINEAR_WITHIN, linscale=0.6)  # gaps differ a hundredfold
    for is_control, (_, marker, colour) in CELLS.items():
        own = matching(cells, control=is_control)
        places = np.array([list(CLAIMS).index(name) for name in own["claim"]]) + (
            0.3 if is_control else -0.24
        )
        ax.plot(100 * own["gap"], places, marker, color=colour, alpha=0.6, markersize=3, mew=0.5)
    for row in claims.to_dict("records"):
        colour, marker = VERDICTS[row["verdict"]]
        ends = 100 * np.array([row["gap_low"], row["gap"], row["gap_high"]])
        ax.plot(
            ends, [list(CLAIMS).index(row["claim"])] * 3, color=colour, marker=marker, markevery=[1]
        )
    for place in range(0, len(CLAIMS), 2):
        ax.axhspan(place - 0.5, place + 0.5, color="0.95", zorder=0, linewidth=0)
    ax.axvline(0, color="black", linewidth=0.5)
    ticks = [-20, -5, -1, 0, 1, 5, 20]
    ax.set_xticks(ticks, [str(tick).replace("-", "−") for tick in ticks])
    ax.minorticks_off()
    ax.tick_params(axis="y", length=0)
