"""How far the order moves each method on real networks, beside how far apart the methods lie."""

import pandas as pd
from matplotlib.figure import Figure

from forgetscope.analysis.statistics.leaderboard import COLUMNS, with_ranked_measure
from forgetscope.analysis.stored_tables import with_columns
from forgetscope.config.metrics import Scale
from forgetscope.core.tables import matching
from forgetscope.report.figures.leaderboard import ROW_HEIGHT, spread_legend, spread_panel
from forgetscope.report.figures.style import PAGE_WIDTH
from forgetscope.reproduction.atlas.benchmarks import OF_SPREAD


def spread_figure(leaderboard: pd.DataFrame, runs: pd.DataFrame) -> Figure:
    """Draw a panel for each benchmark that has run, in two columns."""
    studies = [name for name in OF_SPREAD if name in set(runs["study"])]
    rows, columns = (len(studies) + 1) // 2, min(len(studies), 2)
    size = PAGE_WIDTH * columns / 2, rows * (4 * ROW_HEIGHT + 0.4) + 0.3
    leaderboard = with_ranked_measure(with_columns(leaderboard, COLUMNS))
    figure = Figure(figsize=size, layout="constrained")
    for place, study in enumerate(studies, start=1):
        board, own = (matching(table, study=study) for table in (leaderboard, runs))
        notes = board["algorithm"].map(own.groupby("algorithm")["left_out"].first())
        notes = notes.str.replace(" ", "\N{NO-BREAK SPACE}")
        board = board.assign(title=board["title"] + (" (" + notes + ")").where(notes != "", ""))
        points = own.groupby(["algorithm", "order"], as_index=False)[["error"]].mean()
        ax = figure.add_subplot(rows, columns, place)
        spread_panel(ax, board, points, Scale.of_row(board.iloc[0]), 18)
        benchmark, (orders, seeds) = OF_SPREAD[study], board[["n", "seeds"]].max()
        title = f"{benchmark.title}\n{orders} orders × {seeds} seeds, {benchmark.scale}"
        ax.set(title=title, xlabel="Accuracy after the last task (%)")
    spread_legend(figure)
    return figure
