"""What to do next, with the line of the config that does it."""

import math
from collections.abc import Iterator

import pandas as pd

from forgetscope.analysis.tuning import tuned_keys
from forgetscope.config.study import Cell, Study
from forgetscope.core.paths import StudyFolder
from forgetscope.report.answers import is_told_apart
from forgetscope.report.contest import Contest, TableRow
from forgetscope.report.labels import counted, listed, setting_text
from forgetscope.task2vec.chance import near_chance
from forgetscope.task2vec.features import Features
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.task import is_unknown

MOST_PAIRS, ENOUGH_ORDERS = 3, 20
DONE = "Nothing is left open. Report the mean with its interval, and the worst sequence beside it."


def choices(tuning: pd.DataFrame) -> Iterator[dict[str, object]]:
    """For each tuned cell, its chosen row of tuning.csv, with the values in words."""
    for _, own in tuning.groupby(["setting", "algorithm"], sort=False):
        [best] = own[own["chosen"]].to_dict("records")
        values = ", ".join(f"{key}: {setting_text(best[key])}" for key in tuned_keys(own))
        counts = {"candidates": len(own), "diverged": own["validation_error"].isna().sum()}
        yield {str(key): value for key, value in best.items()} | {"choice": values} | counts


def edge_warnings(tuning: pd.DataFrame) -> Iterator[str]:
    for _, own in tuning.groupby(["setting", "algorithm"], sort=False):
        [best] = own[own["chosen"]].to_dict("records")
        for key in filter(None, best["edge"].split(", ")):
            end, side = (
                ("lowest", "below") if best[key] == own[key].iloc[0] else ("highest", "above")
            )
            yield (
                f"The best {key} for {best['title']} on {best['setting']} is the {end} in its "
                f"grid ({setting_text(best[key])}), so a better one may lie outside. Add a value "
                f"{side} it under `tune`; only what is new will be trained."
            )


def probe_warnings(folder: StudyFolder, study: Study) -> Iterator[str]:
    """Of the small probe where there is one, since the embeddings are its own, or the ResNet."""
    trained = folder.table("accuracy") if folder.path("accuracy").exists() else pd.DataFrame()
    for name in dict.fromkeys(cell.dataset for cell in study.described):
        accuracy = dict(trained.to_numpy()).get(name, math.nan)
        if folder.path("features", dataset=name, variant="").exists():
            own = Features.load(folder.existing("features", dataset=name, variant="")).accuracy
            accuracy = accuracy if math.isnan(own) else own
        if warning := near_chance(name, accuracy, len(Pool.read(folder, name).classes)):
            yield warning


def next_steps(contest: Contest) -> Iterator[str]:
    """The most pressing first."""
    yield from edge_warnings(contest.tuning)
    rows, cells = list(contest.rows.values()), [contest.cells[name] for name in contest.rows]
    if contest.set == "imported":
        yield from _to_run(contest)
        return
    if (seeds := max(row["seeds"] for row in rows)) == 1:
        yield "Set `seeds: 3`. With one seed, luck cannot be told from a real difference."
    untuned = [cell for cell in cells if cell.recipe.method.descends and not cell.tune]
    if untuned and len(cells) > 1:
        yield _to_tune(untuned)
    if unsettled := list(to_settle(contest)):
        yield from unsettled
    elif seeds == 2:
        yield "Set `seeds: 3`. With two seeds, the intervals can be too narrow."
    varying = [row for row in contest.in_focus if row["order_sd"] > 0 and row["seeds"] > 1]
    is_unsplit = any(pd.isna(row["sd_order"]) for row in varying)
    if all(row["n"] == 1 for row in rows):
        yield "Set `sequences: {random: 30}`, to see whether this holds on other sequences."
    elif varying and not any(map(is_told_apart, varying)):
        more = 3 * max(row["seeds"] for row in varying)
        yield f"To learn which sequences are hard, try `seeds: {more}`. Luck hides that for now."
    elif is_unsplit and not any("permuted" in cell.sizes for cell in cells):
        yield "Set `sequences: {permuted: 30}`, to tell the order's effect from that of the tasks."


def _to_run(contest: Contest) -> Iterator[str]:
    """No key of ours makes another program run."""
    rows = [row for name, row in contest.rows.items() if contest.cells[name].is_imported]
    ordered = [row for row in rows if not is_unknown(row["best_sequence"])]
    if lost := [row["title"] for row in rows if row not in ordered]:
        yield f"Give {listed(lost)} the key class_order, to say which order each run had."
    if few := [row["title"] for row in ordered if row["n"] < ENOUGH_ORDERS]:
        yield (
            f"Run {listed(few)} on about {ENOUGH_ORDERS} orders, the same for every method, and "
            "put the logs with the others. From three on, the target design proposes which."
        )
    if once := [row["title"] for row in ordered if row["seeds"] == 1]:
        yield f"Run some orders of {listed(once)} with a second seed, to tell the order from luck."
    yield from to_settle(contest)


def _to_tune(cells: list[Cell]) -> str:
    titles = [cell.entrant.title for cell in cells]
    said = f"Tune {listed(titles)} before you publish this ranking: a poor setting can decide it."
    for cell in cells:
        settings = cell.recipe.learner.model_dump()
        if isinstance(rate := settings.get("settings", settings).get("learning_rate"), int | float):
            rates = ", ".join(f"{rate * factor:.2g}" for factor in (0.1, 0.3, 1, 3, 10))
            return f"{said} For {cell.entrant.title}, try `tune: {{learning_rate: [{rates}]}}`."
    return f"{said} List the values to try under `tune`."


def to_settle(contest: Contest) -> Iterator[str]:
    """One size for all the open pairs that have a contender in them."""

    def named(pairs: list[TableRow]) -> str:
        return listed(
            f"{contest.title(p['first'])} against {contest.title(p['second'])}" for p in pairs
        )

    contenders = set(contest.contenders)
    own = [p for p in contest.pairs if {p["first"], p["second"]} & contenders and p["seeds"] > 1]
    unsettled = [pair for pair in own if not pair["better"]][:MOST_PAIRS]
    if in_reach := [pair for pair in unsettled if pd.notna(pair["sequences_needed"])]:
        n, seeds = (
            int(max(p[f"{what}_needed"] for p in in_reach)) for what in ("sequences", "seeds")
        )
        is_more = n > min(pair["n"] for pair in in_reach) and contest.set != "custom"
        keys = [f"`sequences: {{{contest.set}: {n}}}`"] * is_more
        keys += [f"`seeds: {seeds}`"] * (seeds > min(pair["seeds"] for pair in in_reach))
        keys *= contest.set != "imported"
        yield (
            f"To settle {named(in_reach)}, run about {counted(n, 'sequence')} with "
            f"{counted(seeds, 'seed')}{': set ' + listed(keys) if keys else ''}."
        )
    if close := [pair for pair in unsettled if pd.isna(pair["sequences_needed"])]:
        yield f"Report {named(close)} as a tie. More runs are unlikely to settle so small a gap."
