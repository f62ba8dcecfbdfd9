"""What a study found, in sentences that follow from its tables."""

from collections.abc import Collection, Iterator

import pandas as pd

from forgetscope.analysis.hardness import CELL, split_table
from forgetscope.analysis.statistics import SIGNIFICANCE, standardised
from forgetscope.config.properties import is_own
from forgetscope.config.sets import CONFIGURED, SETS
from forgetscope.core.tables import matching
from forgetscope.report.labels import algorithm_title, cell_name, dispute, format_r, property_title
from forgetscope.report.table1 import PANELS


def findings(
    hardness: pd.DataFrame,
    correlations: pd.DataFrame,
    comparisons: pd.DataFrame,
    predictor: pd.DataFrame | None = None,
    class_incremental: Collection[str] = (),
) -> list[str]:
    """`class_incremental` names the settings whose scenario is `class`."""
    final = correlations.query("measure == 'final_error' and note == ''")
    return [
        *_errors(split_table(hardness)),
        *_overall(hardness[hardness["setting"].isin(class_incremental)]),
        *_constant(correlations),
        *_complexity(PANELS[0].rows_of(final)),
        *(sentence for name in CONFIGURED for sentence in _best(final, name)),
        *_disputes(final),
        *_rankings(comparisons),
        *(_predictor(predictor) if predictor is not None else ()),
    ]


def _span(values: pd.Series, form: str = "z.2f") -> str:
    low, high = (format(value, form).replace("-", "−") for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def _of(some: int, count: int) -> str:
    if count == 1:
        return "the one cell"
    if some < count:
        return f"{some} of {count} cells"
    return "both cells" if count == 2 else f"all {count} cells"


def _errors(split: pd.DataFrame) -> Iterator[str]:
    best, worst = (split.iloc[row] for row in split["final_error"].to_numpy().argsort()[[0, -1]])
    span = f"{best['final_error']:.1%} ({cell_name(best)})"
    if len(split) > 1:
        span = f"from {span} to {worst['final_error']:.1%} ({cell_name(worst)})"
    sentence = f"The mean final error is {span}."
    if len(erring := split[split["final_error"] > 0]):
        forgotten = (erring["lost_later"] / erring["final_error"]).clip(lower=0)
        sentence += (
            f" Of that error, {_span(forgotten, '.0%')} was added by later tasks; the rest was "
            "there as soon as each task was learned."
        )
    yield sentence


def _overall(hardness: pd.DataFrame) -> Iterator[str]:
    """The number that the field reports, on each cell's first set."""
    first = hardness[hardness["set"] == hardness.groupby(CELL)["set"].transform("first")]
    for setting, own in first.groupby("setting", sort=False):
        cells = (1 - own["overall_error"]).groupby(own["algorithm"], sort=False)
        parts = [
            f"{algorithm_title(str(name))} {values.mean():.1%}"
            + f" ({_span(values, '.1%')})" * bool(standardised(values.to_numpy()).any())
            for name, values in sorted(cells, key=lambda cell: -cell[1].mean())
        ]
        yield (
            f"On {setting}, the class-incremental accuracy over all test examples is: "
            f"{', '.join(parts)}. Each is a mean over the sequences, with any range in brackets."
        )


def _constant(correlations: pd.DataFrame) -> Iterator[str]:
    overall = matching(correlations, measure="overall_error", set="random")
    cells = overall[overall["note"] == "the error is constant"].drop_duplicates(CELL)
    if len(cells):
        names = " and ".join(cell_name(row) for _, row in cells.iterrows())
        yield f"For {names}, the overall error is constant: no sequence is harder than another."


def _complexity(rows: pd.DataFrame) -> Iterator[str]:
    if len(rows):
        holds = int(((rows["r"] > 0) & (rows["p_relabel"] < SIGNIFICANCE)).sum())
        verdict = f"in {_of(holds, len(rows))}" if holds else "in no cell"
        yield (
            f"Total complexity has r = {_span(rows['r'])} with the final error. The paper finds "
            f"that it goes with a higher error. By the relabelling test, that holds {verdict}."
        )


def _best(final: pd.DataFrame, set_name: str) -> Iterator[str]:
    rows, opening = final[final["set"] == set_name], SETS[set_name].phrase
    if rows.empty:
        return
    cells = rows.groupby(CELL).ngroups
    sound = rows[rows["p_relabel_adjusted"] < SIGNIFICANCE]
    ceiling = f", against a ceiling of {_span(rows['ceiling'])}" if rows["ceiling"].count() else ""
    if sound.empty:
        yield (
            f"{opening}, no property is significant once the number of tests is allowed for. The "
            f"largest |r| is {format_r(rows['r'].abs().max())}{ceiling}."
        )
        return
    name = str(sound["r"].abs().groupby(sound["property"]).sum().idxmax())
    title = property_title(name)
    if not is_own(name) and name not in ("logme", "fisher_norm"):
        title = title.lower()
    yield (
        f"{opening}, {title} says most: r = "
        f"{_span(rows[rows['property'] == name]['r'])}{ceiling}. It is significant in "
        f"{_of(sound[sound['property'] == name].groupby(CELL).ngroups, cells)}, "
        "allowing for the number of tests."
    )


def _disputes(final: pd.DataFrame) -> Iterator[str]:
    if lost := sum(dispute(row) == "†" for _, row in final.iterrows()):
        yield (
            f"Of the {(final['p'] < SIGNIFICANCE).sum()} correlations with the final error that "
            "the paper's p-value calls significant, "
            f"relabelling does not confirm {lost} (marked †)."
        )


def _rankings(comparisons: pd.DataFrame) -> Iterator[str]:
    reversals = comparisons[comparisons["ranking"] == "reverses"]
    for _, row in reversals.iterrows():
        pair = [algorithm_title(row[place]) for place in ("first", "second")]
        better, worse = pair if row["difference_easy"] < 0 else pair[::-1]
        yield (
            f"On {row['setting']}, {better} beats {worse} on easy sequences, "
            "and loses on hard ones."
        )
    if len(comparisons) and reversals.empty:
        holding = (comparisons["ranking"] == "holds").sum()
        yield (
            "No two algorithms clearly swap ranks between easy and hard sequences. Pairs that "
            f"clearly keep theirs: {holding} of {len(comparisons)}."
        )


def _predictor(scores: pd.DataFrame) -> Iterator[str]:
    by_set = scores.dropna(subset="r").groupby("set")["r"]
    parts = [f"{_span(own)} {SETS[str(name)].phrase}" for name, own in by_set]
    if parts:
        yield f"Tried with fresh seeds, the predictor has r = {'; '.join(parts)}."
