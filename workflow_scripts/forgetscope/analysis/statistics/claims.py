"""What the set `contrasts` says of each claim: in each cell, and for each method and scenario."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy

from forgetscope.analysis.hardness import CELL, ROUNDING
from forgetscope.analysis.statistics.inference import SIGNIFICANCE, holm
from forgetscope.analysis.stored_tables import with_columns
from forgetscope.config.claims import CLAIMS, CONTROLS, NEAR, NEGLIGIBLE, Arm
from forgetscope.config.study import Cell
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching
from forgetscope.tasks.pool import task_named
from forgetscope.tasks.task import names_in

EFFECTS = ["gap", "easier", "harder", "forgetting_gap", "beyond_controls"]
ESTIMATES = [f"{name}{end}" for name in EFFECTS for end in ("", "_low", "_high")]
METHOD = ["scenario", "algorithm"]  # whose tests are one family
NAMES = [*CELL, "dataset", "scenario", "control", "left_out", "claim"]


def cell_table(
    measures: pd.DataFrame, orders: Mapping[str, pd.DataFrame], cells: Sequence[Cell]
) -> pd.DataFrame:
    """Return claims_by_cell.csv. `orders` are each dataset's, with their labels."""
    each = (part for cell in cells for part in _effects(measures, orders[cell.dataset], cell))
    draws, alike = pd.concat(each, ignore_index=True), ["setting", "claim", "draw"]
    of_controls = draws["gap"].where(draws["control"]).groupby([draws[key] for key in alike])
    draws["beyond_controls"] = (draws["gap"] - of_controls.transform("mean")).mask(draws["control"])
    return pd.DataFrame(
        dict(zip(NAMES, names, strict=True)) | {"draws": len(sample)} | _estimates(sample)
        for names, sample in draws.groupby(NAMES, sort=False)
    )


def verdicts_of(by_cell: pd.DataFrame) -> pd.DataFrame:
    """Return claims.csv. The cells may come from several studies."""
    controls = matching(by_cell, control=True).groupby(["setting", "claim"])["gap"].mean()
    cells = by_cell.assign(clear=is_clear(by_cell))
    cells = cells.join(controls.rename("gap_of_controls"), on=["setting", "claim"])
    table = pd.DataFrame(
        dict(zip([*METHOD, "claim"], names, strict=True)) | _summary(own)
        for names, own in matching(cells, control=False).groupby([*METHOD, "claim"], sort=False)
    )
    if table.empty:
        return pd.DataFrame(columns=[*METHOD, "claim", "verdict"])
    return table.assign(p_adjusted=table.groupby(METHOD)["p"].transform(_adjusted))


def read_claims(folder: StudyFolder) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return both tables. Stored verdicts that pool the methods are judged again from the cells."""
    claims, by_cell = folder.table("claims"), folder.table("claims_by_cell")
    if "algorithm" in claims:
        return claims, by_cell
    by_cell = with_columns(by_cell, ["left_out", *ESTIMATES])
    return verdicts_of(by_cell), by_cell


def is_clear(by_cell: pd.DataFrame) -> pd.Series:
    """Say of each row whether its gap is significant, allowing for the method's other rows."""
    judged = by_cell[_is_judged(by_cell)]
    is_significant = judged.groupby(METHOD)["p"].transform(_adjusted) < SIGNIFICANCE
    return is_significant.reindex(by_cell.index, fill_value=False)


def why_left_out(accuracy: float, when_learned: float, chance: float, tasks: int) -> str:
    """Return why a method with these accuracies says nothing about order, if that is so."""
    if accuracy < chance + NEAR:
        return "near chance"
    if accuracy < (when_learned + (tasks - 1) * chance) / tasks + NEAR:
        return "last task only"
    return ""


def _is_judged(by_cell: pd.DataFrame) -> pd.Series:
    return ~by_cell["control"] & (by_cell["left_out"].isna() | (by_cell["left_out"] == ""))


def _adjusted(p: pd.Series) -> Any:
    return holm(p.to_numpy(float))


