"""The verdicts on the claims about order, as text for the terminal, the report and the manual."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from forgetscope.config.claims import CLAIMS
from forgetscope.report.labels import percent

HEADER = ["Claim", "Verdict", "p", "Gap", "Favoured", "Opposite", "Cells", "Controls"]
KEY = (
    "The gap is the accuracy on the orders that a claim favours, less that on their opposites. "
    "The next two columns set each against random orders. All three are in points, with their "
    "95% margins. Cells counts those with a positive gap, and Controls is the null controls' gap. "
    "The verdict goes by p, which is adjusted for the number of tests."
)


def verdict_tables(claims: pd.DataFrame) -> dict[str, list[list[str]]]:
    """By title, one for each scenario. Its first row is the header."""
    return {
        f"{str(scenario).capitalize()}-incremental": [HEADER, *map(_row, own.to_dict("records"))]
        for scenario, own in claims.groupby("scenario", sort=False)
    }


def with_margin(mean: float, high: float) -> str:
    return percent(mean) if pd.isna(high) else f"{percent(mean)} ± {percent(high - mean)}"


def _row(row: Mapping[Any, Any]) -> list[str]:
    return [
        CLAIMS[row["claim"]].title,
        row["verdict"],
        "< 0.001" if row["p_adjusted"] < 0.001 else f"{row['p_adjusted']:.3f}",
        *(with_margin(row[name], row[f"{name}_high"]) for name in ("gap", "easier", "harder")),
        f"{row['cells_agreeing']} of {row['cells']}",
        percent(row["gap_of_controls"]),
    ]
