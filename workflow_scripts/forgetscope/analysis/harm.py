"""Which task harms which: how far learning one raised the error on an earlier one."""

import pandas as pd

from forgetscope.analysis.hardness import ROUNDING


def harm_table(curves: pd.DataFrame) -> pd.DataFrame:
    """From the curves of one cell, the most harmful pair first.

    A pair's `rise` is set against the `usual` one at the same two places in a sequence, or every
    pair that ever stood side by side would lead. That allows for how the earlier task fares beside
    others, or a frail one would blame any bystander. The more often a pair was seen, the more it
    counts.
    """
    curves = curves.drop_duplicates(["sequence", "step", "position"])  # one may be in two sets
    ordered = curves.sort_values(["sequence", "position", "step"])
    rises = ordered.assign(rise=ordered.groupby(["sequence", "position"])["error"].diff()).dropna(
        subset="rise"
    )
    learned = curves[curves["step"] == curves["position"]][["sequence", "step", "task"]]
    pairs = rises.merge(learned.rename(columns={"task": "later"}), on=["sequence", "step"])
    pairs["usual"] = pairs.groupby(["step", "position"])["rise"].transform("mean")
    pairs["usual"] += _frailty(pairs)
    by_pair = pairs.rename(columns={"task": "earlier"}).groupby(["later", "earlier"])
    table = by_pair.agg(rise=("rise", "mean"), usual=("usual", "mean"), n=("rise", "size"))
    excess = (table["rise"] - table["usual"]) * table["n"] ** 0.5
    harmful = excess[(excess > ROUNDING) & (table["rise"] > ROUNDING)]
    return table.loc[harmful.sort_values(ascending=False, kind="stable").index].reset_index()


def _frailty(pairs: pd.DataFrame) -> pd.Series:
    """The earlier task's mean excess when any other task comes as long after it."""
    excess, alike = (
        pairs["rise"] - pairs["usual"],
        [pairs["task"], pairs["step"] - pairs["position"]],
    )
    every, own = excess.groupby(alike), excess.groupby([*alike, pairs["later"]])
    others = every.transform("size") - own.transform("size")
    return (every.transform("sum") - own.transform("sum")) / others.clip(lower=1)