def _effects(measures: pd.DataFrame, orders: pd.DataFrame, cell: Cell) -> Iterator[pd.DataFrame]:
    """Yield for each claim a row for each draw. An effect is positive if the claim is right."""
    measure, scenario = cell.recipe.measure, cell.recipe.scenario
    wanted = [measure, "learning_error", "forgetting"]
    errors = matching(measures, **cell.names).groupby("sequence")[wanted].mean()
    labels = orders.set_index("sequence")["label"].str.split(" and ").explode()
    arms: Any = labels.str.split(":", n=1, expand=True).join(errors).pivot(index=0, columns=1)
    usual = {name: arms[name][list(CONTROLS)].mean(axis=1) for name in wanted}

    def gap(name: str, arm: Arm | None) -> Any:
        return arms[name, str(arm.opposite())] - arms[name, str(arm)] if arm else 0

    sizes = np.array([len(task_named(task).classes) for task in names_in(labels.index[0])])
    chance = 1 / sizes.sum() if scenario == "class" else (1 / sizes).mean()
    at_end, when_learned = (1 - usual[name].mean() for name in (measure, "learning_error"))
    about = {"dataset": cell.dataset, "scenario": scenario}
    about["left_out"] = why_left_out(at_end, when_learned, chance, len(sizes))
    for name, claim in CLAIMS.items():
        effects = {
            "gap": gap(measure, claim.easier) - gap(measure, claim.beyond),
            "easier": usual[measure] - arms[measure, str(claim.easier)],
            "harder": usual[measure] - arms[measure, str(claim.easier.opposite())],
            "forgetting_gap": gap("forgetting", claim.easier) - gap("forgetting", claim.beyond),
        }
        if claim.beyond:  # whose gap is between two other gaps
            effects |= {"easier": np.nan, "harder": np.nan}
        draws = pd.DataFrame(effects).rename_axis("draw").reset_index()
        yield draws.assign(
            **cell.names, **about, control=not cell.recipe.trains_weights, claim=name
        )


def _estimates(sample: pd.DataFrame) -> dict[str, float]:
    """Return each effect's mean with Student's interval, and the p of the gap."""
    values = sample[EFFECTS].mask(sample[EFFECTS].abs() < ROUNDING, 0)
    with warnings.catch_warnings(action="ignore"):  # that an effect is constant, or unknown
        test = scipy.stats.ttest_1samp(values, 0, nan_policy="omit")
        ends = test.confidence_interval(1 - SIGNIFICANCE)
    means, is_constant = values.mean(), values.std() < ROUNDING
    numbers = np.column_stack([means, *(np.where(is_constant, means, end) for end in ends)])
    p = float(np.nan_to_num(np.ravel(test.pvalue)[0], nan=1))
    return dict(zip(ESTIMATES, numbers.ravel(), strict=True)) | {"p": p}


def _over_datasets(datasets: pd.DataFrame) -> dict[str, float]:
    """Return the estimates, made no surer than the datasets' own, which may agree by chance."""
    found, normal = _estimates(datasets), scipy.stats.norm
    for name in EFFECTS:
        low, high = f"{name}_low", f"{name}_high"
        margins = (datasets[high] - datasets[name]).dropna()
        least = np.hypot.reduce(margins.to_numpy(float), initial=0) / max(1, len(margins))
        found[low] = np.minimum(found[low], found[name] - least)
        found[high] = np.maximum(found[high], found[name] + least)
        if name == "gap" and least:
            z = abs(found[name]) / least * normal.isf(SIGNIFICANCE / 2)
            found["p"] = max(found["p"], 2 * normal.sf(z))
    return found


def _summary(cells: pd.DataFrame) -> dict[str, Any]:
    """Return one method's row for one claim, with the datasets as its sample."""
    is_judged = _is_judged(cells)
    shown = cells[is_judged] if is_judged.any() else cells
    datasets = shown.groupby("dataset")[[*ESTIMATES, "gap_of_controls"]].mean()
    # One dataset is no sample. Its cells share their draws, so their intervals are only averaged.
    alone = dict(datasets[ESTIMATES].iloc[0]) | {"p": shown["p"].max()}
    gaps, clear = shown["gap"], shown["clear"]
    return {
        "verdict": _verdict(shown) if is_judged.any() else "left out",
        "datasets": len(datasets),
        "draws": shown.groupby("dataset")["draws"].max().sum(),
        **(_over_datasets(datasets) if len(datasets) > 1 else alone),
        "cells": len(shown),
        "cells_left_out": (~is_judged).sum(),
        "cells_agreeing": (gaps > 0).sum(),
        "cells_clearly_positive": (clear & (gaps > 0)).sum(),
        "cells_clearly_negative": (clear & (gaps < 0)).sum(),
        "lowest_gap": gaps.min(),
        "highest_gap": gaps.max(),
        "gap_of_controls": datasets["gap_of_controls"].mean(),
    }


def _verdict(cells: pd.DataFrame) -> str:
    signs = np.sign(cells["gap"][cells["clear"]])
    if len(signs) and (signs * cells["gap"].mean() <= 0).any():
        return "mixed"
    if len(signs):
        holds = signs.iloc[0] > 0 or CLAIMS[cells["claim"].iloc[0]].either_way
        return ("holds" if holds else "reversed") + " in part" * (2 * len(signs) <= len(cells))
    is_small = (cells[["gap_low", "gap_high"]].abs() < NEGLIGIBLE).all(axis=None)
    return "negligible" if is_small else "unclear"
