"""Draw one figure, and write the numbers behind it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.style

from forgetscope.figures import curves, predictions, scatter
from forgetscope.figures.distances import distance_matrix
from forgetscope.figures.style import STYLE, Drawing, Tables
from forgetscope.figures.summary import summary
from forgetscope.figures.table1 import PANELS, Panel
from forgetscope.reproduction.figure import beside_the_paper
from forgetscope.script import run
from forgetscope.tables import read_table, write_table

OF_A_SETTING = {
    "figure1": scatter.one_setting,
    "figure2": curves.two_orders,
    "figure3": curves.extremes,
}
OF_A_PROPERTY = dict(zip(["figure4", "figure5", "figure6"], PANELS, strict=True))
OF_ITS_OWN_TABLES: dict[str, Callable[..., Drawing]] = {
    "distances": distance_matrix,
    "predictor": predictions.fresh_sequences,
    "design": predictions.designed_sequences,
    "reproduction": beside_the_paper,
}


def main(
    tables: list[Path], pdf: Path, png: Path, csv: Path, stem: str, style: dict[str, Any]
) -> None:
    matplotlib.style.use(["default", STYLE, style])
    figure, _, subject = stem.partition("-")
    if figure in OF_A_SETTING:
        drawing = OF_A_SETTING[figure](Tables.read(*tables), subject)
    elif figure in OF_A_PROPERTY:
        drawing = scatter.one_property(Tables.read(*tables), OF_A_PROPERTY[figure])
    elif figure == "property":
        drawing = scatter.one_property(Tables.read(*tables), Panel(subject, "random", subject))
    elif figure == "summary":
        drawing = summary(Tables.read(*tables))
    else:
        drawing = OF_ITS_OWN_TABLES[figure](*map(read_table, tables))
    drawing.save(pdf, png)
    write_table(drawing.data, csv)


run(main)
