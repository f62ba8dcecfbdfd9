"""Put the designed sequences' measured errors beside the predicted ones."""

from pathlib import Path

import pandas as pd

from forgetscope.analysis.hardness import CELL, hardness_table, measure_table, read_errors
from forgetscope.script import run
from forgetscope.tables import read_table, write_table


def main(runs: list[Path], orders: list[Path], design: Path) -> None:
    proposed = pd.concat(
        read_table(path).assign(setting=path.parents[1].name, algorithm=path.parent.name)
        for path in orders
    )
    table = proposed.merge(hardness_table(measure_table(read_errors(runs))), on=[*CELL, "sequence"])
    measured = ["seeds", "final_error", "final_error_se"]
    write_table(table[[*CELL, "label", "sequence", "predicted", *measured]], design)


run(main)
