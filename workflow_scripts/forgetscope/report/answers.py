"""How a setting's methods compare, in sentences that a newcomer can follow."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from forgetscope.analysis.harm import harm_table
from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.config.sets import SAMPLED
from forgetscope.core.tables import matching
from forgetscope.report.contest import Contest, TableRow
from forgetscope.report.labels import counted, listed
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.titles import full_titles, sequence_title, task_title

SEQUENCES = {"random": "random sequence", "permuted": "order", "custom": "custom sequence"}
TITLE_ROOM = 90  # characters


def best_method(contest: Contest) -> Iterator[str]:
    first, *others = contest.rows.values()
    is_clear = sum(pair["better"] == first["algorithm"] for pair in contest.pairs) == len(others)
    opening = "is best, with" if is_clear else "comes first, but not clearly, with"
    opening = opening if others else "has"
    said = f"{first['title']} {opening} {_result(contest, first)}."
    if others:
        rest = (f"{row['title']} {contest.accuracy(row['error'])}" for row in others)
        yield f"{said} After it: {', '.join(rest)}."
        yield f"{_verdicts(contest, first)} {_lead(contest, contest.pairs[0])}"
    else:
        yield said
    for name in contest.contenders:
        if (row := contest.rows[name]) is not first:
            is_own = contest.cells[name].recipe.learner.method == "own"
            who = "Your method" if is_own else "The best method that does not keep all the data"
            place = f"in place {row['rank']} of {len(contest.rows)}"
            yield f"{who} is {place}: {_verdicts(contest, row)}"
    if risky := [pair for pair in contest.pairs if pair["three_orders_wrong"] >= 0]:
        yield _three_orders(contest, risky)
    if all(row["seeds"] == 1 for row in contest.rows.values()):
        yield "All this rests on one seed, so the intervals leave out how lucky that seed was."


def _result(contest: Contest, row: TableRow) -> str:
    sequences = counted(row["n"], SEQUENCES.get(contest.set, "sequence"))
    runs = f"{sequences} and {counted(row['seeds'], 'seed')}"
    low, high = (contest.points(1 - row[end]) for end in ("ci_high", "ci_low"))
    interval = f" (95% interval {low} to {high})" * (low != high)
    return f"an accuracy of {contest.accuracy(row['error'])}{interval} over {runs}"


def _verdicts(contest: Contest, row: TableRow) -> str:
    name = row["algorithm"]
    kinds: dict[str, list[str]] = {
        "clearly beats": [],
        "clearly loses to": [],
        "cannot be told apart from": [],
    }
    wins, losses, draws = kinds.values()
    for pair in contest.pairs:
        if name in (names := {pair["first"], pair["second"]}):
            [other] = names - {name}
            {name: wins, other: losses, "": draws}[pair["better"]].append(contest.title(other))
    parts = [f"{words} {listed(titles)}" for words, titles in kinds.items() if titles]
    return f"{row['title']} {'. It '.join(parts)}."


def _lead(contest: Contest, pair: TableRow) -> str:
    first, second = (contest.title(pair[place]) for place in ("first", "second"))
    if not pair["difference"] and pair["chance"] == 0.5:
        return f"{first} and {second} are level."
    low, high = (contest.points(-pair[end]) for end in ("ci_high", "ci_low"))
    interval = f" (95% interval {low} to {high})" * (low != high)
    return (
        f"{first} leads {second} by {contest.points(-pair['difference'])} points{interval}, and "
        f"wins {pair['chance']:.0%} of the runs with the same sequence and seed."
    )


def _three_orders(contest: Contest, pairs: list[TableRow]) -> str:
    """A pair that is settled says most, since the study's own ranking of it can be trusted."""
    opening = "Many papers try only three sequences."
    risky = [pair for pair in pairs if pair["three_orders_wrong"] >= 0.005]
    if not risky:
        return f"{opening} Here that would almost always have given the same ranking."
    pair = max(risky, key=lambda own: (bool(own["better"]), own["three_orders_wrong"]))
    first, second = (contest.title(pair[place]) for place in ("first", "second"))
    return (
        f"{opening} Here that would have put {first} and {second} the other way round "
        f"{pair['three_orders_wrong']:.0%} of the time."
    )


