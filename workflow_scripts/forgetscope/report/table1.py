"""The paper's Table 1: one row an algorithm, one column a setting, in three panels."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import pandas as pd

from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.config.properties import is_own
from forgetscope.core.tables import markdown_table, matching
from forgetscope.report.labels import DISPUTES, algorithm_title, dispute, format_p, format_r

T = TypeVar("T")


class Panel(NamedTuple):
    title: str
    set: str
    property: str

    def rows_of(self, correlations: pd.DataFrame) -> pd.DataFrame:
        return matching(correlations, set=self.set, property=self.property, measure="final_error")


PANELS = (
    Panel("Total complexity", "random", "total_complexity"),
    Panel("Sequential heterogeneity", "random", "sequential_heterogeneity"),
    Panel("Normalized sequential heterogeneity", "permuted", "sequential_heterogeneity"),
)


def panels_of(correlations: pd.DataFrame) -> list[Panel]:
    """The paper's, and those of the user's properties: on orders only if they vary there."""
    panels = list(PANELS)
    for name in filter(is_own, correlations["property"].unique()):
        panels.append(Panel(name, "random", name))
        orders = Panel(f"{name} (orders)", "permuted", name)
        panels += [orders] * bool(orders.rows_of(correlations)["r"].notna().any())
    return panels


def entries(correlations: pd.DataFrame) -> pd.DataFrame:
    """The rows of correlations.csv that the table shows, each with its panel's title."""
    panels = panels_of(correlations)
    parts = [panel.rows_of(correlations).assign(panel=panel.title) for panel in panels]
    for panel in (panel._replace(set="custom") for panel in panels if panel.set == "random"):
        for length, rows in panel.rows_of(correlations).groupby("length"):
            parts.append(rows.assign(panel=f"{panel.title} (custom, length {length})"))
    return pd.concat(parts, ignore_index=True)


def markdown(shown: pd.DataFrame) -> str:
    header, panels = grid(shown, _escaped, _markdown_cell)
    table = markdown_table(header, (row for panel in panels for row in panel))
    return f"{table}\n{_escaped(' '.join(notes(shown)))}\n"


def latex(shown: pd.DataFrame) -> str:
    header, panels = grid(shown, _escaped, _latex_cell)
    blocks = ["\n".join(" & ".join(row) + r" \\" for row in block) for block in [[header], *panels]]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {note}" for note in notes(shown)),
        rf"\begin{{tabular}}{{ll{'c' * (len(header) - 2)}}}",
        r"\toprule",
        "\n\\midrule\n".join(blocks),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def plain(shown: pd.DataFrame) -> str:
    """For a terminal."""
    header, panels = grid(
        shown, str, lambda r, p, mark: f"{r:z5.2f}{'*' * (p < SIGNIFICANCE)}{mark}"
    )
    rows = [header, *(row for panel in panels for row in panel)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, *notes(shown)[1:]])


def _escaped(name: str) -> str:
    """Of the characters that a name may have, only this one is special in Markdown or LaTeX."""
    return name.replace("_", r"\_")


def marked_cell(r: float, p: float, mark: str) -> tuple[str, bool]:
    """Its text, and whether it is bold."""
    return f"{format_r(r)} ({format_p(p)}){mark}", p < SIGNIFICANCE


def _markdown_cell(r: float, p: float, mark: str) -> str:
    text, bold = marked_cell(r, p, "")
    return f"**{text}**{mark}" if bold else text + mark


def _latex_cell(r: float, p: float, mark: str) -> str:
    text = f"${r:z.2f}$ (${format_p(p)}$)" + {"†": r"\dag", "‡": r"\ddag", "": ""}[mark]
    return rf"{{\bfseries\boldmath {text}}}" if p < SIGNIFICANCE else text


def notes(shown: pd.DataFrame) -> list[str]:
    lines = [f"Pearson's r between each property and the final error. Bold: p < {SIGNIFICANCE}."]
    marks = {dispute(row) for _, row in shown.iterrows()}
    lines += [f"{mark}: {meaning}" for mark, meaning in DISPUTES.items() if mark in marks]
    if reasons := sorted(set(shown["note"]) - {""}):
        lines.append(f"n/a: r is undefined ({'; '.join(reasons)}).")
    return lines


def grid(
    shown: pd.DataFrame, text: Callable[[str], str], cell: Callable[[float, float, str], T]
) -> tuple[list[str], list[list[list[T | str]]]]:
    """The header, and each panel's rows."""
    settings = list(shown["setting"].unique())
    panels = []
    for title, panel in shown.groupby("panel", sort=False):
        rows: list[list[T | str]] = []
        for algorithm, own in panel.groupby("algorithm", sort=False):
            cells = {
                row["setting"]: "n/a" if row["note"] else cell(row["r"], row["p"], dispute(row))
                for _, row in own.iterrows()
            }
            names = ["" if rows else text(str(title)), text(algorithm_title(str(algorithm)))]
            rows.append([*names, *(cells.get(setting, "") for setting in settings)])
        panels.append(rows)
    return ["Property", "Algorithm", *map(text, settings)], panels
