"""What the set `contrasts` says of each claim: in each cell, and in each scenario."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from forgetscope.analysis.anova import Anova, Estimate
from forgetscope.analysis.hardness import ROUNDING
from forgetscope.analysis.statistics import SIGNIFICANCE, holm
from forgetscope.config.claims import CLAIMS, CONTROLS, NEGLIGIBLE, Arm, Claim
from forgetscope.config.study import Cell
from forgetscope.core.tables import matching

EFFECTS = ("gap", "easier", "harder")


def claim_tables(
    measures: pd.DataFrame, orders: Mapping[str, pd.DataFrame], cells: Sequence[Cell]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By scenario and by cell. `orders` are each dataset's, with their labels."""
    effects = pd.concat(
        own for cell in cells for own in _effects(measures, orders[cell.dataset], cell)
    )
    by_cell = _summary(effects, ["setting", "algorithm", "dataset", "scenario", "control", "claim"])
    keys = ["scenario", "claim"]
    table = _summary(effects[~effects["control"]], keys)
    table["p_adjusted"] = holm(table["p"].to_numpy(float))
    table["verdict"] = list(map(_verdict, table.to_dict("records")))
    learners, controls = (
        own.groupby(keys)["gap"] for own in (matching(by_cell, control=c) for c in (False, True))
    )
    more = {"cells": learners.size(), "cells_agreeing": learners.agg(lambda gaps: (gaps > 0).sum())}
    return table.join(pd.DataFrame(more | {"gap_of_controls": controls.mean()}), on=keys), by_cell


def _effects(measures: pd.DataFrame, orders: pd.DataFrame, cell: Cell) -> Iterator[pd.DataFrame]:
    """For each claim, a row for each draw. Effects are in accuracy, so more is easier."""
    errors = matching(measures, **cell.names).groupby("sequence")[cell.recipe.measure].mean()
    labels = orders.set_index("sequence")["label"].str.split(" and ").explode()
    named = labels.str.split(":", n=1, expand=True).assign(accuracy=1 - errors)
    arms = named.pivot(index=0, columns=1, values="accuracy")
    usual = arms[list(CONTROLS)].mean(axis=1)

    def gap(arm: Arm | None) -> Any:
        return arms[str(arm)] - arms[str(arm.opposite())] if arm else 0

    for name, claim in CLAIMS.items():
        easier, harder = (arms[str(own)] - usual for own in (claim.easier, claim.easier.opposite()))
        own = pd.DataFrame(
            {"gap": gap(claim.easier) - gap(claim.beyond), "easier": easier, "harder": harder}
        )
        about = {"dataset": cell.dataset, "scenario": cell.recipe.scenario, "claim": name}
        is_control = not cell.recipe.method.descends
        yield (
            own.rename_axis("draw").reset_index().assign(**cell.names, **about, control=is_control)
        )


def _summary(effects: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rows = []
    for key, own in effects.groupby(keys, sort=False):
        # A dataset's cells share their draws, and so count as one sample.
        draws = own.groupby(["dataset", "draw"])[list(EFFECTS)].mean()
        row = dict(zip(keys, key, strict=True)) | {"draws": len(draws)}
        for name in EFFECTS:
            found = _over_datasets(draws[name].mask(draws[name].abs() < ROUNDING, 0))
            ends = found.mean, found.mean - found.margin, found.mean + found.margin
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
            row |= {"p": found.p} if name == "gap" else {}
        rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else [*keys, "p"])


def _over_datasets(values: pd.Series) -> Estimate:
    """The mean of the datasets' means, with Satterthwaite's degrees of freedom."""
    parts = [Anova.of(own.to_numpy()[:, None]).estimate for _, own in values.groupby("dataset")]
    means, errors, freedoms = np.array(parts).T
    total = float(np.square(errors).sum())
    freedom = total**2 / (errors**4 / freedoms).sum() if total else math.inf
    return Estimate(float(means.mean()), math.sqrt(total) / len(parts), float(freedom))


def _verdict(row: Mapping[Any, Any]) -> str:
    claim: Claim = CLAIMS[row["claim"]]
    if row["p_adjusted"] < SIGNIFICANCE:
        return "holds" if row["gap"] > 0 or claim.either_way else "reversed"
    return (
        "negligible" if -NEGLIGIBLE < row["gap_low"] <= row["gap_high"] < NEGLIGIBLE else "unclear"
    )