def effect_of_order(contest: Contest, pool: Pool) -> Iterator[str]:
    tasks = "which classes share a task" if pool.cut else "the choice of tasks"
    for row in contest.in_focus:
        worst, best = (contest.accuracy(row[end]) for end in ("worst", "best"))
        span = f"the accuracy runs from {worst} to {best}, depending on the sequence."
        if row["n"] == 1:
            said = "there is only one sequence, so nothing shows what the order does."
        elif not row["order_sd"]:
            said = "every sequence ends at the same accuracy, so the order does not matter."
        elif row["seeds"] == 1:
            said = f"{span} With one seed, there is no telling how much of that is luck."
        elif not is_told_apart(row):
            said = (
                f"{span} But one sequence varies about as much from seed to seed, so these runs "
                "cannot tell the sequences apart."
            )
            if row["p_order"] < SIGNIFICANCE:
                said += " The runs on orders of one task set do show an effect of order."
        else:
            sources = {tasks: row["share_tasks"], "the order of the tasks": row["share_order"]}
            if pd.isna(row["share_order"]):
                sources = {f"the sequence (its order, and {tasks})": row["share_sequence"]}
            sources["the seed"] = row["share_seed"]
            first, *rest = ((f"{s:.0%}", words) for words, s in sources.items() if s >= 0)
            parts = [" comes from ".join(first), *map(" from ".join, rest)]
            said = f"{span} Of the variance between runs, {listed(parts)}."
        yield f"{row['title']}: {said}"


def is_told_apart(row: TableRow) -> bool:
    """Do its sequences differ, as far as its seeds can say?"""
    return bool(row["order_sd"] > 0 and not row["p_sequence"] >= SIGNIFICANCE)


class Extreme(NamedTuple):
    opening: str
    title: str
    tasks: list[str]  # in full, where the title had to be shortened


def extreme_sequences(contest: Contest, pool: Pool) -> Iterator[tuple[str, list[Extreme]]]:
    def extreme(row: TableRow, end: str) -> Extreme:
        sequence = row[f"{end}_sequence"]
        title, tasks = sequence_title(pool, sequence, TITLE_ROOM), full_titles(pool, sequence)
        opening = f"{end.capitalize()}, at {contest.accuracy(row[end])}"
        return Extreme(opening, title, [] if title == ", ".join(tasks) else tasks)

    differing = [row for row in contest.in_focus if row["order_sd"] > 0]
    for row in differing:
        doubt = ", where the gap could be all luck" * (not is_told_apart(row))
        yield f"{row['title']}{doubt}:", [extreme(row, end) for end in ("best", "worst")]
    if not differing:
        yield "There is only one sequence, or they all end alike.", []


def harmful_tasks(contest: Contest, pool: Pool, curves: pd.DataFrame) -> Iterator[str]:
    for row in contest.in_focus:
        if pd.isna(row["forgetting"]):
            yield f"{row['title']}: a sequence of one task has nothing to forget."
            continue
        own = matching(curves, setting=contest.setting, algorithm=row["algorithm"])
        said = f"{row['title']}: forgetting is {contest.points(row['forgetting'])} points a task."
        for pair in harm_table(own[own["set"].isin(SAMPLED)]).head(1).to_dict("records"):
            later, earlier = (
                task_title(pool, pool.task(pair[n]), 45) for n in ("later", "earlier")
            )
            said += (
                f" Learning {later} harms {earlier} most: its error rose by "
                f"{contest.points(pair['rise'])} points, against a usual change of "
                f"{contest.points(pair['usual'])} at those places in a sequence (seen in "
                f"{counted(pair['n'], 'sequence')})."
            )
        yield said
