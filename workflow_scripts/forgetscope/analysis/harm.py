"""Which task harms which: how far learning one raised the error on an earlier one."""

import pandas as pd

from forgetscope.analysis.hardness import ROUNDING


def harm_table(curves: pd.DataFrame) -> pd.DataFrame:
    """From the curves of one cell, the most harmful pair first.

    A pair's `rise` is set against the `usual` one at the same two places in a sequence, or every
    pair that ever stood side by side would lead. The more often it was seen, the more it counts.
    """
    curves = curves.drop_duplicates(["sequence", "step", "position"])  # one may be in two sets
    ordered = curves.sort_values(["sequence", "position", "step"])
    rises = ordered.assign(rise=ordered.groupby(["sequence", "position"])["error"].diff()).dropna(
        subset="rise"
    )
    learned = curves[curves["step"] == curves["position"]][["sequence", "step", "task"]]
    pairs = rises.merge(learned.rename(columns={"task": "later"}), on=["sequence", "step"])
    pairs["usual"] = pairs.groupby(["step", "position"])["rise"].transform("mean")
    by_pair = pairs.rename(columns={"task": "earlier"}).groupby(["later", "earlier"])
    table = by_pair.agg(rise=("rise", "mean"), usual=("usual", "mean"), n=("rise", "size"))
    excess = (table["rise"] - table["usual"]) * table["n"] ** 0.5
    harmful = excess[(excess > ROUNDING) & (table["rise"] > ROUNDING)]
    return table.loc[harmful.sort_values(ascending=False, kind="stable").index].reset_index()
