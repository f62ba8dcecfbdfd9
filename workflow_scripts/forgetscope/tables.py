"""Reading and writing the CSV tables that pass between stages."""

from pathlib import Path

import pandas as pd

# These stay text even where a user's name looks like a number or like "NA".
TEXT_COLUMNS = ("dataset", "setting", "algorithm", "label", "name", "class_0", "class_1", "note")


def read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values=[""],
    )
    return table.fillna(dict.fromkeys(TEXT_COLUMNS, ""))


def write_table(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, index=False, lineterminator="\n")
