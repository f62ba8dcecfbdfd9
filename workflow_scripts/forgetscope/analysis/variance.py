"""Why two runs of one method differ: their tasks, the order of those, or the seed."""

import math
from collections import Counter
from typing import Any

import pandas as pd

from forgetscope.analysis.anova import Anova
from forgetscope.analysis.hardness import CELL, by_seed
from forgetscope.analysis.uneven import Uneven, anova_of
from forgetscope.config.sets import SAMPLED
from forgetscope.tasks.task import names_in, task_set_of

SOURCES = ("sequence", "tasks", "order", "seed")  # the first is the next two together
COLUMNS = [
    *(*CELL, "set", "measure", "n", "seeds"),
    *(f"{kind}_{source}" for kind in ("sd", "share") for source in SOURCES),
    *("p_sequence", "p_order"),
]


def variance_table(runs: pd.DataFrame) -> pd.DataFrame:
    """A row a cell, on its first set. A source that its sets cannot isolate is empty."""
    rows = []
    for (setting, algorithm), own in runs.groupby(CELL, sort=False):
        measure = own["ranked_by"].iloc[0]
        sets = {name: by_seed(part, measure) for name, part in own.groupby("set")}
        first = next(name for name in SAMPLED if name in sets)
        named = {"setting": setting, "algorithm": algorithm, "set": first, "measure": measure}
        rows.append(named | _sources(sets[first], sets.get("permuted")))
    return pd.DataFrame(rows, columns=COLUMNS)


def _sources(errors: pd.DataFrame, permuted: pd.DataFrame | None) -> dict[str, Any]:
    whole, task_sets = anova_of(errors.to_numpy()), Counter(map(task_set_of, errors.index))
    n = whole.sequences
    sequence, tasks = whole.sequence_variance if n > 1 else math.nan, math.nan
    orders = whole if len(task_sets) == 1 < n else _of_orders(permuted, errors)
    order = orders.sequence_variance if orders else math.nan
    if orders and errors is permuted and len(task_sets) > 1:  # few task sets, each many times
        scale = (n - 1) / (n - sum(count**2 for count in task_sets.values()) / n)
        sequence = order + (tasks := scale * max(0, sequence - order))
    elif orders and len(task_sets) > 1:
        order = min(order, sequence)  # one task set may feel its order more than most do
        tasks = sequence - order
    variances = dict(zip(SOURCES, (sequence, tasks, order, whole.seed_variance), strict=True))
    total = sequence + whole.seed_variance
    row = {"n": n, "seeds": whole.seeds, "p_sequence": whole.p_of_sequences}
    for source, variance in variances.items():
        row[f"sd_{source}"] = math.sqrt(variance)
        row[f"share_{source}"] = variance / total if total else math.nan
    return row | ({"p_order": orders.p_of_sequences} if orders else {})


def _of_orders(permuted: pd.DataFrame | None, errors: pd.DataFrame) -> Anova | Uneven | None:
    """Within each task set, if some has two orders that are as long as the other sequences."""
    if permuted is None or len({len(names_in(t.index[0])) for t in (permuted, errors)}) > 1:
        return None
    groups = list(map(task_set_of, permuted.index))
    return anova_of(permuted.to_numpy(), groups) if len(set(groups)) < len(groups) else None
