"""The paper's Table 1: one row an algorithm, one column a setting, in three panels."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from forgetscope.analysis.correlation import SIGNIFICANCE


class Panel(NamedTuple):
    title: str
    set: str
    property: str

    def rows_of(self, correlations: pd.DataFrame) -> pd.DataFrame:
        wanted = (correlations["set"] == self.set) & (correlations["property"] == self.property)
        return correlations[wanted & (correlations["measure"] == "final_error")]


PANELS = (
    Panel("Total complexity", "random", "total_complexity"),
    Panel("Sequential heterogeneity", "random", "sequential_heterogeneity"),
    Panel("Normalized sequential heterogeneity", "permuted", "sequential_heterogeneity"),
)
CUSTOM_PANELS = [panel._replace(set="custom") for panel in PANELS[:2]]
ALGORITHM_TITLES = {"si": "SI", "vcl": "VCL", "coreset_vcl": "Coreset VCL"}


def algorithm_title(name: str) -> str:
    return ALGORITHM_TITLES.get(name, name)


def format_r(r: float) -> str:
    return f"{r:z.2f}".replace("-", "−")


def format_p(p: float) -> str:
    return next((f"p < {level}" for level in (0.01, SIGNIFICANCE) if p < level), f"p = {p:.2f}")


def entries(correlations: pd.DataFrame) -> pd.DataFrame:
    """The rows of correlations.csv that the table shows, each with its panel's title."""
    parts = [panel.rows_of(correlations).assign(panel=panel.title) for panel in PANELS]
    for panel in CUSTOM_PANELS:
        for length, rows in panel.rows_of(correlations).groupby("length"):
            parts.append(rows.assign(panel=f"{panel.title} (custom, length {length})"))
    return pd.concat(parts, ignore_index=True)


def markdown(shown: pd.DataFrame) -> str:
    header, panels = _grid(shown, _escaped, _markdown_cell)
    rows = [header, ["---"] * len(header), *(row for panel in panels for row in panel)]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([*lines, "", " ".join(_notes(shown))]) + "\n"


def latex(shown: pd.DataFrame) -> str:
    header, panels = _grid(shown, _escaped, _latex_cell)
    blocks = ["\n".join(" & ".join(row) + r" \\" for row in block) for block in [[header], *panels]]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {note}" for note in _notes(shown)),
        rf"\begin{{tabular}}{{ll{'c' * (len(header) - 2)}}}",
        r"\toprule",
        "\n\\midrule\n".join(blocks),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def plain(shown: pd.DataFrame) -> str:
    """For a terminal."""
    header, panels = _grid(shown, str, lambda r, p: f"{r:z5.2f}{'*' * (p < SIGNIFICANCE)}")
    rows = [header, *(row for panel in panels for row in panel)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _escaped(name: str) -> str:
    """Of the characters that a name may have, only this one is special in Markdown or LaTeX."""
    return name.replace("_", r"\_")


def _markdown_cell(r: float, p: float) -> str:
    text = f"{format_r(r)} ({format_p(p)})"
    return f"**{text}**" if p < SIGNIFICANCE else text


def _latex_cell(r: float, p: float) -> str:
    text = f"${r:z.2f}$ (${format_p(p)}$)"
    return rf"{{\bfseries\boldmath {text}}}" if p < SIGNIFICANCE else text


def _notes(shown: pd.DataFrame) -> list[str]:
    notes = [f"Pearson's r between each property and the final error. Bold: p < {SIGNIFICANCE}."]
    if reasons := sorted(set(shown["note"]) - {""}):
        notes.append(f"n/a: r is undefined ({'; '.join(reasons)}).")
    return notes


def _grid(
    shown: pd.DataFrame, text: Callable[[str], str], cell: Callable[[float, float], str]
) -> tuple[list[str], list[list[list[str]]]]:
    """The header, and each panel's rows."""
    settings = list(shown["setting"].unique())
    panels = []
    for title, panel in shown.groupby("panel", sort=False):
        rows: list[list[str]] = []
        for algorithm, own in panel.groupby("algorithm", sort=False):
            cells = {
                row["setting"]: "n/a" if row["note"] else cell(row["r"], row["p"])
                for _, row in own.iterrows()
            }
            names = ["" if rows else str(title), text(algorithm_title(str(algorithm)))]
            rows.append([*names, *(cells.get(setting, "") for setting in settings)])
        panels.append(rows)
    return ["Property", "Algorithm", *map(text, settings)], panels
