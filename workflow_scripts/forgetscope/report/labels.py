"""How names and numbers are written, in figures, tables and the report."""

import re

import pandas as pd

from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.config.methods import METHODS
from forgetscope.config.properties import is_own

DISPUTES = {
    "†": f"p < {SIGNIFICANCE}, but not p_relabel, which allows for sequences sharing tasks.",
    "‡": f"p_relabel < {SIGNIFICANCE}, but not p.",
}


def algorithm_title(name: str) -> str:
    return METHODS[name].title if name in METHODS else name


def property_title(name: str) -> str:
    if is_own(name):
        return name
    hyphenated = re.sub("^(all|single|position|linear)_", r"\1-", name)
    return "LogME" if name == "logme" else hyphenated.replace("_", " ").capitalize()


def cell_name(row: pd.Series) -> str:
    return f"{algorithm_title(row['algorithm'])} on {row['setting']}"


def cell_titles(cells: pd.DataFrame, between: str = "\n") -> list[str]:
    """With the setting only where there are several."""
    titles = cells["algorithm"].map(algorithm_title)
    return list(titles + between + cells["setting"] if cells["setting"].nunique() > 1 else titles)


def dispute(row: pd.Series) -> str:
    """A mark where the two p-values disagree."""
    if pd.isna(row.get("p_relabel")):
        return ""
    verdicts = bool(row["p"] < SIGNIFICANCE), bool(row["p_relabel"] < SIGNIFICANCE)
    return {(True, False): "†", (False, True): "‡"}.get(verdicts, "")


def format_r(r: float) -> str:
    return f"{r:z.2f}".replace("-", "−")


def format_p(p: float) -> str:
    return next((f"p < {level}" for level in (0.01, SIGNIFICANCE) if p < level), f"p = {p:.2f}")
