"""Draw one figure, and write the numbers behind it."""

from pathlib import Path
from typing import Any

import matplotlib.style

from forgetscope.analysis.table1 import PANELS
from forgetscope.figures import curves, scatter
from forgetscope.figures.distances import distance_matrix
from forgetscope.figures.style import STYLE, Tables
from forgetscope.script import run
from forgetscope.tables import read_table, write_table

OF_A_SETTING = {
    "figure1": scatter.one_setting,
    "figure2": curves.two_orders,
    "figure3": curves.extremes,
}
OF_A_PROPERTY = dict(zip(["figure4", "figure5", "figure6"], PANELS, strict=True))


def main(
    tables: list[Path], pdf: Path, png: Path, csv: Path, stem: str, style: dict[str, Any]
) -> None:
    matplotlib.style.use(["default", STYLE, style])
    figure, _, setting = stem.partition("-")
    if figure in OF_A_SETTING:
        drawing = OF_A_SETTING[figure](Tables.read(*tables), setting)
    elif figure in OF_A_PROPERTY:
        drawing = scatter.one_property(Tables.read(*tables), OF_A_PROPERTY[figure])
    else:
        drawing = distance_matrix(read_table(*tables))
    drawing.save(pdf, png)
    write_table(drawing.data, csv)


run(main)
